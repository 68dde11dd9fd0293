//! The four axes of a belief, and who may move it along them.

use fleetward_proto::Authority::{Clock, Observation, Operator, Probe, Reflection, Sentinel};
use fleetward_proto::BeliefState::*;
use fleetward_proto::{Authority, Belief, BeliefMove, BeliefState, Timestamp};

use super::Settings;
use crate::Refusal;

/// Who may make a move. Nobody may make one that is not here.
fn authorities(from: BeliefState, to: BeliefState) -> &'static [Authority] {
    match (from, to) {
        (Unverified, Supported) => &[Operator, Probe, Observation],
        (Unverified | Supported, Contradicted) => &[Operator, Sentinel],
        (Supported | Contradicted, Superseded) => &[Operator, Reflection],
        (Contradicted, Supported) | (Restricted, Normal) => &[Operator, Probe],

        (Hidden | PrivilegedOnly, Restricted)
        | (Normal, PrivilegedOnly | Restricted | Hidden)
        | (Restricted | Blocked, Hidden)
        | (Hidden | Restricted | Normal | PrivilegedOnly, Blocked)
        | (Clean, Suspicious)
        | (Clean | Suspicious, Quarantined)
        | (Quarantined, Malicious)
        | (Suspicious | Quarantined, Clean) => &[Operator],

        (Fresh, Stale) | (Stale, Expired) => &[Clock],
        (Stale | Expired, Fresh) => &[Operator, Probe, Observation],
        _ => &[],
    }
}

fn axis(belief: &mut Belief, state: BeliefState) -> &mut i32 {
    match state {
        Unspecified | Unverified | Supported | Contradicted | Superseded => &mut belief.truth,
        Hidden | Restricted | Normal | PrivilegedOnly | Blocked => &mut belief.retrieval,
        Clean | Suspicious | Quarantined | Malicious => &mut belief.security,
        Fresh | Stale | Expired => &mut belief.freshness,
    }
}

/// Someone who moves beliefs, and why.
#[derive(Clone, Copy)]
pub struct Mover<'a> {
    pub authority: Authority,
    pub by: &'a str,
    pub reason: &'a str,
    pub at: Timestamp,
}

impl Mover<'_> {
    /// The only way in which an axis changes. `None` if the belief is there already.
    pub(super) fn take(
        self,
        belief: &mut Belief,
        to: BeliefState,
    ) -> Result<Option<BeliefMove>, Refusal> {
        let state = axis(belief, to);
        let from = BeliefState::try_from(*state).unwrap_or_default();
        if from == to {
            return Ok(None);
        }
        if !authorities(from, to).contains(&self.authority) {
            let who = self.authority;
            return Err(Refusal::invalid(format!(
                "no {who} can make a belief {to} while it is {from}"
            )));
        }
        *state = to.into();
        belief.moves += 1;
        Ok(Some(BeliefMove {
            belief: belief.id.clone(),
            number: belief.moves,
            from: from.into(),
            to: to.into(),
            authority: self.authority.into(),
            by: self.by.to_owned(),
            reason: self.reason.to_owned(),
            at: Some(self.at),
        }))
    }
}

/// When time alone moves the belief next, and where to.
pub fn next_ageing(belief: &Belief, settings: &Settings) -> Option<(Timestamp, BeliefState)> {
    let confirmed = belief.confirmed_at.filter(|_| belief.truth() != Superseded)?;
    match belief.freshness() {
        Fresh => Some((confirmed + settings.stale_after, Stale)),
        Stale => Some((confirmed + settings.expire_after, Expired)),
        _ => None,
    }
}

pub(super) fn age(belief: &mut Belief, settings: &Settings, now: Timestamp) -> Vec<BeliefMove> {
    std::iter::from_fn(|| {
        let (at, to) = next_ageing(belief, settings).filter(|(at, _)| *at <= now)?;
        let clock = Mover { authority: Clock, by: "", reason: "no source has confirmed it", at };
        clock.take(belief, to).ok()?
    })
    .collect()
}

/// The belief as it stands at `now`. Age binds whether or not anyone has recorded it.
pub fn as_of(mut belief: Belief, settings: &Settings, now: Timestamp) -> Belief {
    age(&mut belief, settings, now);
    belief
}
