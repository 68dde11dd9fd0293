//! The events that the plane has not acknowledged, oldest first.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleetward_proto::{Event, EventKind, MAX_BATCH_EVENTS, MAX_REQUEST_BYTES, Rejection};

use super::entry::{Entry, Key, MAX_EVENT_BYTES};
use crate::Refusal;

const BATCH_BYTES: usize = 1 << 20;
/// A check carries no more than this. Beyond it, the check waits for the emitter.
const CARRIED_EVENTS: usize = 256;
const CARRIED_BYTES: usize = (MAX_REQUEST_BYTES - MAX_EVENT_BYTES) / 2;
/// The end of a run is its last chance to report a gap, so ends get this much extra room.
const SPARE_FOR_ENDS: usize = 10_000;

/// An event's place in the order of the whole outbox.
pub type Place = u64;

/// When full it drops the newest events, and the next one of the same run says how many.
#[derive(Default)]
pub struct Outbox {
    entries: BTreeMap<Place, Arc<Entry>>,
    by_run: BTreeSet<(Key, Place)>,
    end: Place,
    /// The emitter is waiting for an answer about the events before this.
    in_flight_before: Place,
    bytes: usize,
    max_events: usize,
    max_bytes: usize,
    closed: bool,
    overflowing: bool,
    dropped: u64,
}

/// Events to send. They stay in the outbox until the answer settles them.
#[derive(Default)]
pub struct Batch(Vec<(Place, Arc<Entry>)>);

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn outgoing(&self) -> Vec<Event> {
        self.0.iter().map(|(_, entry)| entry.outgoing()).collect()
    }
}

impl Outbox {
    pub fn new(max_events: usize, max_bytes: usize) -> Self {
        Self { max_events, max_bytes, ..Self::default() }
    }

    pub fn push(&mut self, mut entry: Entry) {
        entry.claim_gap();
        let bytes = entry.bytes();
        if bytes > MAX_EVENT_BYTES {
            tracing::warn!(bytes, "an event is too large to send to Fleetward");
            self.lose(&entry);
        } else if self.has_room(entry.event.kind(), bytes) {
            self.bytes += bytes;
            self.by_run.insert((entry.source.key, self.end));
            self.entries.insert(self.end, Arc::new(entry));
            self.end += 1;
        } else {
            if !std::mem::replace(&mut self.overflowing, true) {
                tracing::warn!(closed = self.closed, "no room for events to Fleetward; dropping");
            }
            self.lose(&entry);
        }
    }

    fn has_room(&self, kind: EventKind, bytes: usize) -> bool {
        let spare = if kind == EventKind::RunEnded { SPARE_FOR_ENDS } else { 0 };
        !self.closed
            && self.entries.len() < self.max_events.saturating_add(spare)
            && self.bytes + bytes <= self.max_bytes.saturating_add(spare << 10)
    }

    /// Counts an event that will never be recorded, and hands on the gap that it was to report.
    pub fn lose(&mut self, entry: &Entry) {
        self.dropped += 1;
        entry.source.widen_gap(entry.event.dropped_before.saturating_add(1));
    }

    /// The oldest events that fit in one request. The batch before must have had its answer or
    /// have failed: one batch at a time keeps the order when events have to be sent again, and
    /// keeps them within the span in which detectors know a resend.
    pub fn next_batch(&mut self) -> Batch {
        let mut batch = Batch::default();
        let mut bytes = 0;
        for (&place, entry) in self.entries.iter().take(MAX_BATCH_EVENTS) {
            bytes += entry.bytes();
            if bytes > BATCH_BYTES && !batch.is_empty() {
                break;
            }
            batch.0.push((place, Arc::clone(entry)));
        }
        self.in_flight_before = batch.0.last().map_or(0, |(place, _)| place + 1);
        batch
    }

    /// A run's events before `end`, or `None` if they are too many for a check to carry.
    pub fn carried_by(&self, run: Key, end: Place) -> Option<Batch> {
        let mut batch = Batch::default();
        let mut bytes = 0;
        for &(_, place) in self.by_run.range((run, 0)..(run, end)) {
            let entry = self.entries.get(&place)?;
            bytes += entry.bytes();
            if bytes > CARRIED_BYTES || batch.len() == CARRIED_EVENTS {
                return None;
            }
            batch.0.push((place, Arc::clone(entry)));
        }
        Some(batch)
    }

    /// Takes in the answer about a batch from [`Self::next_batch`]. Gives a reason if some of its
    /// events have to be sent again.
    pub fn settle(&mut self, batch: &Batch, rejected: &[Rejection]) -> Option<Refusal> {
        self.in_flight_before = 0;
        self.remove(batch, rejected)
    }

    /// The batch from [`Self::next_batch`] got no answer.
    pub fn recall(&mut self) {
        self.in_flight_before = 0;
    }

    /// Takes in the answer about a batch from [`Self::carried_by`]. Events that the emitter is
    /// sending too are left to it, so that the run cannot get far ahead of that copy.
    pub fn settle_carried(&mut self, batch: &Batch, rejected: &[Rejection]) {
        if batch.0.first().is_some_and(|(place, _)| *place >= self.in_flight_before) {
            self.remove(batch, rejected);
        }
    }

    fn remove(&mut self, batch: &Batch, rejected: &[Rejection]) -> Option<Refusal> {
        let mut refusals: BTreeMap<_, _> = rejected
            .iter()
            .map(|it| (it.index as usize, Refusal::from_code(&it.code, &it.reason)))
            .collect();
        let mut again = None;
        for (index, (place, entry)) in batch.0.iter().enumerate() {
            let refusal = refusals.remove(&index);
            if refusal.as_ref().is_some_and(Refusal::is_transient) {
                again = refusal;
            } else if self.entries.remove(place).is_some() {
                self.by_run.remove(&(entry.source.key, *place));
                self.bytes -= entry.bytes();
                if let Some(reason) = refusal {
                    let run = &entry.source.identity.run;
                    tracing::warn!(run, %reason, "Fleetward rejected an event");
                    self.lose(entry);
                }
            }
        }
        self.overflowing &= !self.entries.is_empty();
        again
    }

    /// The place that the next event gets.
    pub fn end(&self) -> Place {
        self.end
    }

    pub fn holds_any_before(&self, end: Place) -> bool {
        self.entries.range(..end).next().is_some()
    }

    pub fn count_before(&self, end: Place) -> usize {
        self.entries.range(..end).count()
    }

    pub fn dropped(&self) -> u64 {
        self.dropped
    }

    /// Later events are dropped.
    pub fn close(&mut self) {
        self.closed = true;
    }
}

#[cfg(test)]
mod tests;
