//! The events that the plane has missed, kept in a file each until a later hook delivers them.
//!
//! Two processes may deliver the same one, which the plane records once.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use fleetward_core::{Config, admit, ids};
use fleetward_proto::{Event, MAX_REQUEST_BYTES, Timestamp};
use prost::Message;
use serde_json::Value;

use super::memory::{remove, write_whole};

/// Past this, events are dropped and reported as a gap in their run.
const MOST_KEPT: usize = 10_000;
/// Few enough that catching up does not make a call miss its deadline.
const MOST_CARRIED: usize = 200;
const MOST_CARRIED_BYTES: usize = MAX_REQUEST_BYTES / 4;

pub struct Backlog {
    events: PathBuf,
    /// As many bytes long as the run has lost events.
    gap: PathBuf,
}

/// The part of the backlog that goes with one request.
#[derive(Default)]
pub struct Carried {
    pub events: Vec<Event>,
    /// How many events of the run were dropped.
    pub gap: u32,
    pub files: Files,
}

#[derive(Default)]
pub struct Files(Vec<PathBuf>);

impl Files {
    pub fn delivered(self) -> io::Result<()> {
        self.0.iter().try_for_each(|path| remove(path))
    }
}

impl Backlog {
    pub fn new(folder: &Path, run: &str) -> Self {
        Self { events: folder.join("backlog"), gap: folder.join(ids::derive("gap", &[run])) }
    }

    pub fn keep(&self, event: Event) -> io::Result<()> {
        let name = ids::derive("evt", &[&event.run, &event.id]);
        match redacted_and_cut(event).filter(|_| self.files().len() < MOST_KEPT) {
            Some(event) => {
                let micros = event.at.unwrap_or_default().micros();
                write_whole(&self.events.join(format!("{micros:020}-{name}.json")), &event)
            }
            None => {
                fs::create_dir_all(&self.events)?;
                File::options().append(true).create(true).open(&self.gap)?.write_all(b".")
            }
        }
    }

    /// The oldest events that fit in one request beside `event`.
    pub fn carried_with(&self, event: &Event) -> Carried {
        let mut carried = Carried::default();
        if let Ok(gap) = fs::metadata(&self.gap) {
            carried.gap = gap.len().try_into().unwrap_or(u32::MAX);
            carried.files.0.push(self.gap.clone());
        }
        let mut room = MOST_CARRIED_BYTES.saturating_sub(event.encoded_len());
        let mut files = self.files();
        files.sort_unstable();
        for path in files.into_iter().take(MOST_CARRIED) {
            let Ok(json) = fs::read(&path) else { continue };
            let Some(left) = room.checked_sub(json.len()) else { break };
            room = left;
            carried.events.extend(serde_json::from_slice(&json).ok().map(with_age));
            carried.files.0.push(path);
        }
        carried
    }

    fn files(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(&self.events).into_iter().flatten().flatten();
        let is_whole = |path: &PathBuf| path.extension().is_some_and(|ending| ending == "json");
        entries.map(|entry| entry.path()).filter(is_whole).collect()
    }
}

/// The event as a gateway would store it, so that no secret waits on disk. `None` if a gateway
/// would refuse it.
fn redacted_and_cut(event: Event) -> Option<Event> {
    let value = |event: &Event| serde_json::from_str::<Value>(&event.result.as_ref()?.text).ok();
    let whole = value(&event);
    let mut kept = admit::admit(event, &Config::default(), Timestamp::now()).ok()?.event?;
    kept.result_incomplete |= value(&kept) != whole;
    Some(kept)
}

fn with_age(event: Event) -> Event {
    let age = event.at.map_or(0, |at| Timestamp::now().since(at).as_millis());
    Event { buffered_ms: age.try_into().unwrap_or(u32::MAX), at: None, ..event }
}
