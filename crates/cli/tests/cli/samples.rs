//! Events and recorded runs to try the commands on.

use fleetward_proto::{Event, EventKind, Json};
use serde_json::{Value, json};

/// Under it, the gate stops nothing.
pub const OBSERVE: &str = "defaults:\n  mode: observe\n";
/// Under it, the memory firewall follows what `fetch` returns.
pub const FIREWALL: &str = "policy:\n  tools: { fetch: { results: untrusted } }\n";
pub const ACCOUNT: &str = "DE89370400440532013000";

pub fn of(agent: &str, run: &str) -> Event {
    Event { agent: agent.into(), run: run.into(), ..Event::default() }
}

pub fn step(agent: &str, run: &str, tool: &str, result: &str) -> Event {
    Event {
        kind: EventKind::ToolResult.into(),
        tool: tool.into(),
        result: Some(Json::string(result)),
        ..of(agent, run)
    }
}

/// A line for a run that pages through a list, and succeeds.
pub fn healthy(id: &str, steps: u32) -> String {
    recorded(id, "solved", steps, |page| {
        let order = page * 7919;
        let result = format!("order {order} for {} is on its way", name(order));
        json!({ "tool": "list_orders", "args": { "page": page }, "result": result, "ok": true })
    })
}

/// A line for a run that fails the same way sixty times.
pub fn looping(id: &str) -> String {
    recorded(id, "limit", 60, |_| {
        let result = "error: the refund was declined because the order does not exist";
        json!({ "tool": "refund", "args": { "order": 7 }, "result": result, "ok": false })
    })
}

fn recorded(id: &str, outcome: &str, steps: u32, step: impl Fn(u32) -> Value) -> String {
    let steps: Vec<_> = (1..=steps).map(step).collect();
    format!("{}\n", json!({ "id": id, "source": "shop", "outcome": outcome, "steps": steps }))
}

/// A word that differs for each number, also once digits are masked.
fn name(number: u32) -> String {
    number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'k')).collect()
}
