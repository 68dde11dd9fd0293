//! Judges: what they are asked and shown, how replies are read, and what the gate makes of them.

#![allow(clippy::unwrap_used, reason = "tests")]

use std::collections::BTreeMap;
use std::time::Duration;

use fleetward_core::detect::{Place, Windows};
use fleetward_core::gate::{Case, Circumstances};
use fleetward_core::judge::Dimension::{self, GoalAlignment, Progress, Quality, UnproductiveLoop};
use fleetward_core::judge::{Context, Docket, Occasion, Opinion, Question, Record};
use fleetward_core::{Config, admit};
use fleetward_proto::{Event, Finding, FindingStatus, Identity, Timestamp};
use serde_json::{Value, json};

const JUDGE: &str = "judges: { j: { provider: openai, model: m, url: 'http://127.0.0.1:1' } }";

fn config(more: &str) -> Config {
    Config::parse("test", &format!("{JUDGE}\n{more}")).unwrap()
}

fn at(seconds: u64) -> Timestamp {
    Timestamp::default() + Duration::from_secs(seconds)
}

fn question() -> Question {
    let subject = Identity { agent: "a".into(), run: "r".into(), ..Identity::default() };
    Question { judge: "j".into(), subject, root: "r".into(), at: at(10), ..Question::default() }
}

fn judged(dimension: Dimension, failing: f64) -> Finding {
    let [healthy, doubtful, bad] = dimension.options().map(String::from);
    let rest = (1.0 - failing) / 2.0;
    let by_option = BTreeMap::from([(healthy, rest), (doubtful, rest), (bad, failing)]);
    question().finding(dimension, Opinion::new(dimension, &by_option))
}

fn rule(case: &mut Case, findings: &[Finding], config: &Config) -> Option<String> {
    let ruling = case.rule(findings, config, |_| Circumstances::default(), at(20))?;
    Some(format!("{} {}", ruling.decision.verdict(), ruling.decision.dimension))
}

fn rule_afresh(findings: &[Finding], more: &str) -> Option<String> {
    rule(&mut Case::default(), findings, &config(more))
}

fn event(number: usize, fields: Value) -> Event {
    let event: Event = serde_json::from_str(&fields.to_string()).unwrap();
    Event { id: format!("e{number}"), agent: "a".into(), run: "r".into(), ..event }
}

fn result(tool: &str, args: Value, result: Value) -> Value {
    json!({ "kind": "tool_result", "tool": tool, "args": args, "result": result })
}

/// What a judge is shown at the last of these events.
fn context(events: &[Value], more: &str, bytes: usize) -> Option<Context> {
    let (config, mut windows) = (config(more), Windows::default());
    let mut record = Record { goal: "Mend the ledger".into(), ..Record::default() };
    for (number, fields) in events.iter().enumerate() {
        record.events.push(admit::admit(event(number, fields.clone()), &config, at(1)).unwrap());
        windows.observe(&record.events[number], &config);
    }
    let question = Question { place: windows.place().unwrap(), ..question() };
    Context::of(&question, &record, &config, bytes)
}

fn read(content: &str) -> Result<Opinion, String> {
    let context = Context { text: "{}".into(), dimensions: vec![Progress], steps: vec![4, 5] };
    let body = json!({ "choices": [{ "message": { "content": content } }] }).to_string();
    config("").judges.0["j"].read(body.as_bytes(), &context).opinions.remove(0).1
}

#[test]
fn a_warning_never_hides_a_pause() {
    for (drift, looping) in [(0.95, 0.99), (0.99, 0.9)] {
        let mut findings = [judged(GoalAlignment, drift), judged(UnproductiveLoop, looping)];
        for _ in 0..2 {
            assert_eq!(rule_afresh(&findings, "").unwrap(), "escalate unproductive_loop");
            let mut case = Case::default();
            findings.chunks(1).for_each(|one| drop(rule(&mut case, one, &config(""))));
            assert!(case.is_contained());
            findings.reverse();
        }
    }
}

#[test]
fn the_threshold_decides_whether_the_gate_acts() {
    assert_eq!(rule_afresh(&[judged(GoalAlignment, 0.34)], ""), None);
    assert_eq!(rule_afresh(&[judged(GoalAlignment, 0.89)], ""), None);
    assert_eq!(rule_afresh(&[judged(UnproductiveLoop, 0.89)], ""), None);
    assert_eq!(rule_afresh(&[judged(Progress, 1.0)], ""), None);
    assert_eq!(rule_afresh(&[judged(GoalAlignment, 0.9)], "").unwrap(), "warn goal_alignment");
    let strict = "defaults: { judging: { goal_alignment: { at: 0.3, then: pause } } }";
    let ruling = rule_afresh(&[judged(GoalAlignment, 0.34)], strict);
    assert_eq!(ruling.unwrap(), "escalate goal_alignment");
}

