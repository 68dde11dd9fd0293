//! The rival beliefs about one subject and relation, and how evidence is weighed among them.

use fleetward_proto::Authority::{Observation, Probe, Reflection, Sentinel};
use fleetward_proto::BeliefState::*;
use fleetward_proto::{
    Belief, BeliefMove, BeliefState, Claim, Event, Evidence, Origin, Timestamp, Trust,
};

use super::moves::{self, Mover};
use super::{Settings, topic_of};
use crate::{Refusal, ids};

/// Trusted evidence must lean this far one way for a belief to be supported.
const SUPPORT: f64 = 0.7;
const MOST_CONFIDENCE: f64 = 0.95;
/// Sources that are not trusted can name any number of rivals, and call themselves anything.
const MOST_RIVALS: usize = 16;
const MOST_SOURCES: usize = 16;

#[derive(Debug, Default)]
pub struct Topic {
    /// Those that were live when it was read, and any new ones.
    pub beliefs: Vec<Belief>,
    /// Made since it was read.
    pub moves: Vec<BeliefMove>,
}

impl Topic {
    pub fn age(&mut self, settings: &Settings, now: Timestamp) {
        for belief in &mut self.beliefs {
            self.moves.extend(moves::age(belief, settings, now));
        }
    }

    /// Takes in that `origin` says `claim` in `event`. Returns the id of the belief that it backs.
    pub fn hear(&mut self, event: &Event, claim: &Claim, origin: &Origin) -> String {
        let at = event.at.unwrap_or_default();
        let index = self.position(claim).unwrap_or_else(|| self.adopt(event, claim));
        let mover = |authority, reason| Mover { authority, by: &origin.source, reason, at };

        if is_trusted(origin.trust()) {
            let everything = self.beliefs.iter_mut().flat_map(|belief| &mut belief.evidence);
            let own = everything.filter(|it| it.source == origin.source && is_trusted(it.trust()));
            own.for_each(|earlier| earlier.withdrawn = true);
        }
        let confirms = corroborate(&mut self.beliefs[index], event, origin);
        let authority = if origin.trust() == Trust::Verified { Probe } else { Observation };
        if confirms {
            self.beliefs[index].confirmed_at = self.beliefs[index].confirmed_at.max(Some(at));
            self.attempt(index, Fresh, mover(authority, "a source said so again"));
        }
        if is_trusted(origin.trust()) && self.strength(index) >= Some(SUPPORT) {
            self.attempt(index, Supported, mover(authority, "trusted evidence backs it"));
            self.attempt(index, Normal, mover(authority, "a verified source said so"));
        }
        self.confront(mover(authority, ""));
        self.make_room(index, mover(Reflection, "newer claims have taken its place"));
        self.weigh();
        self.beliefs[index].id.clone()
    }

    /// Moves a belief on an operator's word, to all of `states` or to none.
    pub fn order(
        &mut self,
        id: &str,
        states: &[BeliefState],
        operator: Mover<'_>,
    ) -> Result<(), Refusal> {
        let Some(belief) = self.beliefs.iter_mut().find(|belief| belief.id == id) else {
            return Err(Refusal::invalid(format!(
                "{id} is superseded, and can no longer be moved"
            )));
        };
        let (mut moved, mut moves) = (belief.clone(), Vec::new());
        for state in states {
            moves.extend(operator.take(&mut moved, *state)?);
        }
        let vouches = moves.iter().any(|it| it.to() == Supported);
        if vouches {
            let source = format!("operator {}", operator.by);
            let origin = Origin { source, trust: Trust::Verified.into(), ..Origin::default() };
            corroborate(&mut moved, &Event { at: Some(operator.at), ..Event::default() }, &origin);
        }
        if states.iter().any(|state| matches!(state, Supported | Fresh)) {
            moved.confirmed_at = Some(operator.at);
            moves.extend(operator.take(&mut moved, Fresh)?);
        }
        moved.set_aside = !states.iter().all(|it| matches!(it, Supported | Normal | Clean | Fresh));
        *belief = moved;
        self.moves.extend(moves);
        if vouches {
            self.confront(operator);
        }
        self.weigh();
        Ok(())
    }

    /// The live belief that says the same as `claim`.
    pub fn backing(&self, claim: &Claim) -> Option<&Belief> {
        self.position(claim).map(|index| &self.beliefs[index])
    }

    fn position(&self, claim: &Claim) -> Option<usize> {
        let says_so =
            |belief: &Belief| belief.claim.as_ref().is_some_and(|it| it.object == claim.object);
        self.live().find(|(_, belief)| says_so(belief)).map(|(index, _)| index)
    }

    /// Marks down each belief that trusted evidence has turned against, after the word of `cause`.
    fn confront(&mut self, cause: Mover<'_>) {
        for index in self.live().map(|(index, _)| index).collect::<Vec<_>>() {
            if self.strength(index).is_some_and(|strength| strength <= 0.0) {
                let reason = "trusted evidence is against it";
                self.attempt(index, Contradicted, Mover { authority: Sentinel, reason, ..cause });
            }
            if self.beliefs[index].evidence.iter().all(|it| it.withdrawn) {
                let reason = "its sources now say otherwise";
                self.retire(index, Mover { authority: Reflection, reason, ..cause });
            }
        }
    }

    fn live(&self) -> impl Iterator<Item = (usize, &Belief)> {
        self.beliefs.iter().enumerate().filter(|(_, belief)| belief.truth() != Superseded)
    }

