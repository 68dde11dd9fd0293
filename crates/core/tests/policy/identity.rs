use fleetward_proto::Event;
use serde_json::json;

use crate::support::{Run, error, model, tool};

fn by(agent: &str, name: &str) -> Event {
    Event { agent: agent.into(), ..tool(name) }
}

#[test]
fn once_agents_are_listed_others_are_denied() {
    let mut run = Run::under("agents: { billing: , 'support-*': {} }");
    for agent in ["billing", "support-eu"] {
        assert_eq!(run.ask(&by(agent, "anything"), json!({})), "allow risk");
    }
    for agent in ["stranger", "Billing", "billing ", "billing2"] {
        assert_eq!(run.ask(&by(agent, "anything"), json!({})), "deny identity");
        assert_eq!(
            run.ask(&Event { agent: agent.into(), ..model("m") }, json!({})),
            "deny identity"
        );
    }
}

#[test]
fn an_agent_calls_only_the_tools_and_models_that_it_lists() {
    let mut run =
        Run::under("agents: { billing: { tools: [refund, 'crm.*'], models: ['gpt-*'] } }");
    assert_eq!(run.tool("crm.find", json!({})), "allow risk");
    assert_eq!(run.ask(&model("gpt-5"), json!({})), "allow risk");
    for name in ["search", "Refund", "CRM.find", "refund2"] {
        assert_eq!(run.tool(name, json!({})), "deny identity", "{name}");
    }
    assert_eq!(run.ask(&model("other"), json!({})), "deny identity");
}

#[test]
fn a_list_that_is_left_empty_grants_nothing() {
    for tools in ["[]", ""] {
        let mut run = Run::under(&format!("agents:\n  billing:\n    tools: {tools}"));
        assert_eq!(run.tool("search", json!({})), "deny identity");
        assert_eq!(run.ask(&model("m"), json!({})), "allow risk");
    }
}

#[test]
fn another_spelling_does_not_fall_through_to_a_wider_entry() {
    let mut run = Run::under("agents: { '*': {}, billing: { tools: [refund] } }");
    assert_eq!(run.ask(&by("support", "search"), json!({})), "allow risk");
    assert_eq!(run.ask(&by("billing", "search"), json!({})), "deny identity");
    assert_eq!(run.ask(&by("BILLING", "search"), json!({})), "deny identity");
}

#[test]
fn a_misspelt_policy_is_refused_and_never_taken_for_a_lenient_one() {
    for (policy, expected) in [
        ("agent: { billing: {} }", "did you mean `agents`?"),
        ("agents: { billing: { tool: [refund] } }", "did you mean `tools`?"),
        ("agents: [billing]", "`key: value` pairs"),
        ("rules: [{ name: a, when: true, then: DENIED }]", "did you mean `deny`?"),
        ("safeguards: { production_changes: BLOCK }", "`allow`, `hold`, `deny`"),
        ("safeguards: { repeat_limit: 0 }", "from 1 to 32, or `never`"),
        ("trust: { allow_up_to: 6 }", "from 0 to 5"),
        ("risk: { thresholds: { active: { hold: 101 } } }", "from 0 to 100"),
        ("risk: { knowledge: { program: [] } }", "did you mean `programs`?"),
        ("holds: { deadline: 0s }", "more than nothing"),
        ("tools: { t: { input: { type: text } } }", "JSON Schema"),
        ("tools: { t: { input: { $ref: 'https://schemas.example/t.json' } } }", "JSON Schema"),
    ] {
        let error = error(policy);
        assert!(error.starts_with("f.yaml:2:") && error.contains(expected), "{policy}: {error}");
    }
}