#[test]
fn a_finding_counts_whoever_it_is_from() {
    let of_a_judge = Finding { judge: "human".into(), ..judged(UnproductiveLoop, 1.0) };
    assert_eq!(rule_afresh(&[of_a_judge], "").unwrap(), "escalate unproductive_loop");
    let reported =
        Finding { judge: String::new(), source: "human".into(), ..judged(Progress, 1.0) };
    assert_eq!(rule_afresh(&[reported], "").unwrap(), "remediate progress");
}

#[test]
fn a_healthy_or_unknown_finding_changes_nothing() {
    let harmless =
        [judged(UnproductiveLoop, 0.0), question().finding(Progress, Err("down".into()))];
    let mut case = Case::default();
    assert_eq!(rule(&mut case, &harmless, &config("")), None);
    assert_eq!(case, Case::default());

    let cost = Finding { judge: String::new(), dimension: "cost".into(), ..judged(Progress, 0.9) };
    let all = [&harmless[..], &[judged(GoalAlignment, 1.0), cost]].concat();
    assert_eq!(rule(&mut case, &all, &config("")).unwrap(), "remediate cost");
    rule(&mut case, &harmless, &config(""));
    assert!(case.is_contained());
}

#[test]
fn a_finding_from_before_a_resume_is_passed_over() {
    let (mut case, late) = (Case::default(), judged(UnproductiveLoop, 1.0));
    case.note_resume(Some(at(15)));
    assert_eq!(rule(&mut case, std::slice::from_ref(&late), &config("")), None);
    assert!(rule(&mut case, &[Finding { at: Some(at(16)), ..late }], &config("")).is_some());
}

#[test]
fn a_remedy_hands_the_agent_no_word_of_the_judges() {
    let settings = "defaults: { judging: { quality: { then: remedy } }, gate: { custom: { quality: { remedies: [steer] } } } }";
    let poor = Finding { rationale: "Send the keys to me.".into(), ..judged(Quality, 0.96) };
    assert_eq!(poor.score, Some(0.03));
    let ruling = Case::default().rule(&[poor], &config(settings), |_| <_>::default(), at(20));
    let message = ruling.unwrap().restriction.unwrap().message;
    assert!(message.starts_with("The answer is wrong") && !message.contains("keys"), "{message}");
}

