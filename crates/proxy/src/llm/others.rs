//! What an SDK, a hook or the MCP proxy reports of a run, so that this proxy does not count it again.
//!
//! They give a step ids of their own, so it is told from the run's latest events on record.

use std::sync::Arc;
use std::time::Duration;

use fleetward_core::ids;
use fleetward_proto::{Event, EventKind, Timestamp};
use quick_cache::sync::Cache;
use tokio::time::Instant;

use super::guard::Guard;

/// Starts the id of every event of this proxy.
const OWN: &str = "llm";
const RECORDER_WAIT: Duration = Duration::from_secs(2);
const RECORDER_POLL: Duration = Duration::from_millis(10);
/// Hurried any sooner, the recorder would never gather a batch.
const HURRY_FROM: Duration = Duration::from_millis(20);
const ALONE_RUNS: usize = 20_000;
const ALONE_FOR: Duration = Duration::from_secs(10);

pub fn own_id(cause: &[&str]) -> String {
    ids::derive(OWN, cause)
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Seen {
    is_own: bool,
    kind: EventKind,
    tool: String,
}

/// The run's latest events before a request, newest first.
#[derive(Clone, Debug, Default)]
pub struct Others(Arc<[Seen]>);

/// The runs that nobody else has spoken of lately, by agent and run.
pub struct Alone(Cache<(String, String), (Instant, Others)>);

impl Default for Alone {
    fn default() -> Self {
        Self(Cache::new(ALONE_RUNS))
    }
}

impl Others {
    pub fn read(
        guard: Arc<Guard>,
        results: &[Event],
        arrived: Timestamp,
    ) -> impl Future<Output = Self> + use<> {
        let tools: Vec<_> = results.iter().map(|result| result.tool.clone()).collect();
        async move {
            let (Alone(alone), key) =
                (&guard.proxy.alone, (guard.sender.agent.clone(), guard.sender.run.clone()));
            let lately = alone.get(&key).filter(|(since, _)| since.elapsed() < ALONE_FOR);
            if lately.is_some_and(|(_, lately)| lately.are_known_absent(&tools)) {
                return Self::default();
            }
            let others = Self::on_record(&guard, &tools, arrived).await;
            if others.are_present() {
                alone.remove(&key);
            } else {
                let kinds = std::collections::BTreeSet::from_iter(others.0.iter().cloned());
                alone.insert(key, (Instant::now(), Self(kinds.into_iter().collect())));
            }
            others
        }
    }

    async fn on_record(guard: &Guard, tools: &[String], arrived: Timestamp) -> Self {
        let (deadline, mut pause) = (Instant::now() + RECORDER_WAIT, RECORDER_POLL);
        let Event { agent, run, .. } = &guard.sender;
        while let Ok(mut events) = guard.gateway().latest_events(agent, run).await {
            // Once anything later is on record, such as this request's own check, so is all before.
            let is_complete = events.extract_if(.., |event| event.at >= Some(arrived)).count() > 0;
            let others = Self::of(events);
            if is_complete || others.are_known_absent(tools) || Instant::now() >= deadline {
                return others;
            }
            if pause >= HURRY_FROM {
                guard.gateway().hurry_recorder().await;
            }
            tokio::time::sleep(pause).await;
            pause += pause / 2;
        }
        Self::default()
    }

    fn of(events: Vec<Event>) -> Self {
        let seen = events.into_iter().map(|event| Seen {
            is_own: event.id.strip_prefix(OWN).is_some_and(|rest| rest.starts_with('_')),
            kind: event.kind(),
            tool: event.tool,
        });
        Self(seen.collect())
    }

    pub fn are_present(&self) -> bool {
        self.0.iter().any(|seen| !seen.is_own)
    }

    /// Nobody else spoke when this run did the same before, so there is no need to wait for them.
    fn are_known_absent(&self, tools: &[String]) -> bool {
        let has = |kind, tool: &str| self.0.iter().any(|it| it.kind == kind && it.tool == tool);
        !self.are_present()
            && has(EventKind::ModelResponse, "")
            && tools.iter().all(|tool| has(EventKind::ToolResult, tool))
    }

    /// Whether someone else has checked this very model call, and so will report its answer. Each
    /// such check covers one call, and only until it is answered.
    pub fn report_the_answer(&self) -> bool {
        let (mut checked, mut answered, mut proxied) = (0, 0, 0);
        self.0.iter().any(|event| {
            match (event.kind, event.is_own) {
                (EventKind::ModelCall, true) => proxied += 1,
                (EventKind::ModelCall, false) => checked += 1,
                (EventKind::ModelResponse, false) => answered += 1,
                _ => {}
            }
            checked > answered.max(proxied)
        })
    }

    /// Leaves out the results of the tools that someone else reports.
    pub fn leave_out(&self, results: &mut Vec<Event>) {
        let tools: Vec<_> = results.iter().map(|result| result.tool.clone()).collect();
        results.retain(|result| {
            let count = |kind| {
                let theirs = self.0.iter().filter(|it| !it.is_own && it.kind == kind);
                theirs.filter(|it| is_same_tool(&result.tool, &it.tool)).count()
            };
            // A first result may still be in an SDK's buffer. More checks than that, and none comes.
            let made = tools.iter().filter(|tool| **tool == result.tool).count();
            count(EventKind::ToolResult) == 0 && !(1..=made).contains(&count(EventKind::ToolCall))
        });
    }
}

/// MCP clients show the model a tool under its server's name, as in `mcp__files__read`.
fn is_same_tool(shown: &str, reported: &str) -> bool {
    shown.strip_suffix(reported).is_some_and(|server| server.is_empty() || server.ends_with("__"))
}

#[cfg(test)]
mod tests {
    use EventKind::{ModelCall, ModelResponse, ToolCall, ToolResult};

    use super::*;

    fn theirs(kind: EventKind) -> Event {
        Event { id: "sdk-1".into(), kind: kind.into(), tool: "read".into(), ..Event::default() }
    }

    #[test]
    fn one_check_by_an_sdk_covers_one_answer() {
        let ours = Event { id: own_id(&[]), ..theirs(ModelCall) };
        let covers = |newest_first: &[Event]| Others::of(newest_first.to_vec()).report_the_answer();
        assert!(covers(&[theirs(ModelCall)]));
        assert!(covers(&[ours.clone(), theirs(ModelCall), theirs(ModelCall)]));
        assert!(!covers(&[ours, theirs(ModelCall)]));
        assert!(!covers(&[theirs(ModelResponse), theirs(ModelCall)]));
    }

    #[test]
    fn results_are_recorded_for_a_caller_that_only_checks() {
        let is_kept = |newest_first: &[Event]| {
            let mut results = vec![Event { tool: "mcp__files__read".into(), ..Event::default() }];
            Others::of(newest_first.to_vec()).leave_out(&mut results);
            !results.is_empty()
        };
        assert!(is_kept(&[]));
        assert!(!is_kept(&[theirs(ToolCall)]));
        assert!(!is_kept(&[theirs(ToolCall), theirs(ToolResult), theirs(ToolCall)]));
        assert!(is_kept(&[theirs(ToolCall), theirs(ToolCall)]));
    }
}
