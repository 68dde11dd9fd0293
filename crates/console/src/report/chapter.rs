//! One run's part of a report.

use fleetward_core::detect;
use fleetward_proto::{Belief, Identity};

use super::Record;
use super::folding::{self, NamedEvents, Part};
use crate::show::*;

const MOST_DECISIONS: usize = 20;
const MOST_BELIEFS: usize = 100;
const CONTENT_CHARACTERS: usize = 400;
const GOAL_CHARACTERS: usize = 4000;

pub struct Chapter {
    pub identity: Identity,
    pub goal: String,
    pub facts: Vec<(&'static str, String)>,
    /// All but routine allowances, each with what it was about.
    pub decisions: Vec<(String, Note)>,
    pub decisions_left_out: u64,
    pub parts: Vec<Part>,
    pub beliefs: Vec<Belief>,
    pub beliefs_left_out: u64,
    full: bool,
}

impl Chapter {
    pub fn new(record: Record, named: &NamedEvents, full: bool) -> Self {
        let Record { run, entries, mut beliefs } = record;
        let identity = run.identity.clone().unwrap_or_default();
        let stored = entries.iter().filter(|entry| entry.event.is_some()).count() as u64;
        let readings = detect::number(&entries);
        let steps = readings.iter().filter_map(|reading| reading.step).max().unwrap_or(0);
        let story: Vec<_> = entries.into_iter().zip(readings).collect();
        let lines = lines(&story, "");

        let mut decisions = decisions(&lines);
        let most = |usual: usize| if full { usize::MAX } else { usual };
        let decisions_left_out = keep_ends(&mut decisions, most(MOST_DECISIONS));
        let beliefs_left_out = keep_ends(&mut beliefs, most(MOST_BELIEFS));
        let parent = run.ancestors().last();
        let unless_zero = |count: u64, noun| if count > 0 { count.of(noun) } else { String::new() };
        let facts = [
            ("Agent", identity.agent.clone()),
            ("Version", identity.version.clone()),
            ("Parent", parent.map(|parent| parent.run.clone()).unwrap_or_default()),
            ("End user", run.end_user.clone()),
            ("State", run.state().to_string()),
            ("Started", run.started_at.utc()),
            ("Last seen", run.last_seen_at.utc()),
            ("Steps", u64::from(steps).grouped()),
            ("Failed", unless_zero(run.failures, "event")),
            ("Cost", run.cost_micros.dollars()),
            ("Used", unless_zero(run.tokens, "token")),
            ("Models", run.models.join(", ")),
            ("No longer stored", unless_zero(run.events.saturating_sub(stored), "event")),
        ];
        Self {
            goal: run.goal.clipped(most(GOAL_CHARACTERS)).into_owned(),
            facts: facts.into_iter().filter(|(_, value)| !value.is_empty()).collect(),
            decisions,
            decisions_left_out,
            parts: folding::parts(lines, |line| named.has(&identity.run, line), full),
            beliefs,
            beliefs_left_out,
            identity,
            full,
        }
    }

    pub fn written(&self, content: &Content) -> String {
        let named = content.fields.iter().map(|(name, value)| match name.as_str() {
            "" => value.clone(),
            name => format!("{name}: {value}"),
        });
        let length = if self.full { usize::MAX } else { CONTENT_CHARACTERS };
        named.collect::<Vec<_>>().join(", ").clipped(length).into_owned()
    }

    /// A cited belief's claim, or else its id.
    pub fn cited(&self, id: &str) -> String {
        let found = self.beliefs.iter().find(|belief| belief.id == id);
        found.map_or_else(|| id.to_owned(), |belief| belief.statement())
    }
}

fn decisions(lines: &[Line]) -> Vec<(String, Note)> {
    let (mut decisions, mut latest) = (Vec::new(), 0);
    for line in lines {
        let place = match line.reading.step {
            Some(step) => format!("Step {step}"),
            None if latest == 0 => "Before any step".to_owned(),
            None => format!("After step {latest}"),
        };
        latest = line.reading.step.unwrap_or(latest);
        for note in line.notes.iter().filter(|note| note.kind != "finding") {
            // On its line, a ruling leaves out the sentence of the finding above it.
            let finding = line.notes.iter().find(|it| it.kind == "finding" && note.kind == "gate");
            let cause = finding.map_or("", |finding| &finding.reason);
            let reason = format!("{cause} {}", note.reason).trim().to_owned();
            decisions.push((place.clone(), Note { reason, ..note.clone() }));
        }
    }
    decisions
}

/// Takes out the middle, so that `most` are left. Gives how many went.
pub fn keep_ends<T>(items: &mut Vec<T>, most: usize) -> u64 {
    let excess = items.len().saturating_sub(most);
    let start = (items.len() - excess) / 2;
    items.drain(start..start + excess).count() as u64
}