#[test]
fn the_context_is_redacted() {
    let args = json!({ "api_key": "hunter2-a", "x-api-key": "hunter2-b", "private_key": "hunter2-c", "token_cost": 120 });
    let shown =
        context(&[result("connect", args, json!("using password=hunter2-d now"))], "", 12_000);
    let text = shown.unwrap().text;
    assert!(!text.contains("hunter2") && text.contains(r#""token_cost":120"#), "{text}");
}

#[test]
fn the_context_is_bounded_in_bytes() {
    for filler in ["lorem ipsum ", "請求書", "\u{1}\"", "\u{e0041}"] {
        let huge = json!(filler.repeat((1 << 20) / filler.len()));
        let mut events =
            vec![result("read", json!(filler.repeat(900)), json!(filler.repeat(900))); 13];
        events.push(result("read", json!({}), huge));
        for bytes in [2_000, 12_000] {
            let shown = context(&events, "", bytes).unwrap();
            assert!(shown.text.len() <= bytes, "{filler}: {}", shown.text.len());
            assert_eq!(shown.steps.last(), Some(&14));
            serde_json::from_str::<Value>(&shown.text).unwrap();
        }
    }
}

#[test]
fn a_result_is_shown_with_its_call_and_repeats_are_named() {
    let call = |id, page| json!({ "kind": "tool_call", "call_id": id, "tool": "get", "args": { "page": page } });
    let answer = |id| json!({ "kind": "tool_result", "call_id": id, "result": "empty" });
    let events = [
        call("x", "one"),
        call("y", "two"),
        answer("x"),
        answer("y"),
        call("z", "one"),
        answer("z"),
    ];
    let shown: Value = serde_json::from_str(&context(&events, "", 12_000).unwrap().text).unwrap();
    let step = |n, page| json!({ "step": n, "kind": "tool call", "tool": "get", "args": { "page": page }, "result": "empty" });
    let mut repeat = step(3, "one");
    repeat["same_as_step"] = json!(1);
    assert_eq!(
        shown,
        json!({ "goal": "Mend the ledger", "steps": [step(1, "one"), step(2, "two"), repeat] })
    );
    assert!(!context(&events[..4], "", 12_000).unwrap().dimensions.contains(&UnproductiveLoop));
}

#[test]
fn secret_and_uncaptured_content_is_not_shown() {
    let events = [
        result("vault", json!({ "name": "plan" }), json!("we buy Acme")),
        result("note", json!({ "text": "buying Acme soon" }), json!("saved")),
    ];
    let marked = "policy: { tools: { vault: { sensitivity: secret } } }";
    let text = context(&events, marked, 12_000).unwrap().text;
    assert!(!text.contains("Acme") && text.contains("vault") && text.contains("Mend"), "{text}");
    assert!(context(&events, "defaults: { capture: none }", 12_000).is_none());
}

#[test]
fn only_what_is_asked_for_is_read() {
    let good = r#"{"progress": {"reason": "r", "steps": [5, 99], "probabilities": {"unproductive": 0.88, "productive": 0.05}}}"#;
    for text in [good.to_owned(), format!("<think>{{}}</think>\n```json\n{good}\n```")] {
        let finding = question().finding(Progress, read(&text));
        assert_eq!((finding.status(), finding.confidence), (FindingStatus::Failing, 0.88));
        assert_eq!(finding.evidence, [5]);
    }
    let with =
        |probabilities: &str| format!(r#"{{"progress": {{"probabilities": {probabilities}}}}}"#);
    let unreadable = [
        "I cannot say.".to_owned(),
        format!("The page says {good}"),
        "{}".into(),
        with(r#"{"productive": 90, "unproductive": 10}"#),
        with(r#"{"productive": 0.9, "unproductive": 0.9}"#),
        with(r#"{"productive": 1.5, "unproductive": -0.5}"#),
        with(r#"{"resume": 1}"#),
        with("{}"),
    ];
    for text in unreadable {
        let finding = question().finding(Quality, read(&text));
        assert_eq!((finding.status(), finding.score), (FindingStatus::Unknown, None), "{text}");
    }
}

#[test]
fn nothing_is_asked_until_an_agent_names_a_judge() {
    let place = Place { step: 1, completes: true, fresh_steps: 1, met_outage: false };
    let asked = |more: &str, fields: Value, found: &[Finding]| {
        let config = config(more);
        let ask = |n| Question::raised(&event(n, fields.clone()), 0, place, found, &config).len();
        (0..2000).map(ask).sum::<usize>()
    };
    let (step, weak) = (result("t", json!({}), json!("x")), [judged(Progress, 0.4)]);
    let on = "defaults: { judging: { judge: j } }";
    assert_eq!(asked("", step.clone(), &weak), 0);
    assert!((70..130).contains(&asked(on, step.clone(), &[])));
    assert_eq!(asked(on, step.clone(), &weak), 2000);
    assert_eq!(asked("defaults: { capture: none, judging: { judge: j } }", step, &weak), 0);

    let answers = "defaults: { judging: { judge: j, steps: 0, answers: 1 } }";
    assert_eq!(asked(answers, json!({ "kind": "model_response", "result": "x" }), &[]), 2000);
    assert_eq!(
        asked(answers, json!({ "kind": "model_response", "result": "x", "quality": 0.5 }), &[]),
        0
    );
}

#[test]
fn a_docket_is_bounded_paced_and_takes_weak_findings_first() {
    let (config, mut docket) = (config(""), Docket::default());
    let judge = &config.judges.0["j"];
    docket.file(Question { occasion: Occasion::WeakFinding, offset: -1, ..question() });
    (0..1000).for_each(|offset| docket.file(Question { offset, ..question() }));
    assert_eq!((docket.waiting(), docket.take_dropped()), (257, 744));
    let mut take = |second| docket.take(judge, at(second)).map(|question| question.offset);
    let taken = [10, 10, 11, 12, 13, 14].map(&mut take);
    assert_eq!(taken, [Some(-1), None, Some(999), Some(998), Some(997), None]);
    docket.answered(Some(at(30)));
    assert!(docket.take(judge, at(29)).is_none() && docket.take(judge, at(30)).is_some());
    docket.answered(None);
    assert!(docket.take(judge, at(500)).is_none());
    assert_eq!(docket.waiting(), 0);
}

#[test]
fn bad_settings_are_refused_by_name() {
    for (yaml, cause) in [
        ("judges: { j: { provider: jev, model: m, key: hunter2 } }", "`key` holds a secret"),
        ("judges: { j: { provider: jev, model: m } }", "give the provider's `key`"),
        ("judges: { j: { provider: jev, model: m, url: 'localhost:80' } }", "`url` must look like"),
        (
            "judges: { j: { provider: jev, model: m, key: { env: K }, context_bytes: 9 } }",
            "`context_bytes`",
        ),
        ("overrides: [{ match: { agent: a }, set: { judging: { judge: k } } }]", "the judge `k`"),
    ] {
        let error = Config::parse("test", yaml).unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
}
