use fleetward_proto::{Event, EventKind};
use serde_json::{Value, json};

use crate::support::{Run, model, tool};

const MACHINE: &str = "tools: { ship: { state: shipped } }
safeguards:
  state_machines:
    - agents: [billing]
      initial: new
      transitions: { new: [paid, cancelled], paid: [shipped, cancelled] }
      forbidden: [{ from: paid, to: 'cancel*' }]";

fn entering(state: &str) -> Event {
    Event { state: state.into(), ..tool("step") }
}

fn emit(run: &mut Run, state: &str) {
    let change = Event { kind: EventKind::StateChange.into(), state: state.into(), ..tool("") };
    assert!(run.config.policy.needs_memory(&change));
    run.config.policy.remember(&mut run.memory, &change, &Value::Null);
}

#[test]
fn no_memory_is_needed_unless_a_safeguard_uses_it() {
    let needs = |policy, event: &Event| Run::under(policy).config.policy.needs_memory(event);
    assert!(!needs("safeguards: { production_changes: hold }", &entering("paid")));
    assert!(needs("safeguards: { repeat_limit: 2 }", &tool("t")));
    assert!(!needs("safeguards: { repeat_limit: 2 }", &model("m")));
    assert!(needs(MACHINE, &tool("t")));
    assert!(!needs(MACHINE, &Event { agent: "support".into(), ..entering("paid") }));
}

#[test]
fn two_calls_that_take_turns_reach_the_repeat_limit() {
    let mut run = Run::under("safeguards: { repeat_limit: 2 }");
    let verdicts = ["a", "b", "a", "b", "A", "b"].map(|name| run.tool(name, json!({})));
    assert_eq!(verdicts[..4], ["allow risk"; 4]);
    assert_eq!(verdicts[4..], ["deny repeat_limit"; 2]);
}

#[test]
fn other_arguments_are_no_repeat_and_the_memory_stays_small() {
    let mut run = Run::under("safeguards: { repeat_limit: 1 }");
    for page in (0..1000).chain([0]) {
        assert_eq!(run.tool("read", json!({ "page": page })), "allow risk");
    }
    let stored = serde_json::to_string(&run.memory).unwrap();
    assert!(stored.len() < 1000, "{stored}");
    run.memory = serde_json::from_str(&stored).unwrap();
    assert_eq!(run.tool("read", json!({ "page": 0 })), "deny repeat_limit");
}

#[test]
fn a_production_change_cannot_approve_itself() {
    let mut run = Run::under("safeguards: { production_changes: hold }");
    for name in ["deploy", "Deploy", "restart_service", "change_config"] {
        for approved in [json!("false"), json!(true)] {
            let args = json!({ "mutation_approved": approved });
            assert_eq!(run.tool(name, args), "hold production_change", "{name}");
        }
    }
    assert_eq!(run.tool("drop_database", json!({})), "deny risk");
    assert_eq!(run.tool("deploy", json!({ "env": "staging" })), "allow risk");
}

#[test]
fn an_approved_change_approves_no_later_one() {
    let mut run = Run::under("safeguards: { production_changes: hold, repeat_limit: 5 }");
    run.config.policy.remember(&mut run.memory, &tool("deploy"), &json!({}));
    assert_eq!(run.tool("deploy", json!({})), "hold production_change");
    assert_eq!(run.tool("restart_service", json!({})), "hold production_change");
}

#[test]
fn a_run_moves_only_as_its_machine_permits() {
    let mut run = Run::under(MACHINE);
    assert_eq!(run.tool("Ship", json!({})), "deny state_machine");
    assert_eq!(run.ask(&entering("unheard-of"), json!({})), "deny state_machine");
    assert_eq!(run.ask(&entering("Paid"), json!({})), "allow risk");
    assert_eq!(run.ask(&entering("paid"), json!({})), "allow risk");
    assert_eq!(run.ask(&entering("cancelled"), json!({})), "deny state_machine");
    assert_eq!(run.tool("ship", json!({})), "allow risk");
    assert_eq!(run.ask(&entering("paid"), json!({})), "deny state_machine");
}

#[test]
fn a_caller_cannot_name_another_state_than_its_tool_enters() {
    let call = Event { state: "new".into(), ..tool("ship") };
    assert_eq!(Run::under(MACHINE).ask(&call, json!({})), "deny state_machine");
}

#[test]
fn a_run_that_announces_a_forbidden_move_is_denied_until_it_goes_back() {
    let mut run = Run::under(MACHINE);
    emit(&mut run, "shipped");
    assert_eq!(run.tool("look_up", json!({})), "deny state_machine");
    emit(&mut run, "new");
    emit(&mut run, "paid");
    assert_eq!(run.tool("ship", json!({})), "allow risk");
}
