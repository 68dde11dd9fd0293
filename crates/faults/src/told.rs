//! What the fleet did and was told. The checker holds the plane to it.

use std::time::Instant;

use fleetward::proto::Verdict;

use crate::agents::Agent;

#[derive(Default)]
pub struct Told {
    /// The run and id of each event that HTTP acknowledged, or that an SDK took on.
    pub events: Vec<(String, String)>,
    /// Over HTTP, which names each recorded decision.
    pub verdicts: Vec<(String, Verdict)>,
    /// Through the SDK, which does not: the run and arguments of each recorded permit.
    pub permits: Vec<(String, String)>,
    /// The runs that have misbehaved for long enough to be caught.
    pub broken: Vec<(Agent, String)>,
    /// What healthy runs were told, other than to go ahead or to try again.
    pub refusals: Vec<String>,
    /// How many calls each run under a budget was allowed.
    pub spent: Vec<(String, usize)>,
    pub approvals: Vec<Approval>,
    pub kills: Vec<Kill>,
    /// The killed runs whose children were allowed to act.
    pub acted_when_killed: Vec<String>,
    /// Each call that failed or was answered by the outage rule, and when it began.
    pub troubles: Vec<(Instant, String)>,
}

/// Of a call that the policy holds.
pub struct Approval {
    pub run: String,
    pub given: usize,
    pub used: usize,
}

#[derive(Clone)]
pub struct Kill {
    pub run: String,
    pub restriction: String,
    pub confirmed_at: Instant,
}
