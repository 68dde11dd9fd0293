//! Which lines of a long run are told, and the sums that stand for the rest.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Record;
use super::chapter::keep_ends;
use crate::show::{Amount, Line};

/// A run of up to this many lines is told whole.
const SHORT: usize = 100;
const AT_EACH_END: usize = 10;
/// On each side of a line that matters.
const CONTEXT: usize = 2;
const MOST_THAT_MATTER: usize = 60;
const MOST_NAMES: usize = 5;

pub enum Part {
    Told(Box<Line>),
    Folded(Fold),
}

#[derive(Default)]
pub struct Fold {
    steps: Option<(u32, u32)>,
    names: BTreeMap<String, u64>,
    failed: u64,
    untrusted: u64,
    notes: u64,
}

/// By run, the events that a decision or a belief gives as its source.
pub struct NamedEvents(HashMap<String, HashSet<String>>);

impl NamedEvents {
    pub fn has(&self, run: &str, line: &Line) -> bool {
        self.0.get(run).is_some_and(|events| line.events.iter().any(|id| events.contains(id)))
    }
}

pub fn events_named_in(records: &[Record]) -> NamedEvents {
    let entries = records.iter().flat_map(|record| &record.entries);
    // The firewall's reasons say "(…event ID of run ID)".
    let by_decisions = entries.flat_map(|entry| &entry.decisions).filter_map(|decision| {
        let (before, after) = decision.reason.rsplit_once(" of run ")?;
        Some((after.split(')').next()?, before.rsplit_once("event ")?.1))
    });
    let evidence = records.iter().flat_map(|record| &record.beliefs).flat_map(|it| &it.evidence);
    let mut named = HashMap::<_, HashSet<_>>::new();
    for (run, event) in by_decisions.chain(evidence.map(|it| (&*it.run, &*it.event))) {
        named.entry(run.to_owned()).or_default().insert(event.to_owned());
    }
    NamedEvents(named)
}

pub fn parts(lines: Vec<Line>, is_source: impl Fn(&Line) -> bool, full: bool) -> Vec<Part> {
    let mut told = vec![full || lines.len() <= SHORT; lines.len()];
    let mut tell = |first: usize, last: usize| {
        told.iter_mut().take(last + 1).skip(first).for_each(|is_told| *is_told = true);
    };
    tell(0, AT_EACH_END - 1);
    tell(lines.len().saturating_sub(AT_EACH_END), lines.len());
    let kinds: [&dyn Fn(&Line) -> bool; 2] = [&Line::matters, &is_source];
    for is_of_kind in kinds {
        let mut places: Vec<_> = (0..lines.len()).filter(|it| is_of_kind(&lines[*it])).collect();
        keep_ends(&mut places, MOST_THAT_MATTER);
        places.into_iter().for_each(|place| tell(place.saturating_sub(CONTEXT), place + CONTEXT));
    }

    let mut parts = Vec::new();
    for (line, is_told) in lines.into_iter().zip(told) {
        match parts.last_mut() {
            _ if is_told => parts.push(Part::Told(Box::new(line))),
            Some(Part::Folded(fold)) => fold.add(line),
            _ => {
                let mut fold = Fold::default();
                fold.add(line);
                parts.push(Part::Folded(fold));
            }
        }
    }
    parts
}

impl Fold {
    fn add(&mut self, line: Line) {
        if let Some(step) = line.reading.step {
            self.steps.get_or_insert((step, step)).1 = step;
        }
        self.failed += u64::from(line.reading.failed);
        self.untrusted += u64::from(line.is_untrusted);
        self.notes +=
            (line.notes.len() + line.opinions.iter().filter(|it| it.objects).count()) as u64;
        if !line.events.is_empty() {
            *self.names.entry(line.name).or_default() += 1;
        }
    }

    /// In the report's own words.
    pub fn heading(&self) -> String {
        let steps = match self.steps {
            Some((first, last)) if first == last => format!("Step {first}"),
            Some((first, last)) => format!("Steps {first} to {last}"),
            None => "Other events".to_owned(),
        };
        let counts = [
            (self.failed, "failed"),
            (self.untrusted, "untrusted"),
            (self.notes, "findings and decisions"),
        ];
        let counts = counts.into_iter().filter(|(count, _)| *count > 0);
        counts.fold(format!("{steps}, folded"), |heading, (count, what)| {
            format!("{heading}; {} {what}", count.grouped())
        })
    }

    /// The commonest tools and models, with their counts.
    pub fn contents(&self) -> String {
        let mut names: Vec<_> = self.names.iter().collect();
        names.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        let others: u64 = names.iter().skip(MOST_NAMES).map(|(_, count)| **count).sum();
        let named =
            names.iter().take(MOST_NAMES).map(|(name, it)| format!("{name} × {}", it.grouped()));
        named.chain((others > 0).then(|| others.of("other"))).collect::<Vec<_>>().join(", ")
    }
}
