//! Gives each span its run: its conversation, or else its trace.
//!
//! A trace comes in pieces, so a gateway remembers a little about those that it has seen lately.

use std::collections::HashMap;
use std::sync::Arc;

use fleetward_core::spans::{self, Reader, Span};
use fleetward_core::{admit, ids};
use fleetward_proto::{Event, EventKind, Identity, Lineage};
use parking_lot::Mutex;
use quick_cache::sync::Cache;

const REMEMBERED: usize = 50_000;
/// OpenTelemetry's own word for a sender with no `service.name`.
const UNNAMED: &str = "unknown_service";

/// Each key starts with the sender's token, so that one sender cannot misplace another's spans.
pub(super) struct Runs {
    /// Where the spans of a trace go if they name no conversation. It never changes, since a span
    /// that comes twice is known only within its run.
    of_traces: Cache<String, String>,
    readers: Cache<String, Arc<Mutex<Reader>>>,
}

impl Default for Runs {
    fn default() -> Self {
        Self { of_traces: Cache::new(REMEMBERED), readers: Cache::new(REMEMBERED) }
    }
}

impl Runs {
    /// Oldest first, with `at` by the sender's clock.
    pub(super) fn events(&self, sender: &str, mut spans: Vec<Span>) -> Vec<Event> {
        spans::sort(&mut spans);
        self.place_traces(sender, &spans);
        let mut events = Vec::new();
        for span in spans {
            let Some(of_trace) = self.of_traces.get(&key(sender, &span.trace)) else { continue };
            let run = span.conversation().filter(|_| span.is_step()).unwrap_or(of_trace);
            let (service, is_trace) = (span.service(), run == span.trace);
            // A conversation may go on in another trace.
            let end = (is_trace && span.parent.is_empty()).then(|| Event {
                id: ids::derive("evt", &[&span.trace, "end"]),
                kind: EventKind::RunEnded.into(),
                at: span.end,
                ..Event::default()
            });
            let step = self.reader(sender, &run).lock().read(span).map(Event::from);
            events.extend(step.into_iter().chain(end).map(|event| {
                let Identity { agent, version, labels, .. } = service.clone();
                let agent = if agent.is_empty() { UNNAMED.to_owned() } else { agent };
                // A conversation may be a run that came in another way, and has ancestors.
                let lineage = is_trace.then(Lineage::default);
                Event { agent, version, labels, run: run.clone(), lineage, ..event }
            }));
        }
        events
    }

    /// Traces with nothing of an agent in them are passed over.
    fn place_traces(&self, sender: &str, spans: &[Span]) {
        let mut conversations = HashMap::new();
        for span in spans {
            if let Some(id) = span.conversation().filter(|id| admit::name("run", id).is_ok()) {
                conversations.entry(&span.trace).or_insert(id);
            }
        }
        for Span { trace, .. } in spans.iter().filter(|span| span.is_step()) {
            let run = || Ok::<_, ()>(conversations.get(trace).unwrap_or(trace).clone());
            let _ = self.of_traces.get_or_insert_with(&key(sender, trace), run);
        }
    }

    fn reader(&self, sender: &str, run: &str) -> Arc<Mutex<Reader>> {
        let new = || Ok::<_, ()>(Arc::default());
        self.readers.get_or_insert_with(&key(sender, run), new).unwrap_or_default()
    }
}

fn key(sender: &str, id: &str) -> String {
    ids::derive("key", &[sender, id])
}
