//! Windows by key: which have changed, which have gone quiet, and their stored form.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;
use std::time::Duration;

use fleetward_proto::Timestamp;
use foldhash::HashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Goes up with every change to a stored type, since postcard does not describe itself.
const FORMAT: u8 = 6;
/// An ended run is kept only to know its events if they are sent again.
const ENDED_LINGERS: Duration = Duration::from_mins(10);

/// A stored window that this version cannot read. Rebuild the windows from the log.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("a stored window is in a format that this version does not know")]
    Format,
    #[error("a stored window cannot be read: {0}")]
    Corrupt(#[from] postcard::Error),
}

pub(super) type Change = (Vec<u8>, Option<Vec<u8>>);
type Key = Arc<[u8]>;

#[derive(Default)]
pub(super) struct Table<T> {
    slots: HashMap<Key, Slot<T>>,
    changed: Vec<Key>,
    /// When to look at each slot again, soonest first. Events do not touch it.
    reviews: BinaryHeap<Reverse<(i64, Key)>>,
}

#[derive(Default, Serialize, Deserialize)]
struct Slot<T> {
    window: Box<T>,
    /// When its latest event reached a gateway, which is later than `at` for a backlog.
    heard_micros: i64,
    ended: bool,
    #[serde(skip)]
    changed: bool,
    /// Which of the slot's entries in `reviews` is the live one.
    #[serde(skip)]
    review_micros: i64,
}

impl<T> Slot<T> {
    fn deadline(&self, idle: Duration) -> i64 {
        let kept = if self.ended { idle.min(ENDED_LINGERS) } else { idle };
        (Timestamp::from_micros(self.heard_micros) + kept).micros()
    }
}

impl<T: Default + Serialize + DeserializeOwned> Table<T> {
    pub(super) fn restore(&mut self, key: &[u8], stored: &[u8]) -> Result<(), Unreadable> {
        let [FORMAT, body @ ..] = stored else { return Err(Unreadable::Format) };
        let slot: Slot<T> = postcard::from_bytes(body)?;
        let (key, review_micros) = (Key::from(key), slot.heard_micros);
        self.reviews.push(Reverse((review_micros, Arc::clone(&key))));
        self.slots.insert(key, Slot { review_micros, ..slot });
        Ok(())
    }

    /// The window of a run that has just been heard from. One that is past its deadline starts
    /// afresh, just as if [`Self::expire`] had come first.
    pub(super) fn touch(&mut self, key: &[u8], heard: Timestamp, idle: Duration) -> &mut T {
        let heard_micros = heard.micros();
        if !self.slots.contains_key(key) {
            let (key, review_micros) = (Key::from(key), (heard + idle).micros());
            self.reviews.push(Reverse((review_micros, Arc::clone(&key))));
            self.slots.insert(key, Slot { heard_micros, review_micros, ..Slot::default() });
        }
        let slot = self.slots.get_mut(key).expect("it is there or was just added");
        if heard_micros >= slot.deadline(idle) {
            *slot.window = T::default();
        }
        (slot.heard_micros, slot.ended) = (slot.heard_micros.max(heard_micros), false);
        if !std::mem::replace(&mut slot.changed, true) {
            self.changed.push(key.into());
        }
        &mut slot.window
    }

    /// Brings forward the deadline of a window that has just been touched.
    pub(super) fn end(&mut self, key: &[u8], idle: Duration) {
        let Some(slot) = self.slots.get_mut(key) else { return };
        slot.ended = true;
        if slot.deadline(idle) < slot.review_micros {
            slot.review_micros = slot.deadline(idle);
            self.reviews.push(Reverse((slot.review_micros, key.into())));
        }
    }

    /// Changes a window, if there is one, without keeping it any longer.
    pub(super) fn amend(&mut self, key: &[u8], amend: impl FnOnce(&mut T)) {
        if let Some(slot) = self.slots.get_mut(key) {
            amend(&mut slot.window);
            if !std::mem::replace(&mut slot.changed, true) {
                self.changed.push(key.into());
            }
        }
    }

    pub(super) fn expire(&mut self, now: Timestamp, idle: Duration) {
        while self.reviews.peek().is_some_and(|Reverse((due, _))| *due <= now.micros()) {
            let Some(Reverse((due, key))) = self.reviews.pop() else { break };
            let Some(slot) = self.slots.get_mut(&key).filter(|slot| slot.review_micros == due)
            else {
                continue;
            };
            slot.review_micros = slot.deadline(idle);
            if slot.review_micros > now.micros() {
                self.reviews.push(Reverse((slot.review_micros, key)));
            } else {
                self.slots.remove(&key);
                self.changed.push(key);
            }
        }
    }

    pub(super) fn take_changes(&mut self, changes: &mut Vec<Change>) {
        self.changed.sort_unstable();
        self.changed.dedup();
        for key in self.changed.drain(..) {
            // Encoding into memory cannot fail for these types.
            let stored = self.slots.get_mut(&key).and_then(|slot| {
                slot.changed = false;
                let mut bytes = Vec::with_capacity(512);
                bytes.push(FORMAT);
                postcard::to_extend(slot, bytes).ok()
            });
            changes.push((key.to_vec(), stored));
        }
    }

    pub(super) fn len(&self) -> usize {
        self.slots.len()
    }
}
