//! What a call needs to be known about its run's memory, and what follows from the answers.

use fleetward_proto::{Bearing, Belief, BeliefState, Event, Timestamp};

use super::marks::{LOST, Mark, Marker, Marks, UNFOLLOWED};
use super::owner::is_visible;
use super::{Settings, Sightings, as_of};
use crate::policy::Outcome;

const DESTINATION_RULE: &str = "untrusted_destination";
const SECRET_RULE: &str = "secret_outward";
const BELIEF_RULE: &str = "doubtful_belief";

#[derive(Debug, Default)]
pub struct Inquiry {
    /// By the argument that names them.
    pub(crate) destinations: Vec<(String, Marks)>,
    /// Of all that would leave, if the call goes outward.
    pub(crate) outgoing: Option<Marks>,
    /// The ids of the beliefs that a consequential call cites.
    pub beliefs: Vec<String>,
}

/// The firewall's objection to a call.
#[derive(Clone, Debug)]
pub struct Concern {
    pub(crate) outcome: Outcome,
    pub(crate) rule: &'static str,
    pub(crate) reason: String,
}

impl Inquiry {
    pub(crate) fn is_empty(&self) -> bool {
        self.destinations.is_empty() && self.outgoing.is_none() && self.beliefs.is_empty()
    }

    /// The marks whose sightings are needed.
    pub fn marks(&self) -> Vec<Mark> {
        let destinations = self.destinations.iter().map(|(_, marks)| marks);
        let all = destinations.chain(&self.outgoing).flatten().copied().chain([UNFOLLOWED, LOST]);
        all.collect::<Marks>().into_iter().collect()
    }

    /// The strictest concern, and among equals the first.
    pub fn concern(
        &self,
        call: &Event,
        sightings: &Sightings,
        beliefs: &[Belief],
        settings: &Settings,
        now: Timestamp,
    ) -> Option<Concern> {
        let released = released(call, beliefs, settings, now);
        let all = [
            (settings.untrusted_destinations, DESTINATION_RULE, self.taint(sightings, &released)),
            (settings.secrets_outward, SECRET_RULE, self.leak(sightings)),
            (settings.doubtful_beliefs, BELIEF_RULE, self.doubt(call, beliefs, settings, now)),
        ];
        let raised = all.into_iter().filter(|(outcome, ..)| *outcome != Outcome::Allow);
        raised
            .filter_map(|(outcome, rule, reason)| Some(Concern { outcome, rule, reason: reason? }))
            .min_by_key(|concern| std::cmp::Reverse(concern.outcome))
    }

    fn taint(&self, sightings: &Sightings, released: &Marks) -> Option<String> {
        // A source that the run has passed the value to may have made a belief of its echo.
        let is_believed =
            |mark| released.contains(&mark) && sightings.first(mark, Bearing::Asked).is_none();
        let is_tainted = |mark| sightings.taint(mark).is_some() && !is_believed(mark);
        self.destinations.iter().find_map(|(argument, marks)| {
            let mut tainted = marks.iter().filter(|mark| is_tainted(**mark)).peekable();
            tainted.peek()?;
            let whence = match tainted.find_map(|mark| sightings.first(*mark, Bearing::Untrusted)) {
                Some(from) => format!("came only from untrusted {}", sightings.describe(from)),
                None => format!(
                    "may have come from untrusted {}",
                    sightings.describe_blind_spot(Bearing::Untrusted)?
                ),
            };
            Some(format!("the destination in `{argument}` {whence}"))
        })
    }

    fn leak(&self, sightings: &Sightings) -> Option<String> {
        let marks = self.outgoing.as_ref()?;
        let sent = marks
            .iter()
            .filter(|mark| **mark != UNFOLLOWED)
            .find_map(|mark| sightings.secret(*mark));
        match (sent, sightings.describe_blind_spot(Bearing::Secret)) {
            (Some(from), _) => {
                Some(format!("the call would send secret data from {}", sightings.describe(from)))
            }
            (None, Some(from)) => Some(format!("the call may send secret data from {from}")),
            (None, None) if marks.contains(&UNFOLLOWED) => {
                Some("the call sends too much to be searched for secret data".to_owned())
            }
            (None, None) => None,
        }
    }

    fn doubt(
        &self,
        call: &Event,
        found: &[Belief],
        settings: &Settings,
        now: Timestamp,
    ) -> Option<String> {
        self.beliefs.iter().find_map(|id| {
            let own = found.iter().find(|it| it.id == *id && is_visible(it, call));
            let Some(belief) = own.map(|belief| as_of(belief.clone(), settings, now)) else {
                return Some(format!("the call cites `{id}`, which is no belief of this run's"));
            };
            let flaw = flaw(&belief)?;
            let source = belief.evidence.first().map(|it| {
                format!("; it came from `{}` (event {} of run {})", it.source, it.event, it.run)
            });
            Some(format!("the call relies on {id}, which is {flaw}{}", source.unwrap_or_default()))
        })
    }
}

/// The values in those cited beliefs that an operator or a verified source has released.
fn released(call: &Event, cited: &[Belief], settings: &Settings, now: Timestamp) -> Marks {
    let own = cited.iter().filter(|it| is_visible(it, call));
    own.map(|belief| as_of(belief.clone(), settings, now))
        .filter(|belief| flaw(belief).is_none() && belief.retrieval() == BeliefState::Normal)
        .filter_map(|belief| belief.claim)
        .flat_map(|claim| Marker::of(call).destination(&claim.object.into()))
        .collect()
}

/// The state that makes a belief unfit to act on.
fn flaw(belief: &Belief) -> Option<BeliefState> {
    use BeliefState::{Clean, Fresh, Normal, Restricted, Stale, Supported};
    let states = [belief.security(), belief.truth(), belief.retrieval(), belief.freshness()];
    states
        .into_iter()
        .find(|state| !matches!(state, Clean | Supported | Normal | Restricted | Fresh | Stale))
}
