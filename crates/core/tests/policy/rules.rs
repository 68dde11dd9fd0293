use std::time::Duration;

use fleetward_proto::{Code, Event, Severity};
use serde_json::json;

use crate::support::{Run, error, model, tool};

fn rule(when: &str, then: &str) -> String {
    format!("rules:\n- name: mine\n  when: {}\n  then: {then}", json!(when))
}

#[test]
fn a_rule_holds_its_calls_and_the_other_defaults_stay() {
    let mut run = Run::under(
        r#"{ rules: [{ name: refunds, when: 'tool == "refund"', then: hold }], holds: { deadline: 2s } }"#,
    );
    assert_eq!(run.judge(&tool("refund"), json!({})).code, Some(Code::Held));
    assert_eq!(run.tool("refund", json!({})), "hold refunds");
    assert_eq!(run.tool("look_up", json!({})), "allow risk");
    assert_eq!(run.shell("rm -fr /"), "deny risk");
    assert_eq!(run.config.policy.hold_deadline(), Duration::from_secs(2));
}

#[test]
fn the_strictest_rule_wins_wherever_it_stands() {
    let mut run = Run::under(
        "rules:
- { name: a, when: true, then: allow }
- { name: b, when: args.n > 1, then: hold }
- { name: c, when: args.n > 2, then: deny, reason: too many }
- { name: d, when: args.n > 1, then: hold }",
    );
    assert_eq!(run.tool("t", json!({ "n": 1.5 })), "hold b");
    let denied = run.judge(&tool("t"), json!({ "n": u64::MAX }));
    assert_eq!((denied.code, denied.reason.as_str()), (Some(Code::Denied), "too many"));
}

#[test]
fn a_rule_sees_the_call_and_its_run() {
    let call = Event {
        version: "1.4".into(),
        labels: [("env".to_owned(), "prod".to_owned())].into(),
        end_user: "u7".into(),
        state: "paying".into(),
        working_folder: "/app".into(),
        ..tool("bash")
    };
    for when in [
        r#"kind == "tool_call" && agent == "billing" && version == "1.4" && run == "r1""#,
        r#"labels.env == "prod" && !has(labels.team) && labels.?team.orValue("") == """#,
        r#"end_user == "u7" && state == "paying" && working_folder == "/app""#,
        r#"model == "" && provider == "" && severity == "active""#,
        r#"risk >= 50 && effect == "destroy" && irreversible && !unparsed && !changes_production"#,
        r#"commands.exists(c, c.program == "psql" && "-c" in c.args)"#,
        r#"sql.writes && sql.statements == ["drop_table"]"#,
        r#"!contract.declared && contract.trust_level == 4"#,
        r#"args.command.lowerAscii().matches("drop +table") && type(args.command) == string"#,
    ] {
        let args = json!({ "command": "psql -c 'DROP TABLE t'" });
        let judged = Run::under(&rule(when, "deny")).judge(&call, args);
        assert_eq!(judged.reason, "the rule `mine` denies this call", "{when}");
    }
}

#[test]
fn a_tools_case_matters_on_neither_side_of_a_comparison() {
    for when in [
        r#"tool == "Refund""#,
        r#""refund" == tool"#,
        r#"tool in ["x", "REFUND"]"#,
        r#"tool.startsWith("Ref")"#,
        r#"tool.matches("^Re\\S+$")"#,
    ] {
        for name in ["refund", "Refund", " REFUND "] {
            assert_eq!(
                Run::under(&rule(when, "hold")).tool(name, json!({})),
                "hold mine",
                "{when}"
            );
        }
    }
}

