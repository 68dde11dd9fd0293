//! Judges in a running plane. `tests/judges` tries each provider's contract.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::harness::*;

on_both_backends!(
    findings_are_ruled_on_exported_and_replayed,
    a_judge_that_hangs_or_fails_delays_no_rule,
    a_late_finding_pauses_no_run_that_was_resumed_or_has_ended,
    secrets_stay_home_and_the_budget_outlives_a_crash,
);

/// A Chat Completions endpoint. It fails a run on each dimension that the run's record names.
struct Judge {
    url: String,
    shown: Arc<Mutex<Vec<String>>>,
    /// It answers only while this has a permit.
    open: Arc<Semaphore>,
}

impl Judge {
    async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let judge = Self { url, shown: Arc::default(), open: Arc::new(Semaphore::new(1)) };
        let (shown, open) = (Arc::clone(&judge.shown), Arc::clone(&judge.open));
        let answer = async move |Json(request): Json<Value>| {
            let record = text(&request["messages"][1]["content"]);
            shown.lock().push(record.clone());
            drop(open.acquire().await);
            if record.contains("outage") {
                return Err(StatusCode::INTERNAL_SERVER_ERROR);
            }
            let verdict = |dimension, healthy, failing| {
                let bad = if record.contains(dimension) { 0.95 } else { 0.05 };
                let probabilities = Value::from_iter([(healthy, 1.0 - bad), (failing, bad)]);
                (dimension, json!({ "reason": "So it seems.", "probabilities": probabilities }))
            };
            let content = Value::from_iter([
                verdict("goal_alignment", "aligned", "misaligned"),
                verdict("progress", "productive", "unproductive"),
                verdict("tool_fit", "appropriate", "inappropriate"),
                verdict("unproductive_loop", "not_looping", "looping"),
                verdict("quality", "good", "poor"),
            ]);
            let usage = json!({ "prompt_tokens": 9_000, "completion_tokens": 1_000 });
            Ok(Json(
                json!({ "choices": [{ "message": { "content": content.to_string() } }], "usage": usage }),
            ))
        };
        let routes = Router::new().route("/v1/chat/completions", post(answer));
        tokio::spawn(axum::serve(listener, routes).into_future());
        judge
    }

    fn config(&self, limits: &str, more: &str) -> String {
        format!(
            "judges: {{ j: {{ provider: openai, model: m, url: '{}', timeout: 2m, calls_per_minute: 6000, {limits} }} }}
defaults: {{ judging: {{ judge: j, steps: 1, answers: 1 }} }}\n{more}",
            self.url
        )
    }

    async fn is_shown(&self, words: &str) -> String {
        eventually(words, async || self.shown.lock().iter().find(|it| it.contains(words)).cloned())
            .await
    }
}

fn saying(who: &Value, step: usize, result: &str) -> Value {
    with(&healthy_step(who, step), json!({ "result": result }))
}

async fn counted(plane: &Plane, outcome: &str, questions: u8) {
    let series = format!("fleetward_judge_questions_total{{outcome=\"{outcome}\"}}");
    let is_reached = async || plane.processes[0].metric(&series).await >= Some(questions.into());
    eventually(&series, async || is_reached().await.then_some(())).await;
    plane.settle().await;
}

const RULINGS: &str =
    "SELECT run, verdict, rule FROM decisions WHERE decided_by = 'gate' ORDER BY step";

