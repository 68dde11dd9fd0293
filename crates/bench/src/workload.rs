//! What healthy agents send: the same on every run of the benchmark, and never a repeat.

use std::fmt;

use fastrand::Rng;
use fleetward::proto::{Event, EventKind, Json, Lineage};
use serde_json::{Value, json};

/// The agent whose runs are all healthy.
pub const AGENT: &str = "bench";
pub const TOOL: &str = "search";

#[derive(Clone, Copy)]
pub enum Size {
    Small,
    Large,
}

impl Size {
    fn result_bytes(self) -> usize {
        match self {
            Self::Small => 60,
            Self::Large => 2048,
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Small => "small events",
            Self::Large => "2 KB results",
        })
    }
}

/// Tool results without end, from runs that take turns. Ids are shaped like the SDK's.
pub fn results(size: Size, runs: usize) -> impl Iterator<Item = Event> {
    let mut random = Rng::with_seed(0);
    let runs: Vec<_> = (0..runs).map(|_| uuid::Uuid::now_v7().to_string()).collect();
    let client = random.u64(..);
    (0..).map(move |number: usize| Event {
        id: format!("{client:016x}-{number:x}"),
        kind: EventKind::ToolResult.into(),
        tool: TOOL.into(),
        args: Some(args(&mut random).into()),
        result: Some(Json::string(&words(&mut random, size.result_bytes()))),
        ok: Some(true),
        duration_ms: 40,
        ..message(&runs[number % runs.len()])
    })
}

/// The least that an event of a root run says.
pub fn message(run: &str) -> Event {
    Event {
        kind: EventKind::Message.into(),
        agent: AGENT.into(),
        run: run.into(),
        lineage: Some(Lineage::default()),
        ..Event::default()
    }
}

pub fn args(random: &mut Rng) -> Value {
    json!({ "query": words(random, 30), "limit": 10 })
}

/// With a text of 500 characters, as the peers are asked.
pub fn long_args(random: &mut Rng) -> Value {
    json!({ "query": words(random, 500), "region": "east", "limit": 10 })
}

pub fn small_result(random: &mut Rng) -> String {
    words(random, Size::Small.result_bytes())
}

/// Made-up words, since detectors overlook a change in numbers alone.
pub fn words(random: &mut Rng, bytes: usize) -> String {
    (0..bytes).map(|_| if random.u8(..6) == 0 { ' ' } else { random.lowercase() }).collect()
}
