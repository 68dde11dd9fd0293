//! One approval runs one call: that call, once, in time, and on someone else's word.

use futures::future::join_all;
use serde_json::{Value, json};

use crate::harness::*;

on_both_backends!(
    an_approval_runs_its_call_once,
    changed_arguments_are_not_covered,
    of_two_reviewers_only_the_first_counts,
    a_rejection_stands_however_often_it_is_asked,
    an_unanswered_hold_expires,
    changed_preconditions_void_an_approval,
    a_kill_beats_an_approval,
    the_reviewer_and_the_record_see_the_very_call,
    an_end_user_named_once_holds_for_the_run,
    severity_tightens_its_scope_and_an_agent_cannot_lower_it,
);

const REFUNDS_ARE_HELD: &str =
    r#"rules: [{ name: refunds, when: 'tool == "refund"', then: hold }]"#;

/// A plane, and an agent's token: an admin cannot approve what it asked for itself.
struct Desk {
    plane: Plane,
    agent: String,
}

impl Desk {
    async fn open(backend: Backend, more_policy: &str) -> Self {
        let plane =
            Plane::start(backend, &format!("policy: {{ {REFUNDS_ARE_HELD}, {more_policy} }}"))
                .await;
        let token = plane
            .call(
                "create_token",
                json!({ "name": "billing", "role": "agent", "agents": ["billing"] }),
            )
            .await;
        Self { agent: text(&token["secret"]), plane }
    }

    async fn as_agent(&self, call: &str, body: Value) -> Value {
        let (status, answer) = self.plane.call_as(&self.agent, call, body).await;
        assert_eq!(status, 200, "{answer}");
        answer
    }

    /// `allow`, or else the code.
    async fn ask(&self, call: &Value) -> String {
        let answer = self.as_agent("check", call.clone()).await;
        text(answer.get("code").unwrap_or(&answer["verdict"]))
    }

    /// The id of the hold, and the call as it comes back with it.
    async fn held(&self, call: &Value) -> (String, Value) {
        let answer = self.as_agent("check", call.clone()).await;
        assert_eq!(answer["verdict"], "hold", "{answer}");
        (text(&answer["hold"]), with(call, json!({ "hold": answer["hold"] })))
    }

    async fn answer(&self, hold: &str, state: &str) -> (u16, Value) {
        self.plane
            .call_as(
                ADMIN_TOKEN,
                "decide_hold",
                json!({ "id": hold, "state": state, "note": "as agreed" }),
            )
            .await
    }
}

fn refund(amount: u32) -> Value {
    with(
        &run("billing", "r1"),
        json!({ "tool": "refund", "args": { "order": 7, "amount": amount } }),
    )
}

