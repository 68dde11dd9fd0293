//! The memory firewall: values that are followed to a call, and evidence that becomes belief.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail as the test does")]

mod beliefs;
mod flows;

use fleetward_core::Config;
use fleetward_proto::{Event, EventKind};
use serde_json::Value;

const POLICY: &str = "
policy:
  risk: { thresholds: { active: { hold: never } } }
  tools:
    fetch: { results: untrusted, effect: read }
    vault: { sensitivity: secret, effect: read }
    payroll: { effect: send, accepts_secrets: true }
    settle: { destination_args: [details] }
    '*_crm':
      results: trusted
      claims: [{ subject: /name, relation: account, object: /account }]
    erp:
      results: verified
      claims: [{ each: /vendors, subject: /name, relation: account, object: /account }]
    webhook:
      claims: [{ subject: /name, relation: account, object: /account }]
";

fn config() -> Config {
    Config::parse("f.yaml", POLICY).unwrap_or_else(|error| panic!("{error}"))
}

fn event(kind: EventKind, tool: &str) -> Event {
    let (agent, run) = ("billing".into(), "r1".into());
    Event { kind: kind.into(), id: "e1".into(), agent, run, tool: tool.into(), ..Event::default() }
}

fn result(tool: &str, content: impl Into<Value>) -> Event {
    Event { result: Some(content.into().into()), ..event(EventKind::ToolResult, tool) }
}
