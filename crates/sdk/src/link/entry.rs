//! An event between the agent and the plane.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Instant;

use fleetward_proto::{Event, Identity, Json, Lineage, MAX_REQUEST_BYTES, stand_in};
use prost::Message;

use crate::event::saturating_millis;

/// Leaves room in a request for the events that a check carries.
pub const MAX_EVENT_BYTES: usize = MAX_REQUEST_BYTES / 4 * 3;
/// Covers the tags, lengths and counters that sending adds to an event.
const FRAMING_BYTES: usize = 64;

/// Tells apart the runs and agents of one client.
pub type Key = u64;

/// The run that events come from. Its identity is copied into them only as they are sent.
pub struct Source {
    pub key: Key,
    pub identity: Identity,
    pub lineage: Lineage,
    pub end_user: String,
    pub bytes: usize,
    /// Another process starts and ends the run, and the plane knows its lineage.
    joined: bool,
    /// Events that were lost, and that no later event reports yet.
    gap: AtomicU32,
    ended: AtomicBool,
}

impl Source {
    pub fn new(key: Key, identity: Identity, lineage: Lineage, end_user: String) -> Self {
        let bytes = identity.encoded_len() + lineage.encoded_len() + end_user.len();
        let (joined, gap, ended) = (false, 0.into(), false.into());
        Self { key, identity, lineage, end_user, bytes, joined, gap, ended }
    }

    pub fn joined(key: Key, identity: Identity, end_user: String) -> Self {
        let source = Self::new(key, identity, Lineage::default(), end_user);
        Self { joined: true, ended: true.into(), ..source }
    }

    /// `None` has the plane look it up.
    pub fn stated_lineage(&self) -> Option<Lineage> {
        (!self.joined).then(|| self.lineage.clone())
    }

    pub fn is_run(&self) -> bool {
        !self.identity.run.is_empty()
    }

    /// True the first time.
    pub fn end(&self) -> bool {
        !self.ended.swap(true, Ordering::Relaxed)
    }

    pub fn widen_gap(&self, events: u32) {
        self.gap.fetch_add(events, Ordering::Relaxed);
    }
}

pub struct Entry {
    pub source: Arc<Source>,
    pub event: Event,
    happened: Instant,
}

impl Entry {
    pub fn new(source: Arc<Source>, event: Event) -> Self {
        Self { source, event, happened: Instant::now() }
    }

    /// No less than it takes up in a request.
    pub fn bytes(&self) -> usize {
        self.event.encoded_len() + self.source.bytes + FRAMING_BYTES
    }

    /// Makes this the event that reports what its run has lost so far.
    pub fn claim_gap(&mut self) {
        let gap = self.source.gap.swap(0, Ordering::Relaxed);
        self.event.dropped_before = self.event.dropped_before.saturating_add(gap);
    }

    /// Replaces content that is too large to send, the largest first.
    pub fn shrunk_to_fit(mut self) -> Self {
        for _ in 0..2 {
            if self.bytes() <= MAX_EVENT_BYTES {
                break;
            }
            let Event { args, result, result_incomplete, .. } = &mut self.event;
            let size = |json: &Option<Json>| json.as_ref().map(|json| json.text.len());
            let is_result = size(result) > size(args);
            *result_incomplete |= is_result;
            let largest = if is_result { result } else { args };
            *largest = largest.as_ref().map(|json| Json::string(&stand_in(&json.text)));
        }
        self
    }

    pub fn outgoing(&self) -> Event {
        let Source { identity, end_user, .. } = &*self.source;
        let waited = saturating_millis(self.happened.elapsed());
        let mut event = Event {
            agent: identity.agent.clone(),
            version: identity.version.clone(),
            labels: identity.labels.clone(),
            run: identity.run.clone(),
            parent: String::new(),
            lineage: self.source.stated_lineage(),
            buffered_ms: self.event.buffered_ms.saturating_add(waited),
            ..self.event.clone()
        };
        if event.end_user.is_empty() {
            event.end_user.clone_from(end_user);
        }
        event
    }
}
