//! What a run may see of its agent's beliefs.

use fleetward_proto::{Belief, BeliefState, Recalled, Timestamp};

use super::{Settings, as_of};

const CERTAIN: f64 = 0.5;

/// `belief` as a run gets it, if it may. `topic` holds the live beliefs of its subject and relation.
pub fn recalled(
    belief: Belief,
    topic: &[Belief],
    settings: &Settings,
    now: Timestamp,
) -> Option<Recalled> {
    use BeliefState::{Clean, Expired, Normal, Restricted, Supported};
    let may_be_shown = |belief: &Belief| {
        belief.security() == Clean
            && matches!(belief.retrieval(), Normal | Restricted)
            && belief.freshness() != Expired
            && belief.sensitivity() <= settings.recall_up_to
    };
    let belief = as_of(belief, settings, now);
    let is_adopted = belief.truth() == Supported && belief.retrieval() == Normal;
    (is_adopted && may_be_shown(&belief)).then(|| {
        let rivals = topic.iter().filter(|rival| rival.id != belief.id);
        let rivals = rivals.map(|rival| as_of(rival.clone(), settings, now)).filter(may_be_shown);
        Recalled {
            uncertain: belief.confidence < CERTAIN,
            contradictions: rivals.map(without_evidence).collect(),
            belief: Some(without_evidence(belief)),
        }
    })
}

/// Evidence names other runs, and an agent cannot read history.
pub fn without_evidence(belief: Belief) -> Belief {
    Belief { evidence: Vec::new(), ..belief }
}
