//! What a drill found, as Markdown.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use crate::checker::Promise;
use crate::fault::Fault;

const EXAMPLES_SHOWN: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Figure {
    /// Until a kill has reached every listener.
    Kill,
    /// A new agent's check of a read or a model call.
    Read,
    /// Until the other replica does all the work.
    Takeover,
    /// From the end of the fault until all is well.
    Recovery,
}

#[derive(Default)]
pub struct Report {
    title: String,
    figures: BTreeMap<String, BTreeMap<Figure, Vec<Duration>>>,
    pub notes: Vec<String>,
    pub breaches: BTreeMap<Promise, Vec<String>>,
}

impl Report {
    pub fn new(title: String) -> Self {
        Self { title, ..Self::default() }
    }

    pub fn of_failure(title: String, why: &anyhow::Error) -> Self {
        let mut report = Self::new(title);
        report.breach(Promise::Recovery, format!("{why:#}"));
        report
    }

    pub fn measure(&mut self, fault: Fault, figure: Figure, took: Duration) {
        self.figures.entry(fault.to_string()).or_default().entry(figure).or_default().push(took);
    }

    pub fn breach(&mut self, promise: Promise, example: String) {
        self.breaches.entry(promise).or_default().push(example);
    }

    pub fn passes(&self) -> bool {
        self.breaches.is_empty()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "## {}\n", self.title)?;
        if !self.figures.is_empty() {
            writeln!(f, "Seconds, as median / worst.\n")?;
            writeln!(f, "| fault | times | kill | read | takeover | recovery |")?;
            writeln!(f, "|---|---|---|---|---|---|")?;
            for (fault, figures) in &self.figures {
                let of = |figure| figures.get(&figure).cloned().unwrap_or_default();
                let all = [Figure::Kill, Figure::Read, Figure::Takeover, Figure::Recovery];
                let cells = all.map(|figure| spread(of(figure))).join(" | ");
                writeln!(f, "| {fault} | {} | {cells} |", of(Figure::Recovery).len())?;
            }
            writeln!(f)?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "{note}"))?;
        for (promise, examples) in &self.breaches {
            writeln!(f, "\nBROKEN {} times: {promise}", examples.len())?;
            examples.iter().take(EXAMPLES_SHOWN).try_for_each(|it| writeln!(f, "- {it}"))?;
        }
        Ok(())
    }
}

fn spread(mut waits: Vec<Duration>) -> String {
    waits.sort_unstable();
    waits.last().map_or_else(String::new, |worst| {
        format!("{:.2} / {:.2}", waits[waits.len() / 2].as_secs_f64(), worst.as_secs_f64())
    })
}