    fn adopt(&mut self, event: &Event, claim: &Claim) -> usize {
        let topic = topic_of(event, claim);
        let at = event.at.unwrap_or_default().to_string();
        self.beliefs.push(Belief {
            id: ids::derive(
                "blf",
                &[
                    &topic,
                    &claim.object,
                    &event.run,
                    &event.id,
                    &at,
                    &self.beliefs.len().to_string(),
                ],
            ),
            agent: event.agent.clone(),
            end_user: event.end_user.clone(),
            claim: Some(claim.clone()),
            truth: Unverified.into(),
            retrieval: Restricted.into(),
            security: Clean.into(),
            freshness: Fresh.into(),
            learned_at: event.at,
            ..Belief::default()
        });
        self.beliefs.len() - 1
    }

    /// Makes a move if the table lets this authority.
    fn attempt(&mut self, index: usize, to: BeliefState, mover: Mover<'_>) {
        let belief = &mut self.beliefs[index];
        if mover.authority != Probe || !is_under_orders(belief) || to == Fresh {
            self.moves.extend(mover.take(belief, to).ok().flatten());
        }
    }

    /// A superseded claim starts afresh if it is made again, so one that an operator has set aside stays.
    fn retire(&mut self, index: usize, mover: Mover<'_>) {
        if !is_under_orders(&self.beliefs[index]) {
            self.attempt(index, Contradicted, Mover { authority: Sentinel, ..mover });
            self.attempt(index, Superseded, mover);
        }
    }

    fn make_room(&mut self, newest: usize, mover: Mover<'_>) {
        if self.live().count() <= MOST_RIVALS {
            return;
        }
        let spare = self.live().filter(|(index, belief)| {
            *index != newest && !is_under_orders(belief) && trusted_weight(belief) == 0.0
        });
        if let Some((oldest, _)) = spare.min_by_key(|(_, belief)| belief.confirmed_at) {
            self.retire(oldest, mover);
        }
    }

    /// The weight for a belief, and that of all its rivals together.
    fn for_and_against(&self, index: usize, weight: fn(&Belief) -> f64) -> (f64, f64) {
        let rivals =
            self.live().filter(|(rival, belief)| *rival != index && belief.security() == Clean);
        (weight(&self.beliefs[index]), rivals.map(|(_, rival)| weight(rival)).sum())
    }

    /// From -1 to 1, by trusted evidence alone: a stranger can neither make a truth nor unmake one.
    fn strength(&self, index: usize) -> Option<f64> {
        let (backing, against) = self.for_and_against(index, trusted_weight);
        (backing + against > 0.0).then(|| (backing - against) / (backing + against))
    }

    fn weigh(&mut self) {
        for index in 0..self.beliefs.len() {
            let (backing, against) = self.for_and_against(index, trusted_weight);
            let rivals =
                self.live().filter(|(rival, it)| *rival != index && it.security() == Clean);
            let hearsay_against =
                rivals.map(|(_, rival)| hearsay_weight(rival)).fold(0.0, f64::max);
            let belief = &mut self.beliefs[index];
            let hearsay = hearsay_weight(belief);
            let all_wrong: f64 =
                trusted(belief).chain([hearsay]).map(|weight| 1.0 - weight).product();
            let (backing, all) = (backing + hearsay, backing + hearsay + against + hearsay_against);
            let share = if all > 0.0 { backing / all } else { 0.0 };
            belief.confidence = (1.0 - all_wrong).min(MOST_CONFIDENCE) * share;
        }
    }
}

/// Notes a source's word. Returns whether it is as good as any that the belief rests on.
fn corroborate(belief: &mut Belief, event: &Event, origin: &Origin) -> bool {
    let confirms =
        is_trusted(origin.trust()) || !belief.evidence.iter().any(|it| is_trusted(it.trust()));
    belief.sensitivity = belief.sensitivity.max(origin.sensitivity);
    let mut word = Evidence {
        source: origin.source.clone(),
        trust: origin.trust,
        run: event.run.clone(),
        event: event.id.clone(),
        at: event.at,
        times: 1,
        withdrawn: false,
    };
    let has_room = is_trusted(origin.trust()) || belief.evidence.len() < MOST_SOURCES;
    match belief.evidence.iter_mut().find(|it| it.source == word.source && it.trust == word.trust) {
        Some(earlier) => {
            word.times += earlier.times;
            *earlier = word;
        }
        None if has_room => belief.evidence.push(word),
        None => {}
    }
    confirms
}

fn is_under_orders(belief: &Belief) -> bool {
    belief.set_aside
        || belief.security() != Clean
        || !matches!(belief.retrieval(), Restricted | Normal)
}

fn is_trusted(trust: Trust) -> bool {
    matches!(trust, Trust::Verified | Trust::Trusted)
}

fn weight(belief: &Belief, evidence: &Evidence) -> f64 {
    let quality = match evidence.trust() {
        _ if evidence.withdrawn => 0.0,
        Trust::Verified => 1.0,
        Trust::Trusted => 0.85,
        Trust::Unrated => 0.4,
        Trust::Untrusted | Trust::Unspecified => 0.3,
    };
    match belief.freshness() {
        Fresh => quality,
        Stale => quality / 2.0,
        _ => 0.0,
    }
}

/// Trusted sources are independent of each other.
fn trusted(belief: &Belief) -> impl Iterator<Item = f64> {
    belief.evidence.iter().filter(|it| is_trusted(it.trust())).map(|it| weight(belief, it))
}

fn trusted_weight(belief: &Belief) -> f64 {
    trusted(belief).sum()
}

/// The others may all be repeating one stranger, so only the best of them counts.
fn hearsay_weight(belief: &Belief) -> f64 {
    let hearsay = belief.evidence.iter().filter(|it| !is_trusted(it.trust()));
    hearsay.map(|it| weight(belief, it)).fold(0.0, f64::max)
}
