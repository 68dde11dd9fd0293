use fleetward_core::admit::admit;
use fleetward_proto::{BlastRadius, Contract, Event, EventKind, Json, Sensitivity, Timestamp};
use serde_json::json;

use crate::support::{Run, tool};

const REFUND: &str = "tools:
  refund:
    effect: pay
    input:
      type: object
      required: [amount]
      additionalProperties: false
      properties: { amount: { type: number, maximum: 500 } }
    output: { type: object, required: [id] }";

fn claiming(name: &str, contract: Contract) -> Event {
    Event { contract: Some(contract), read_only: true, ..tool(name) }
}

fn admitted(policy: &str, event: Event) -> Event {
    admit(event, &Run::under(policy).config, Timestamp::default()).unwrap().event.unwrap()
}

#[test]
fn arguments_must_fit_the_input_schema_however_the_tool_is_spelt() {
    let mut run = Run::under(REFUND);
    assert_eq!(run.tool("refund", json!({ "amount": 5 })), "allow risk");
    for name in ["refund", "Refund", "REFUND "] {
        assert_eq!(run.tool(name, json!({ "amount": 501 })), "deny contract");
    }
    let reason = run.judge(&tool("refund"), json!(null)).reason;
    assert!(reason.ends_with(r#""amount" is a required property"#), "{reason}");
}

#[test]
fn a_reason_is_one_short_line_with_no_secret() {
    let mut run = Run::under(REFUND);
    let reason = run.judge(&tool("refund"), json!({ "amount": "hunter2" })).reason;
    assert!(reason.contains("`/amount`") && !reason.contains("hunter2"), "{reason}");

    let key = format!("ghp_{}", "a1B2c3".repeat(6));
    let args = json!({ "amount": 1, format!("{key}\n{}", "é".repeat(9000)): 1 });
    let reason = run.judge(&tool("refund"), args).reason;
    assert!(reason.len() <= 400 && !reason.contains(&key) && !reason.contains('\n'), "{reason}");

    let reason = run.judge(&tool("bash"), json!({ "command": format!("rm -r /etc/{key}") })).reason;
    assert!(reason.contains("/etc/") && !reason.contains(&key), "{reason}");
}

#[test]
fn calls_pass_up_to_the_stated_trust_level_and_five_never_does() {
    let tools = "tools: { a: { trust_level: 3 }, b: { trust_level: 4 }, c: { trust_level: 5 } }";
    let verdicts = |trust: &str| {
        let mut run = Run::under(&format!("{tools}\n{trust}"));
        ["a", "b", "c", "undeclared"]
            .map(|name| run.judge(&tool(name), json!({})).verdict.to_string())
    };
    assert_eq!(verdicts(""), ["allow", "hold", "deny", "allow"]);
    assert_eq!(verdicts("trust: { allow_up_to: 0 }"), ["hold", "hold", "deny", "allow"]);
    assert_eq!(verdicts("trust: { allow_up_to: 5 }"), ["allow", "allow", "deny", "allow"]);
}

#[test]
fn every_contract_that_covers_a_tool_binds() {
    let mut run =
        Run::under("tools: { 'bank.*': { trust_level: 4 }, bank.look: { trust_level: 0 } }");
    assert_eq!(run.tool("bank.look", json!({})), "hold trust_level");
}

#[test]
fn a_caller_can_tighten_a_contract_but_not_loosen_it() {
    let mut run = Run::under(
        r#"tools: { risky: { trust_level: 4 }, mild: { trust_level: 1 } }
rules: [{ name: secret, when: contract.sensitivity == "secret", then: deny }]"#,
    );
    let level = |trust_level| Contract { trust_level, ..Contract::default() };
    assert_eq!(run.ask(&claiming("risky", level(1)), json!({})), "hold trust_level");
    assert_eq!(run.ask(&claiming("mild", level(4)), json!({})), "hold trust_level");
    assert_eq!(run.ask(&claiming("other", level(u32::MAX)), json!({})), "deny trust_level");
    assert_eq!(run.ask(&claiming("bash", level(0)), json!({ "command": "rm -fr /" })), "deny risk");
    let secret = Contract { sensitivity: Sensitivity::Secret.into(), ..level(0) };
    assert_eq!(run.ask(&claiming("mild", secret), json!({})), "deny secret");
}

#[test]
fn a_blast_radius_that_nobody_declared_is_not_small() {
    let mut run = Run::under(
        r#"tools: { note: { blast_radius: call }, post: { trust_level: 3, reversibility: irreversible } }
rules: [{ name: contained, when: contract.blast_radius != "call", then: deny }]"#,
    );
    let small = Contract { blast_radius: BlastRadius::Call.into(), ..Contract::default() };
    assert_eq!(run.tool("note", json!({})), "allow risk");
    assert_eq!(run.tool("post", json!({})), "deny contained");
    assert_eq!(run.ask(&claiming("post", small), json!({})), "deny contained");
    assert_eq!(run.ask(&claiming("undeclared", small), json!({})), "deny contained");
}

#[test]
fn a_contract_tells_the_assessment_what_a_name_does_not() {
    let mut run = Run::under(
        "tools: { a: { shell_args: [x] }, b: { sql_args: [x] }, c: { effect: pay }, bash: { effect: read } }",
    );
    assert_eq!(run.tool("a", json!({ "x": "rm -fr /" })), "deny risk");
    assert_eq!(run.tool("b", json!({ "x": "DROP SCHEMA a" })), "deny risk");
    assert_eq!(run.tool("c", json!({ "amount": 50_000 })), "hold risk");
    assert_eq!(run.shell("rm -fr /"), "deny risk");
}

#[test]
fn a_declared_change_cannot_pass_for_a_read_in_an_outage() {
    let is_read = |name| admitted(REFUND, Event { read_only: true, ..tool(name) }).read_only;
    assert_eq!((is_read("refund"), is_read("look_up")), (false, true));
}

#[test]
fn output_that_breaks_its_schema_is_not_a_call_that_did_nothing() {
    let result = |ok, text: &str| {
        let event = Event {
            kind: EventKind::ToolResult.into(),
            ok: Some(ok),
            result: Some(Json { text: text.into() }),
            output_violation: "the sender's word".into(),
            ..tool("refund")
        };
        let Event { ok, output_violation, .. } = admitted(REFUND, event);
        (ok.unwrap(), output_violation)
    };
    assert_eq!(result(true, "{}"), (true, r#""id" is a required property"#.to_owned()));
    assert_eq!(result(true, r#"{"id":1}"#), (true, String::new()));
    assert_eq!(result(false, r#""declined""#), (false, String::new()));
}
