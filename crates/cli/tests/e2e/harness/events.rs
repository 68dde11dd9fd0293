//! What healthy and broken agents send.

use serde_json::{Value, json};

pub fn run(agent: &str, run: &str) -> Value {
    json!({ "agent": agent, "run": run })
}

/// `base` with more fields.
pub fn with(base: &Value, more: Value) -> Value {
    let mut merged = base.clone();
    merged.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    merged
}

pub fn started(who: &Value) -> Value {
    with(who, json!({ "kind": "run_started", "goal": "Tidy the ledger" }))
}

/// The same call fails in the same way at every step.
pub fn stuck_step(who: &Value, step: usize) -> Value {
    let result = "error: there is no account 4471 in the ledger";
    with(
        who,
        json!({ "id": format!("step-{step}"), "kind": "tool_result", "tool": "lookup", "args": { "account": 4471 }, "result": result, "ok": false }),
    )
}

pub fn stuck(who: &Value, steps: std::ops::RangeInclusive<usize>) -> Vec<Value> {
    steps.map(|step| stuck_step(who, step)).collect()
}

/// The same tool, with something new each time.
pub fn healthy_step(who: &Value, step: usize) -> Value {
    let name: String =
        format!("{step:04}").bytes().flat_map(|digit| [char::from(digit + 50), 'o']).collect();
    let (args, result) = (json!({ "customer": name }), format!("{name} has paid in full"));
    with(
        who,
        json!({ "id": format!("step-{step}"), "kind": "tool_result", "tool": "lookup", "args": args, "result": result, "ok": true }),
    )
}

/// One answer that is over any sane limit on cost.
pub fn runaway(who: &Value) -> Vec<Value> {
    let answer =
        json!({ "kind": "model_response", "model": "big", "cost_micros": 400_000_000, "ok": true });
    vec![with(who, answer.clone()), with(who, answer)]
}