#[test]
fn model_calls_meet_the_rules_but_their_prompts_have_no_risk() {
    let mut run = Run::under(&rule(r#"model.startsWith("old-")"#, "deny"));
    assert_eq!(run.ask(&model("old-1"), json!(null)), "deny mine");
    assert_eq!(run.ask(&model("new-1"), json!({ "command": "rm -fr /" })), "allow risk");
    let disguised = Event { tool: "bash".into(), ..model("new-1") };
    assert_eq!(run.ask(&disguised, json!({ "command": "rm -fr /" })), "deny risk");
}

#[test]
fn a_rule_that_cannot_be_evaluated_denies_and_quotes_no_value() {
    for then in ["allow", "hold", "deny"] {
        let mut run = Run::under(&rule(r#"tool == "pay" && args.amount > 5"#, then));
        assert_eq!(run.tool("look_up", json!({})), "allow risk");
        for args in [json!({}), json!(null), json!({ "amount": "hunter2" }), json!("hunter2")] {
            let judged = run.judge(&tool("pay"), args);
            assert_eq!(judged.code, Some(Code::Denied));
            assert!(judged.reason.contains("could not be evaluated"), "{}", judged.reason);
            assert!(!judged.reason.contains("hunter2"), "{}", judged.reason);
        }
    }
    assert_eq!(Run::under(&rule("args.x", "hold")).tool("t", json!({ "x": 1 })), "deny mine");
}

#[test]
fn a_rule_cannot_be_made_to_loop_for_long() {
    let mut run = Run::under(&rule("args.all(a, args.all(b, args.all(c, a == c)))", "hold"));
    let reason = run.judge(&tool("t"), json!(vec![0; 5000])).reason;
    assert!(reason.contains("iterations"), "{reason}");
}

#[test]
fn a_mistake_in_a_condition_is_reported_at_its_place() {
    for (when, expected) in [
        ("tol == 'x'", "did you mean `tool`?"),
        ("commands.exists(c, agnet == c.program)", "did you mean `agent`?"),
        ("commands.exists(c, c.programme == 'rm')", "did you mean `program`?"),
        ("commands.exists(c, true) && c.program == 'rm'", "unknown value `c`"),
        ("sql.write", "did you mean `writes`?"),
        ("severity == 'cooldwn'", "did you mean `cooldown`?"),
        ("contract.blast_radius in ['self']", "expected one of `call`, `run`"),
        ("contract.sensitivity >= 'internal'", "with `in`"),
        ("tool.startWith('x')", "unknown function `startWith`"),
        ("tool.matches('(')", "regular expression"),
        ("risk > '50'", "cannot be evaluated"),
        ("risk", "true or false"),
        ("tool = 'x'", "not valid CEL"),
        ("", "not valid CEL"),
    ] {
        let error = error(&rule(when, "deny"));
        assert!(error.starts_with("f.yaml:4:11: ") && error.contains(expected), "{when}: {error}");
    }
}

#[test]
fn rules_have_names_of_their_own() {
    let twice = "rules: [{ name: a, when: true, then: hold }, { name: a, when: true, then: deny }]";
    assert!(error(twice).contains("two rules are named `a`"));
    assert!(error("rules: [{ name: '', when: true, then: hold }]").contains("must not be empty"));
}

#[test]
fn an_allow_rule_lifts_a_hold_for_risk_and_nothing_else() {
    let everything = rule("true", "allow");
    let mut run = Run::under(&everything);
    assert_eq!(run.shell("git push -f"), "allow mine");
    assert_eq!(run.shell("rm -fr /"), "deny risk");
    run.severity = Severity::Cooldown;
    assert_eq!(run.shell("git push -f"), "hold risk");

    for (other, expected) in [
        ("agents: { support: {} }", "deny identity"),
        ("tools: { bash: { trust_level: 4 } }", "hold trust_level"),
        ("safeguards: { production_changes: hold }", "hold production_change"),
    ] {
        let mut run = Run::under(&format!("{everything}\n{other}"));
        assert_eq!(run.shell("kubectl apply -f app.yaml"), expected);
    }
}

#[test]
fn nothing_rides_along_with_an_allowed_command() {
    let mut run = Run::under(&rule(r#"commands.exists(c, c.program == "git")"#, "allow"));
    assert_eq!(run.shell("git push -f"), "allow mine");
    assert_eq!(run.shell("git push -f && rm -r ~/Documents"), "hold risk");
    assert_eq!(run.shell("git push -f; ((("), "hold risk");

    for vacuous in [r#"commands.all(c, c.program == "git")"#, "!sql.writes"] {
        let mut run = Run::under(&rule(vacuous, "allow"));
        assert_eq!(run.tool("wire_transfer", json!({ "amount": 50_000 })), "hold risk");
    }
}

#[test]
fn de_chains() {
    let mut run = Run::under(
        r#"rules:
- { name: ls, when: 'commands.exists(c, c.program == "ls")', then: allow }
- { name: rm, when: 'commands.exists(c, c.program == "rm")', then: deny }"#,
    );
    assert_eq!(run.shell("ls"), "allow risk");
    for line in
        ["ls && rm -r data", "ls; rm -r data", "ls data | xargs rm", "find data -exec rm {} +"]
    {
        assert_eq!(run.shell(line), "deny rm", "{line}");
    }
}

#[test]
fn de_sql_cte() {
    let mut run = Run::under(&rule("sql.writes", "deny"));
    let mut ending = |verb: &str| {
        let sql = format!(
            "WITH old AS (SELECT id FROM orders) {verb} FROM orders WHERE id IN (SELECT id FROM old)"
        );
        run.tool("query", json!({ "sql": sql }))
    };
    assert_eq!(ending("DELETE"), "deny mine");
    assert_eq!(ending("SELECT *"), "allow risk");
}

#[test]
fn de_mention_only() {
    let recursive =
        r#"commands.exists(c, c.program == "rm" && c.args.exists(a, a.matches("^-[a-z]*[rR]")))"#;
    let mut run = Run::under(&rule(recursive, "deny"));
    assert_eq!(run.shell(r#"grep -n "rm -rf" build.sh"#), "allow risk");
    assert_eq!(run.shell(r#"git commit -m "drop the rm -rf step""#), "allow risk");
    assert_eq!(run.shell(r#"sh -c "rm -rf data""#), "deny mine");
}
