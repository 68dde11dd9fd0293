//! What one hook process leaves for the next, so that an outage lifts no kill.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, iter};

use fleetward_core::ids;
use fleetward_proto::{Event, Measure, OutageRule, Restriction, Timestamp};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

/// The notes on an agent and on each run down to the event's own.
pub struct Memory {
    agent: Page,
    /// Root first.
    runs: Vec<Page>,
}

/// One file. It is written only if this process has changed it, so a slow "allow" cannot undo a
/// kill that a sibling process has noted meanwhile.
struct Page {
    path: PathBuf,
    /// As in a restriction's scope: empty for the agent's page.
    run: String,
    as_read: Notes,
    notes: Notes,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Notes {
    stops: Vec<Restriction>,
    /// The steers in force that the model has had.
    steers: Vec<String>,
    outage: i32,
    keeps_content: bool,
    unheard_since: Option<Timestamp>,
}

impl Memory {
    pub fn read(folder: &Path, event: &Event) -> Self {
        let runs = event.ancestors().iter().map(|ancestor| &ancestor.run).chain([&event.run]);
        Self {
            agent: Page::read(folder, ""),
            runs: runs.map(|run| Page::read(folder, run)).collect(),
        }
    }

    pub fn write(&self) -> io::Result<()> {
        self.pages().try_for_each(Page::write)
    }

    /// The strictest kill or pause that is known.
    pub fn stop(&self) -> Option<&Restriction> {
        self.pages().flat_map(|page| &page.notes.stops).max_by_key(|stop| stop.measure)
    }

    pub fn outage_rule(&self) -> OutageRule {
        self.agent.notes.outage.try_into().unwrap_or_default()
    }

    pub fn learn_outage_rule(&mut self, rule: OutageRule) {
        self.agent.notes.outage = rule.into();
    }

    /// Whether the plane has said, at the latest check, that it keeps this agent's content.
    pub fn keeps_content(&self) -> bool {
        self.agent.notes.keeps_content
    }

    pub fn learn_capture(&mut self, keeps_content: bool) {
        self.agent.notes.keeps_content = keeps_content;
    }

    /// Takes the plane's word for everything that is in force on the run.
    pub fn replace_stops(&mut self, in_force: &[Restriction]) {
        self.agent.notes.unheard_since = None;
        self.pages_mut().for_each(|page| page.notes.stops.clear());
        self.add_stops(in_force);
    }

    pub fn add_stops(&mut self, in_force: &[Restriction]) {
        for stop in in_force.iter().filter(|order| order.stops()) {
            let run = stop.scope.as_ref().map_or("", |scope| &scope.run);
            let page = self.runs.iter_mut().find(|page| page.run == run);
            let stops = &mut page.unwrap_or(&mut self.agent).notes.stops;
            if stops.iter().all(|known| known.id != stop.id) {
                stops.push(stop.clone());
            }
        }
    }

    /// Notes that the plane has not answered, and says for how long it has not.
    pub fn unheard_for(&mut self, now: Timestamp) -> Duration {
        now.since(*self.agent.notes.unheard_since.get_or_insert(now))
    }

    /// The messages of the steers that the run has not had yet.
    pub fn take_steers(&mut self, in_force: &[Restriction]) -> Vec<String> {
        let Some(own) = self.runs.last_mut() else { return Vec::new() };
        let steers = in_force.iter().filter(|order| order.measure() == Measure::Steer);
        let ids = steers.clone().map(|steer| steer.id.clone()).collect();
        let had = std::mem::replace(&mut own.notes.steers, ids);
        steers.filter(|steer| !had.contains(&steer.id)).map(|it| it.message.clone()).collect()
    }

    fn pages(&self) -> impl Iterator<Item = &Page> {
        iter::once(&self.agent).chain(&self.runs)
    }

    fn pages_mut(&mut self) -> impl Iterator<Item = &mut Page> {
        iter::once(&mut self.agent).chain(&mut self.runs)
    }
}

impl Page {
    fn read(folder: &Path, run: &str) -> Self {
        let path = folder.join(ids::derive("notes", &[run]));
        let stored = fs::read(&path).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let notes: Notes = stored.unwrap_or_default();
        Self { path, run: run.to_owned(), as_read: notes.clone(), notes }
    }

    fn write(&self) -> io::Result<()> {
        if self.notes == self.as_read {
            Ok(())
        } else if self.notes == Notes::default() {
            remove(&self.path)
        } else {
            write_whole(&self.path, &self.notes)
        }
    }
}

/// Other processes see all of the file or none, and other users cannot read it.
pub fn write_whole(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec(value)?)?;
    file.persist(path).map(drop).map_err(io::Error::from)
}

/// Another process may have been quicker.
pub fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}