async fn an_approval_runs_its_call_once(backend: Backend) {
    let mut desk = Desk::open(backend, "").await;
    let first = refund(80);
    let asked = join_all((0..8).map(|_| desk.held(&first))).await;
    let (hold, again) = asked[0].clone();
    assert!(asked.iter().all(|(id, _)| *id == hold), "asking again opens no second hold");
    assert_eq!(
        desk.plane
            .call_as(&desk.agent, "decide_hold", json!({ "id": hold, "state": "approved" }))
            .await
            .0,
        403
    );
    assert!(
        desk.plane.cli(&["approvals", "show", &hold]).await.contains(r#"{"amount":80,"order":7}"#)
    );

    let waiting = desk.as_agent("await_hold", json!({ "id": hold, "wait_ms": 30_000 }));
    let approve = ["approvals", "approve", &hold];
    assert_eq!(tokio::join!(waiting, desk.plane.cli(&approve)).0["state"], "approved");
    desk.plane.crash_and_restart().await;

    let mut answers = join_all((0..20).map(|_| desk.ask(&again))).await;
    answers.sort();
    assert_eq!(answers, [&["allow"][..], &["approval_used"; 19]].concat());
    assert_ne!(desk.held(&refund(80)).await.0, hold, "the next such call needs its own approval");

    desk.plane.settle().await;
    let life = format!(
        "SELECT verdict, decided_by, count(*) FROM decisions WHERE hold = '{hold}' GROUP BY 1, 2 ORDER BY 1"
    );
    assert_eq!(
        desk.plane.sql(&life).await,
        ["allow gateway 1", "approve admin 1", "deny gateway 19", "hold gateway 8"]
    );
}

async fn changed_arguments_are_not_covered(backend: Backend) {
    let desk = Desk::open(backend, "").await;
    let (hold, again) = desk.held(&refund(100)).await;
    desk.answer(&hold, "approved").await;

    assert_ne!(desk.held(&with(&refund(50), json!({ "hold": hold }))).await.0, hold);
    assert_ne!(desk.held(&with(&again, json!({ "run": "another" }))).await.0, hold);
    assert_eq!(desk.ask(&again).await, "allow");

    let own = text(&desk.plane.call("check", refund(1)).await["hold"]);
    assert_eq!(desk.answer(&own, "approved").await.0, 403, "nobody approves their own call");
}

async fn of_two_reviewers_only_the_first_counts(backend: Backend) {
    let desk = Desk::open(backend, "").await;
    let (hold, _) = desk.held(&refund(80)).await;
    let (one, other) = tokio::join!(desk.answer(&hold, "approved"), desk.answer(&hold, "approved"));
    let (won, lost) = if one.0 == 200 { (one, other) } else { (other, one) };

    assert_eq!((won.0, lost.0), (200, 409));
    assert!(text(&lost.1["reason"]).contains("already decided"));
    assert_eq!(
        desk.plane.sql("SELECT count(*) FROM decisions WHERE verdict = 'approve'").await,
        ["1"]
    );
}

async fn a_rejection_stands_however_often_it_is_asked(backend: Backend) {
    let mut desk = Desk::open(backend, "").await;
    let (hold, again) = desk.held(&refund(80)).await;
    desk.answer(&hold, "rejected").await;
    assert_eq!([desk.ask(&again).await, desk.ask(&refund(80)).await], ["rejected"; 2]);

    desk.plane.configure("");
    desk.plane.crash_and_restart().await;
    assert_eq!(
        [desk.ask(&refund(80)).await, desk.ask(&refund(8)).await],
        ["rejected", "allow"],
        "even under a milder policy"
    );
    assert_eq!(desk.plane.sql("SELECT state, decided_by FROM holds").await, ["rejected admin"]);
}

async fn an_unanswered_hold_expires(backend: Backend) {
    let desk = Desk::open(backend, "holds: { deadline: 1s }").await;
    let (hold, again) = desk.held(&refund(80)).await;
    assert_eq!(
        desk.as_agent("await_hold", json!({ "id": hold, "wait_ms": 30_000 })).await["state"],
        "expired"
    );

    assert_eq!(desk.answer(&hold, "approved").await.1["code"], "expired");
    assert_eq!(desk.ask(&again).await, "expired");
    let record =
        "SELECT verdict, decided_by FROM decisions WHERE hold IS NOT NULL ORDER BY verdict";
    desk.plane.sql_becomes(record, &["deny gateway", "expire deadline", "hold gateway"]).await;
    assert_eq!(desk.plane.sql("SELECT state, decided_by FROM holds").await, ["expired -"]);
}

async fn changed_preconditions_void_an_approval(backend: Backend) {
    let desk = Desk::open(backend, "").await;
    let balance =
        |call: &Value, balance: u32| with(call, json!({ "preconditions": { "balance": balance } }));
    let (hold, again) = desk.held(&balance(&refund(80), 500)).await;
    desk.answer(&hold, "approved").await;

    let answer = desk.as_agent("check", balance(&again, 20)).await;
    assert_eq!(answer["code"], "precondition_failed");
    assert!(
        text(&answer["reason"]).ends_with(r#"expected {"balance":500}, observed {"balance":20}"#),
        "{answer}"
    );
    assert_eq!(desk.ask(&again).await, "precondition_failed", "the approval is gone for good");
}

async fn a_kill_beats_an_approval(backend: Backend) {
    let desk = Desk::open(backend, "").await;
    let (hold, again) = desk.held(&refund(80)).await;
    desk.answer(&hold, "approved").await;
    desk.plane.restrict("kill", json!({ "run": "r1" })).await;
    assert_eq!(desk.ask(&again).await, "killed");
    desk.plane.call("resume", json!({ "scope": { "run": "r1" } })).await;
    assert_eq!(desk.ask(&again).await, "allow");
}

async fn severity_tightens_its_scope_and_an_agent_cannot_lower_it(backend: Backend) {
    let config =
        r#"policy: { rules: [{ name: wary, when: 'severity == "cooldown"', then: hold }] }"#;
    let mut plane = Plane::start(backend, config).await;
    let token = text(
        &plane
            .call("create_token", json!({ "name": "b", "role": "agent", "agents": ["billing"] }))
            .await["secret"],
    );
    let score = |agent: &str, score: f64| json!({ "scope": { "agent": agent }, "score": score, "reason": "error budget" });
    let mut runs = 0..;
    let mut is_wary = async |plane: &Plane, agent| {
        plane.may_act(&run(agent, &runs.next().unwrap().to_string())).await == "held"
    };

    assert_eq!(plane.call_as(&token, "raise_severity", score("support", 0.9)).await.0, 403);
    assert_eq!(
        plane.call_as(&token, "raise_severity", score("billing", 0.5)).await.1["severity"],
        "cooldown"
    );
    assert_eq!(plane.call_as(&token, "raise_severity", score("billing", 0.0)).await.0, 403);
    assert_eq!(plane.call_as(&token, "set_severity", score("billing", 0.0)).await.0, 403);
    plane.crash_and_restart().await;
    assert_eq!([is_wary(&plane, "billing").await, is_wary(&plane, "support").await], [true, false]);

    for (score, level) in
        [("0.3", "cooldown"), ("0.27", "observe"), ("0.3", "observe"), ("0", "active")]
    {
        let said =
            plane.cli(&["severity", score, "--agent", "billing", "--reason", "measured"]).await;
        assert!(said.contains(level), "{score}: {said}");
        assert_eq!(is_wary(&plane, "billing").await, level == "cooldown");
    }
    assert_eq!(plane.call("status", json!({})).await["orders"], json!([]));
}

async fn the_reviewer_and_the_record_see_the_very_call(backend: Backend) {
    let desk = Desk::open(backend, "").await;
    let padding = "x ".repeat(10_000);
    let long = json!({ "a": padding, "middle": "the part that matters", "z": padding });
    desk.held(&with(&refund(5), json!({ "id": "reused" }))).await;
    let (hold, _) = desk.held(&with(&refund(5), json!({ "id": "reused", "args": long }))).await;

    assert_eq!(desk.plane.call("get_hold", json!({ "id": hold })).await["call"]["args"], long);
    desk.plane.settle().await;
    let entries = desk.plane.call("timeline", json!({ "run": "r1" })).await["entries"].clone();
    assert_eq!(entries[0]["event"]["args"]["amount"], 5);
    assert_eq!(column(&entries[1]["decisions"], "hold"), [hold]);
}

async fn an_end_user_named_once_holds_for_the_run(backend: Backend) {
    let rule = r#"policy: { rules: [{ name: trial, when: 'end_user == "trial"', then: deny }] }"#;
    let plane = Plane::start(backend, rule).await;
    let who = run("billing", "r1");
    plane.emit(&[started(&with(&who, json!({ "end_user": "trial" })))]).await;
    assert_eq!([plane.may_act(&who).await, plane.may_act(&who).await], ["denied"; 2]);
}
