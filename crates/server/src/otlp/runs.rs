//! Gives each span its run: its conversation, or else its trace.
//!
//! A trace comes in pieces, so a gateway remembers a little about those that it has seen lately.

use std::collections::HashMap;
use std::sync::Arc;

use fleetward_core::spans::{self, Reader, Span};
use fleetward_core::{admit, ids};
use fleetward_proto::{Event, EventKind, Identity, Lineage, Timestamp};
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
    /// Kept apart, since most traces never have a step and must not crowd out those that do.
    before_steps: Cache<String, Early>,
}

/// What the spans that came before a trace's first step have said.
#[derive(Clone, Default)]
struct Early {
    conversation: Option<String>,
    root_end: Option<Timestamp>,
}

impl Default for Runs {
    fn default() -> Self {
        Self {
            of_traces: Cache::new(REMEMBERED),
            readers: Cache::new(REMEMBERED),
            before_steps: Cache::new(REMEMBERED),
        }
    }
}

impl Runs {
    /// Oldest first, with `at` by the sender's clock.
    pub(super) fn events(&self, sender: &str, mut spans: Vec<Span>) -> Vec<Event> {
        spans::sort(&mut spans);
        spans.extend(self.early_roots(sender, &spans));
        self.place_traces(sender, &spans);
        let mut events = Vec::new();
        for span in spans {
            let Some(of_trace) = self.of_traces.get(&key(sender, &span.trace)) else {
                self.note_early(sender, &span);
                continue;
            };
            let run = span.conversation().filter(|_| span.is_step()).unwrap_or(of_trace);
            let (service, is_trace) = (span.service(), run == span.trace);
            // A conversation may go on in another trace.
            let end = (is_trace && span.parent.is_empty()).then(|| Event {
                id: ids::derive("evt", &[&span.trace, &span.id, "end"]),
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
            if let Some(id) = conversation(span) {
                conversations.entry(&span.trace).or_insert(id);
            }
        }
        for Span { trace, .. } in spans.iter().filter(|span| span.is_step()) {
            let key = key(sender, trace);
            let early = || self.before_steps.get(&key)?.conversation;
            let named = || conversations.get(trace).cloned().or_else(early);
            let run = || Ok::<_, ()>(named().unwrap_or_else(|| trace.clone()));
            let _ = self.of_traces.get_or_insert_with(&key, run);
        }
    }

    fn note_early(&self, sender: &str, span: &Span) {
        let root_end = span.end.filter(|_| span.parent.is_empty());
        let conversation = conversation(span);
        if root_end.is_some() || conversation.is_some() {
            let key = key(sender, &span.trace);
            let known = self.before_steps.get(&key).unwrap_or_default();
            let conversation = known.conversation.or(conversation);
            let root_end = known.root_end.or(root_end);
            self.before_steps.insert(key, Early { conversation, root_end });
        }
    }

    /// Stand-ins for the roots that came before these sorted steps. A step makes its run live again,
    /// so each batch gets an end of its own, unless its work has outlived the root.
    fn early_roots(&self, sender: &str, spans: &[Span]) -> Vec<Span> {
        let steps = spans.iter().filter(|span| span.is_step());
        let last_steps: HashMap<_, _> = steps.map(|span| (&span.trace, span)).collect();
        let root = |last: &Span| {
            let end = Some(self.before_steps.get(&key(sender, &last.trace))?.root_end?);
            (last.end <= end).then(|| Span {
                trace: last.trace.clone(),
                id: last.id.clone(),
                resource: Arc::clone(&last.resource),
                end,
                ..Span::default()
            })
        };
        last_steps.into_values().filter_map(root).collect()
    }

    fn reader(&self, sender: &str, run: &str) -> Arc<Mutex<Reader>> {
        let new = || Ok::<_, ()>(Arc::default());
        self.readers.get_or_insert_with(&key(sender, run), new).unwrap_or_default()
    }
}

fn conversation(span: &Span) -> Option<String> {
    span.conversation().filter(|id| admit::name("run", id).is_ok())
}

fn key(sender: &str, id: &str) -> String {
    ids::derive("key", &[sender, id])
}