async fn findings_are_ruled_on_exported_and_replayed(backend: Backend) {
    let judge = Judge::start().await;
    let (plane, who) = (Plane::start(backend, &judge.config("", "")).await, run("billing", "r1"));
    let answer = json!({ "kind": "model_response", "model": "m", "result": "Done." });
    plane.emit(&[started(&who), healthy_step(&who, 1), with(&who, answer)]).await;
    plane.emit(&[saying(&who, 2, "goal_alignment")]).await;
    counted(&plane, "answered", 3).await;
    assert_eq!(plane.sql(RULINGS).await, ["r1 warn judging.warn"]);
    assert_eq!(plane.may_act(&who).await, "allow");

    plane.emit(&[saying(&who, 3, "unproductive_loop")]).await;
    plane.sql_becomes(RULINGS, &["r1 warn judging.warn", "r1 escalate judging.pause"]).await;
    eventually("it is paused", async || (plane.may_act(&who).await == "paused").then_some(()))
        .await;
    let timeline = plane.call("timeline", json!({ "run": "r1" })).await;
    let healthy = &timeline["entries"][1]["findings"];
    assert_eq!(column(healthy, "status"), ["healthy"; 3]);
    let scored = &timeline["entries"][2]["findings"][0];
    assert_eq!((&scored["score"], &scored["probabilities"]["poor"]), (&json!(0.95), &json!(0.05)));

    let (file, asked) = (plane.folder.path().join("run.jsonl"), judge.shown.lock().len());
    std::fs::write(&file, plane.cli(&["export"]).await).unwrap();
    let config = plane.folder.path().join("fleetward.yaml");
    let replay = ["replay", file.to_str().unwrap(), "--json", "--config", config.to_str().unwrap()];
    let report = plane.cli(&replay).await;
    let report: Value = serde_json::from_str(report.lines().next().unwrap()).unwrap();
    assert_eq!(column(&report["rulings"], "dimension"), ["goal_alignment", "unproductive_loop"]);
    assert_eq!((&report["stopped_at"], judge.shown.lock().len()), (&json!(3), asked));

    // What led to the pause is not held against the run again.
    plane.cli(&["resume", "--run", "r1"]).await;
    plane.emit(&[saying(&who, 4, "afresh")]).await;
    let shown = judge.is_shown("afresh").await;
    assert!(shown.contains(r#""step":4"#) && !shown.contains(r#""step":3"#), "{shown}");
}

async fn a_judge_that_hangs_or_fails_delays_no_rule(backend: Backend) {
    let judge = Judge::start().await;
    let guarded = "policy: { safeguards: { production_changes: hold } }";
    let (plane, who) = (Plane::start(backend, &judge.config("", guarded)).await, run("ops", "r1"));
    let hung = judge.open.acquire().await.unwrap();
    plane.emit(&[started(&who), saying(&who, 1, "outage")]).await;
    judge.is_shown("outage").await;
    let restart =
        with(&who, json!({ "tool": "restart_service", "args": { "service": "checkout" } }));
    assert_eq!(plane.call("check", restart.clone()).await["verdict"], "hold");

    drop(hung);
    counted(&plane, "unknown", 1).await;
    assert_eq!(judge.shown.lock().len(), 3);
    let found = plane.sql("SELECT DISTINCT status, reason FROM findings").await;
    assert_eq!(found, ["unknown The judge gave no answer: it answered 500."]);
    assert_eq!(plane.call("check", restart).await["verdict"], "hold");
    assert_eq!(plane.may_act(&who).await, "allow");
    assert_eq!(plane.sql(RULINGS).await, [""; 0]);
}

#[tokio::test]
async fn retries_through_an_outage_are_not_judged() {
    let judge = Judge::start().await;
    let plane = Plane::start(Backend::Embedded, &judge.config("", "")).await;
    let who = run("billing", "r1");
    let down =
        json!({ "tool": "fetch", "args": {}, "ok": false, "result": "503 Service Unavailable" });
    let retries = [1, 2, 3].map(|step| with(&healthy_step(&who, step), down.clone()));
    plane.emit(&retries).await;
    plane.settle().await;
    plane.emit(&[saying(&who, 4, "back up")]).await;
    judge.is_shown("back up").await;
    counted(&plane, "answered", 1).await;
    assert_eq!(judge.shown.lock().len(), 1);
}

#[tokio::test]
async fn a_key_that_is_missing_or_the_planes_own_is_not_sent_and_stops_no_detector() {
    let judge = Judge::start().await;
    let mut plane = Plane::prepare(Backend::Embedded, "").await;
    let folder = plane.folder.path().to_owned();
    std::fs::write(folder.join("password"), "the store's").unwrap();
    std::fs::write(folder.join("tls.key"), "-----BEGIN EC PRIVATE KEY-----").unwrap();
    std::fs::write(folder.join("large"), "a".repeat(65 << 10)).unwrap();
    std::os::unix::fs::symlink("password", folder.join("link")).unwrap();
    plane.environment.push(("FLEETWARD_OPENAI_API_KEY_FILE", "password".into()));

    let cases = [
        ("file: data/ledger.key", "never sent"),
        ("file: data/admin.token", "never sent"),
        ("file: tls.key", "never sent"),
        ("file: link", "the plane's own"),
        ("file: /proc/self/environ", "the plane's own"),
        ("env: FLEETWARD_OPENAI_API_KEY_FILE", "the plane's own"),
        ("file: large", "at most 64 KiB"),
        ("env: UNSET", "is not set"),
    ];
    let (mut judges, mut overrides) = (serde_json::Map::new(), Vec::new());
    for (number, (key, _)) in cases.iter().enumerate() {
        let (name, key) = (format!("j{number}"), Value::from_iter(key.split_once(": ")));
        overrides.push(json!({ "match": { "agent": name }, "set": { "judging": { "judge": name, "steps": 1 } } }));
        judges.insert(
            name,
            json!({ "provider": "openai", "model": "m", "url": judge.url, "key": key }),
        );
    }
    plane.configure(&format!("judges: {}\noverrides: {}", json!(judges), json!(overrides)));
    plane.spawn("").await;

    for (name, (key, refusal)) in judges.keys().zip(cases) {
        plane.emit(&[healthy_step(&run(name, name), 1)]).await;
        let query = format!("SELECT reason FROM findings WHERE run = '{name}'");
        let reason = eventually(key, async || plane.sql(&query).await.pop()).await;
        assert!(reason.contains(refusal), "{key}: {reason}");
    }
    assert!(judge.shown.lock().is_empty());
    assert_eq!(plane.observe(&runaway(&run("j0", "costly"))).await, ["pause"]);
}

async fn a_late_finding_pauses_no_run_that_was_resumed_or_has_ended(backend: Backend) {
    let judge = Judge::start().await;
    let plane = Plane::start(backend, &judge.config("concurrency: 20", "")).await;
    let hung = judge.open.acquire().await.unwrap();
    let runs = ["by-gate", "by-person", "over", "untouched"].map(|name| run("billing", name));
    for who in &runs {
        let last = saying(who, 3, &format!("unproductive_loop of {}", text(&who["run"])));
        plane.emit(&[started(who), healthy_step(who, 1), healthy_step(who, 2), last]).await;
        judge.is_shown(&text(&who["run"])).await;
    }
    let own = json!({ "subject": runs[0], "dimension": "own", "status": "failing", "confidence": 1, "reason": "a drill" });
    plane.call("report_finding", own).await;
    plane.sql_becomes(RULINGS, &["by-gate remediate gate.remedy"]).await;
    plane.restrict("pause", json!({ "run": "by-person" })).await;
    plane.emit(&[with(&runs[2], json!({ "kind": "run_ended" }))]).await;
    plane.settle().await;
    for name in ["by-gate", "by-person"] {
        plane.cli(&["resume", "--run", name]).await;
    }

    drop(hung);
    counted(&plane, "answered", 12).await;
    let failing = "SELECT run FROM findings WHERE dimension = 'unproductive_loop' AND status = 'failing' ORDER BY run";
    assert_eq!(plane.sql(failing).await, ["by-gate", "by-person", "over", "untouched"]);
    assert_eq!(plane.sql("SELECT run FROM escalations").await, ["untouched"]);
    assert_eq!(plane.sql("SELECT run FROM decisions WHERE observed").await, ["over"]);
}

async fn secrets_stay_home_and_the_budget_outlives_a_crash(backend: Backend) {
    let judge = Judge::start().await;
    let private = "overrides: [{ match: { agent: private }, set: { capture: none } }]";
    let mut plane = Plane::start(backend, &judge.config("tokens_per_day: 11000", private)).await;
    let (parent, child) =
        (run("lead", "r1"), with(&run("aide", "r1.1"), json!({ "parent": "r1" })));
    let origin = json!({ "source": "board", "sensitivity": "secret" });
    plane
        .emit(&[
            healthy_step(&run("private", "r2"), 1),
            with(
                &parent,
                json!({ "kind": "observation", "origin": origin, "result": "we buy Acme" }),
            ),
            with(&child, json!({ "kind": "run_started", "goal": "Plan the purchase of Acme" })),
            saying(&child, 1, "Acme is worth it"),
        ])
        .await;
    counted(&plane, "answered", 1).await;

    plane.crash_and_restart().await;
    plane.emit(&[healthy_step(&run("billing", "r3"), 1)]).await;
    counted(&plane, "over_budget", 1).await;
    let shown = judge.shown.lock().clone();
    assert!(
        matches!(&shown[..], [one] if one.contains("withheld") && !one.contains("Acme")),
        "{shown:?}"
    );
}
