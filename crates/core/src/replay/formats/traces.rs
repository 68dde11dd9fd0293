//! Recorded spans. A run is a conversation, or else a trace.

use std::collections::BTreeMap;

use fleetward_proto::{Event, EventKind};

use super::step;
use crate::replay::Recording;
use crate::replay::recording::Step;
use crate::spans::{self, Reader, Span};

/// Spans are exported as they end, so a trace is whole only when its file is.
#[derive(Default)]
pub(in crate::replay) struct Traces(BTreeMap<String, Vec<Span>>);

impl Traces {
    pub(in crate::replay) fn add(&mut self, spans: Vec<Span>) {
        let of_agents =
            |span: &Span| span.is_step() || span.conversation().or(span.agent()).is_some();
        for span in spans.into_iter().filter(of_agents) {
            self.0.entry(span.trace.clone()).or_default().push(span);
        }
    }

    pub(in crate::replay) fn into_recordings(self) -> impl Iterator<Item = Recording> {
        let mut runs = BTreeMap::<_, Vec<_>>::new();
        for (trace, spans) in self.0 {
            let conversation = spans.iter().find_map(Span::conversation);
            runs.entry(conversation.unwrap_or(trace)).or_default().extend(spans);
        }
        runs.retain(|_, spans| spans.iter().any(Span::is_step));
        runs.into_iter().map(|(id, spans)| recording(id, spans))
    }
}

fn recording(id: String, mut spans: Vec<Span>) -> Recording {
    spans::sort(&mut spans);
    let service = || spans.iter().map(|span| span.service().agent).find(|name| !name.is_empty());
    let source = spans.iter().find_map(Span::agent).or_else(service);

    let (mut reader, mut steps) = (Reader::default(), Vec::new());
    // A model's answer is part of the tool call that follows it, or else a step by itself.
    let mut answer: Option<Step> = None;
    for spans::Step { event, args, result } in spans.into_iter().filter_map(|it| reader.read(it)) {
        let mut step = step(event.kind(), 0, args, result);
        step.event = Event { args: step.event.args, result: step.event.result, ..event };
        if step.event.kind() == EventKind::ToolResult {
            steps.push(Step { turn: answer.take().map(|answer| answer.event), ..step });
        } else {
            // The prompt repeats what earlier steps have counted.
            steps.extend(answer.replace(Step { chars_said: 0, ..step }));
        }
    }
    steps.extend(answer);
    Recording::from_steps(id, source, String::new(), 0, steps)
}
