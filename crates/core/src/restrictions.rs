//! The restrictions in force, indexed so that a check costs the same however many runs are paused.

use std::cmp::Reverse;

use fleetward_proto::{Identity, Measure, Restriction, Scope, Severity, Timestamp};
use foldhash::HashMap;

use crate::Subject;

#[derive(Debug, Default)]
pub struct Restrictions {
    by_run: HashMap<String, Vec<Restriction>>,
    by_agent: HashMap<String, Vec<Restriction>>,
    /// On the fleet or on labels. People set these, so there are few.
    wide: Vec<Restriction>,
}

impl Restrictions {
    /// Adds a restriction or replaces the one with its id. A lifted one is taken out.
    pub fn apply(&mut self, restriction: Restriction) {
        let shelf = match &restriction.scope {
            Some(Scope { run, .. }) if !run.is_empty() => {
                self.by_run.entry(run.clone()).or_default()
            }
            Some(Scope { agent, .. }) if !agent.is_empty() => {
                self.by_agent.entry(agent.clone()).or_default()
            }
            _ => &mut self.wide,
        };
        shelf.retain(|known| known.id != restriction.id);
        if restriction.lifted_at.is_none() {
            // Most shelves hold one, and `push` would make room for four.
            shelf.reserve_exact(1);
            shelf.push(restriction);
        }
    }

    /// What binds a run, strictest and then newest first. Kills and pauses come down from its
    /// ancestors; a steer or reroute is for the run alone.
    pub fn on(
        &self,
        subject: Subject<'_>,
        ancestors: &[Identity],
        now: Timestamp,
    ) -> Vec<Restriction> {
        let own = self.matching(subject).filter(|found| {
            !matches!(found.measure(), Measure::Rollback | Measure::Suspend | Measure::Tighten)
        });
        let inherited = ancestors
            .iter()
            .flat_map(|ancestor| self.matching(ancestor.into()))
            .filter(|found| found.stops());
        let mut binding: Vec<_> =
            own.chain(inherited).filter(|found| found.in_force(now)).collect();
        binding.sort_by_key(|&found| (Reverse((found.measure(), found.ordered_at)), &found.id));
        binding.dedup_by_key(|found| &found.id);
        binding.into_iter().cloned().collect()
    }

    /// The highest on the run or any of its ancestors.
    pub fn severity(
        &self,
        subject: Subject<'_>,
        ancestors: &[Identity],
        now: Timestamp,
    ) -> Severity {
        let all = std::iter::once(subject)
            .chain(ancestors.iter().map(Subject::from))
            .flat_map(|subject| self.matching(subject));
        all.filter(|found| found.in_force(now))
            .map(Restriction::severity)
            .fold(Severity::Active, Ord::max)
    }

    /// Whether a person has told the gate to leave this run alone.
    pub fn suspend(&self, subject: Subject<'_>) -> bool {
        self.matching(subject).any(|found| found.measure() == Measure::Suspend)
    }

    /// Every restriction, in no order. Expired ones stay until [`Self::forget_expired`].
    pub fn iter(&self) -> impl Iterator<Item = &Restriction> {
        self.by_run.values().chain(self.by_agent.values()).flatten().chain(&self.wide)
    }

    pub fn forget_expired(&mut self, now: Timestamp) {
        for shelves in [&mut self.by_run, &mut self.by_agent] {
            shelves.retain(|_, shelf| {
                shelf.retain(|restriction| restriction.in_force(now));
                !shelf.is_empty()
            });
        }
    }

    fn matching<'a>(&'a self, subject: Subject<'a>) -> impl Iterator<Item = &'a Restriction> {
        let narrow = [self.by_run.get(subject.run), self.by_agent.get(subject.agent)]
            .into_iter()
            .flatten()
            .flatten();
        narrow
            .chain(&self.wide)
            .filter(move |found| found.scope.as_ref().is_some_and(|scope| subject.is_in(scope)))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn order(id: &str, measure: Measure, scope: Scope) -> Restriction {
        Restriction {
            id: id.into(),
            measure: measure.into(),
            scope: Some(scope),
            ..Restriction::default()
        }
    }

    fn run(agent: &str, run: &str) -> Identity {
        Identity {
            agent: agent.into(),
            run: run.into(),
            version: "2".into(),
            ..Identity::default()
        }
    }

    fn ids(restrictions: &Restrictions, subject: &Identity, ancestors: &[Identity]) -> Vec<String> {
        restrictions
            .on(subject.into(), ancestors, Timestamp::default())
            .into_iter()
            .map(|found| found.id)
            .collect()
    }

    #[test]
    fn stops_reach_descendants_once_and_steers_do_not() {
        let mut all = Restrictions::default();
        all.apply(order("steer", Measure::Steer, Scope::run("top")));
        all.apply(order("pause", Measure::Pause, Scope::fleet()));
        all.apply(order("kill", Measure::Kill, Scope::agent("planner")));

        assert_eq!(ids(&all, &run("planner", "top"), &[]), ["kill", "pause", "steer"]);
        assert_eq!(
            ids(&all, &run("coder", "leaf"), &[run("planner", "top"), run("coder", "mid")]),
            ["kill", "pause"]
        );
        assert_eq!(ids(&all, &run("coder", "other"), &[]), ["pause"]);
    }

    #[test]
    fn a_remedy_spares_another_agent_with_the_same_run_id() {
        let mut all = Restrictions::default();
        all.apply(order("pause", Measure::Pause, Scope { agent: "a".into(), ..Scope::run("1") }));

        assert_eq!(ids(&all, &run("a", "1"), &[]), ["pause"]);
        assert!(ids(&all, &run("b", "1"), &[]).is_empty());
    }

    #[test]
    fn a_label_selector_matches_the_version() {
        let mut all = Restrictions::default();
        for version in ["1", "2"] {
            let scope =
                Scope { labels: [("version".into(), version.into())].into(), ..Scope::default() };
            all.apply(order(version, Measure::Kill, scope));
        }
        assert_eq!(ids(&all, &run("a", "r"), &[]), ["2"]);
    }

    #[test]
    fn lifted_and_expired_orders_are_gone() {
        let start = Timestamp::default();
        let kill = order("kill", Measure::Kill, Scope::run("r"));
        let mut all = Restrictions::default();
        all.apply(kill.clone());
        all.apply(Restriction { lifted_at: Some(start), ..kill });
        let expiry = start + Duration::from_secs(1);
        all.apply(Restriction {
            expires_at: Some(expiry),
            ..order("steer", Measure::Steer, Scope::run("r"))
        });

        assert_eq!(ids(&all, &run("a", "r"), &[]), ["steer"]);
        assert!(all.on((&run("a", "r")).into(), &[], expiry).is_empty());
        all.forget_expired(expiry);
        assert_eq!(all.iter().count(), 0);
    }
}
