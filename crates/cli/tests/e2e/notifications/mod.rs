//! People hear of what is open once, in order, whatever fails, and of its end.

mod alertmanager;
mod receivers;

use std::time::Duration;

use serde_json::{Value, json};

use self::receivers::Answer::{Fail, Hang, RetryAfter, Take};
use self::receivers::{Answer, ROUTING_KEY, Receivers, SIGNING_KEY, SLACK_PATH};
use crate::harness::*;

on_both_backends!(
    an_escalation_reaches_each_receiver_once_and_is_resolved,
    a_trigger_survives_a_crash_and_its_resolve_waits_for_it,
    each_kind_of_concern_opens_and_closes,
    a_silence_ends_by_itself_or_by_hand,
    erased_words_are_sent_to_nobody,
);

const QUICK: &str = "group_wait: 0s, group_interval: 0s, backoff: 50ms";
const TO_HOOK: &str = "routes: [{ to: [hook] }]";

async fn prepare(
    backend: Backend,
    script: &[Answer],
    settings: &str,
    more: &str,
) -> (Plane, Receivers) {
    let receivers = Receivers::start(script).await;
    let url = &receivers.url;
    let config = format!(
        "notifications: {{ console_url: 'https://fw.test', {settings}, receivers: {{
            hook: {{ webhook: {{ url: '{url}/hook', signing_key: {{ file: signing.key }} }} }},
            chat: {{ slack: {{ url: {{ env: SLACK_URL }} }} }},
            pager: {{ pagerduty: {{ routing_key: {{ env: ROUTING_KEY }}, url: '{url}/v2/enqueue' }} }},
            watchdog: {{ ping: {{ url: '{url}/ping' }} }} }} }}\n{more}"
    );
    let mut plane = Plane::prepare(backend, &config).await;
    let as_saved_on_windows = format!("\u{feff}{SIGNING_KEY}\r\n");
    std::fs::write(plane.folder.path().join("signing.key"), as_saved_on_windows).unwrap();
    plane
        .environment
        .extend([("SLACK_URL", format!("{url}{SLACK_PATH}")), ("ROUTING_KEY", ROUTING_KEY.into())]);
    (plane, receivers)
}

/// On the cluster there are three gates.
async fn start(
    backend: Backend,
    script: &[Answer],
    settings: &str,
    more: &str,
) -> (Plane, Receivers) {
    let (mut plane, receivers) =
        prepare(backend, script, &format!("{QUICK}, {settings}"), more).await;
    plane.spawn("").await;
    if backend == Backend::Cluster {
        plane.spawn("gate").await;
        plane.spawn("gate").await;
    }
    (plane, receivers)
}

async fn escalate(plane: &Plane, who: &Value) {
    assert_eq!(plane.observe(&stuck(who, 1..=20)).await[0], "pause");
}

async fn resume(plane: &Plane, run: &str) {
    plane.call("resume", json!({ "scope": { "run": run } })).await;
}

fn outlines(webhooks: &[Value]) -> Vec<String> {
    webhooks
        .iter()
        .map(|it| format!("{} {}", text(&it["data"]["state"]), text(&it["data"]["title"])))
        .collect()
}

async fn an_escalation_reaches_each_receiver_once_and_is_resolved(backend: Backend) {
    let routes = "routes: [{ match: { labels: { team: payments } }, to: [hook, chat, pager] }]";
    let (plane, receivers) = start(backend, &[Take], routes, "").await;
    escalate(&plane, &run("unrouted", "r0")).await;
    escalate(
        &plane,
        &with(&run("<!channel>\x1b[2J", "r1"), json!({ "labels": { "team": "payments" } })),
    )
    .await;
    let id = plane.sql("SELECT id FROM escalations WHERE run = 'r1'").await.remove(0);
    let link = format!("https://fw.test/escalations/{id}");
    assert_eq!(receivers.taken("/hook", 1).await[0]["data"]["link"], link);

    plane.call("resolve_escalation", json!({ "id": id, "resolution": "real" })).await;
    let stored = "SELECT status, count(*), count(body) FROM notification_records GROUP BY status";
    plane.sql_becomes(stored, &["done 6 0"]).await;
    assert_eq!(receivers.heard().len(), 6);
    let events = Value::from(receivers.taken("/v2/enqueue", 2).await);
    assert_eq!(column(&events, "event_action"), ["trigger", "resolve"]);
    assert_eq!(events[0]["dedup_key"], events[1]["dedup_key"]);
    assert_eq!(events[0]["links"][0]["href"], link);
    let chat = receivers.taken(SLACK_PATH, 2).await;
    assert!(chat[0].to_string().contains(&format!("<{link}|")));
    assert_eq!(chat[1]["text"], r"[resolved] Escalation (loop) in ‹!channel›\u{1b}[2J");
}

async fn a_trigger_survives_a_crash_and_its_resolve_waits_for_it(backend: Backend) {
    let (mut plane, receivers) =
        start(backend, &[Hang, Fail], &format!("deadline: 3s, {TO_HOOK}"), "").await;
    escalate(&plane, &run("billing", "r1")).await;
    eventually("the trigger is in flight", async || receivers.heard().pop()).await;
    resume(&plane, "r1").await;
    plane.crash_and_restart().await;
    plane.sql_becomes("SELECT status FROM notification_records", &["pending"; 2]).await;
    eventually("it is tried again", async || (receivers.heard().len() >= 3).then_some(())).await;
    receivers.answer(&[Take]);

    let taken = receivers.taken("/hook", 2).await;
    let mut ids: Vec<_> = receivers.heard().into_iter().map(|it| it.id).collect();
    ids.dedup();
    assert_eq!(ids.len(), 2);
    assert_eq!(taken[0]["type"], "notification.triggered");
    assert_eq!(receivers.heard().pop().unwrap().body["type"], "notification.resolved");
}

async fn erased_words_are_sent_to_nobody(backend: Backend) {
    let (plane, receivers) = start(backend, &[Fail], TO_HOOK, "").await;
    escalate(&plane, &with(&run("billing", "r1"), json!({ "end_user": "ann" }))).await;
    let refused = eventually("a first attempt", async || receivers.heard().pop()).await;
    assert!(text(&refused.body["data"]["concerns"][0]["summary"]).contains("progress"));

    plane.call("erase", json!({ "end_user": "ann", "reason": "she asked" })).await;
    // The trigger was in the outbox already. The update is made afterwards, and lists both.
    escalate(&plane, &run("billing", "r2")).await;
    receivers.answer(&[Take]);
    let taken = receivers.taken("/hook", 2).await;
    assert_eq!(taken[0]["data"]["concerns"][0]["summary"], "[removed]");
    let summaries = column(&taken[1]["data"]["concerns"], "summary");
    assert!(summaries[0].contains("progress") && summaries[1] == "[removed]", "{summaries:?}");
}

async fn each_kind_of_concern_opens_and_closes(backend: Backend) {
    let more = r#"policy: { rules: [{ name: refunds, when: 'tool == "refund"', then: hold }] }
budgets: { team: { dollars: 1, per: month, match: { agent: writer } } }
fleet: { window: 2s }"#;
    let (plane, receivers) = start(backend, &[Take], TO_HOOK, more).await;
    let token = plane.call("create_token", json!({ "name": "ada", "role": "operator" })).await;
    let hold = plane.call("check", with(&run("billing", "r1"), json!({ "tool": "refund" }))).await;
    plane.observe(&runaway(&run("research", "r2"))).await;
    let answer =
        json!({ "kind": "model_response", "model": "shaky", "provider": "acme", "ok": true });
    plane
        .emit(&[with(
            &with(&run("writer", "r3"), answer.clone()),
            json!({ "model": "small", "cost_micros": 1_000_000 }),
        )])
        .await;
    let order = plane.restrict("kill", json!({ "agent": "rogue" })).await;
    let callers: Vec<_> = (0..500)
        .map(|it| with(&run(&format!("a{it}"), &format!("c{it}")), answer.clone()))
        .collect();
    let failure = json!({ "ok": false, "result": "503 Service Unavailable" });
    plane.emit(&callers.iter().map(|it| with(it, failure.clone())).collect::<Vec<_>>()).await;

    let opened = receivers.taken("/hook", 5).await;
    let incident = plane.sql("SELECT id FROM incidents").await.remove(0);
    let line =
        |it: &Value| ["severity", "title", "link"].map(|field| text(&it["data"][field])).join(" ");
    let mut lines: Vec<_> = opened.iter().map(line).collect();
    lines.sort();
    assert_eq!(
        lines,
        [
            "critical Budget alert (team) in writer https://fw.test/budgets".to_owned(),
            format!("critical Incident (provider:acme) https://fw.test/incidents/{incident}"),
            format!(
                "info Order (kill) in rogue https://fw.test/restrictions/{}",
                text(&order["id"])
            ),
            format!(
                "warning Held call (refunds) in billing https://fw.test/holds/{}",
                text(&hold["hold"])
            ),
            "warning Paused run (cost) in research https://fw.test/runs/r2?agent=research"
                .to_owned(),
        ]
    );

    let approval = json!({ "id": hold["hold"], "state": "approved" });
    assert_eq!(plane.call_as(&text(&token["secret"]), "decide_hold", approval).await.0, 200);
    resume(&plane, "r2").await;
    plane
        .cli(&["budgets", "raise", "team", "--dollars", "9", "--for", "1h", "--reason", "launch"])
        .await;
    plane.call("resume", json!({ "restriction": order["id"] })).await;
    plane.emit(&callers).await;
    let all = receivers.taken("/hook", 10).await;
    assert_eq!(column(&Value::from(all[5..].to_vec()), "type"), ["notification.resolved"; 5]);
}

async fn a_silence_ends_by_itself_or_by_hand(backend: Backend) {
    let (plane, receivers) = start(backend, &[Take], TO_HOOK, "").await;
    let silence = async |agent, lasts| {
        let args =
            ["silences", "add", "--agent", agent, "--for", lasts, "--reason", "drill", "--json"];
        text(&serde_json::from_str::<Value>(&plane.cli(&args).await).unwrap()["id"])
    };
    let id = silence("billing", "1h").await;
    silence("support", "5s").await;
    escalate(&plane, &run("billing", "r1")).await;
    escalate(&plane, &run("support", "r2")).await;
    assert_eq!(
        outlines(&receivers.taken("/hook", 1).await),
        ["triggered Escalation (loop) in support"]
    );
    assert!(plane.cli(&["notifications", "route", "--agent", "billing"]).await.contains(&id));

    plane.cli(&["silences", "end", &id]).await;
    assert_eq!(
        outlines(&receivers.taken("/hook", 2).await)[1],
        "updated 2 escalations (loop) in 2 agents"
    );
    assert_eq!(plane.cli(&["silences"]).await, "No silences.\n");
    let acts =
        "SELECT verdict, count(*) FROM decisions WHERE rule = 'notifications' GROUP BY verdict";
    assert_eq!(plane.sql(acts).await, ["administer 3"]);

    let unbounded =
        json!({ "everything": true, "reason": "x", "expires_at": "2999-01-01T00:00:00Z" });
    for (request, why) in
        [(json!({ "filter": { "agent": "" } }), "the filter is empty"), (unbounded, "30 days")]
    {
        let (status, answer) = plane.call_as(ADMIN_TOKEN, "create_silence", request).await;
        assert!(status == 400 && text(&answer["reason"]).contains(why), "{answer}");
    }
}

#[tokio::test]
async fn retry_after_holds_back_everything_for_that_receiver() {
    let (plane, receivers) = start(Backend::Embedded, &[RetryAfter("3"), Take], TO_HOOK, "").await;
    plane.restrict("kill", json!({ "agent": "rogue" })).await;
    plane
        .sql_becomes(
            "SELECT note FROM notification_records",
            &["it answered 429 Too Many Requests"],
        )
        .await;
    plane.cli(&["notifications", "test"]).await;
    receivers.taken("/hook", 2).await;
    let heard = receivers.heard();
    assert!(heard[1].at - heard[0].at >= Duration::from_secs(3));
}

#[tokio::test]
async fn a_failure_is_shown_and_its_secrets_are_not() {
    let (plane, receivers) =
        start(Backend::Embedded, &[Fail], "routes: [{ to: [hook, chat, pager] }]", "").await;
    plane.restrict("kill", json!({ "agent": "rogue" })).await;
    plane
        .sql_becomes("SELECT note FROM notification_records", &["it answered 502 Bad Gateway"; 3])
        .await;
    let listed = plane.cli(&["notifications"]).await;
    assert!(listed.contains("502 Bad Gateway; again in"), "{listed}");
    receivers.answer(&[Take]);
    plane.sql_becomes("SELECT status FROM notification_records", &["done"; 3]).await;

    let mut written = listed + &plane.processes[0].log();
    for file in ["data/fleetward.db", "data/fleetward.db-wal"] {
        written +=
            &String::from_utf8_lossy(&std::fs::read(plane.folder.path().join(file)).unwrap());
    }
    assert!(written.contains("Order (kill) in rogue"));
    for secret in [SLACK_PATH, ROUTING_KEY, SIGNING_KEY] {
        assert!(!written.contains(secret), "{secret}");
    }
}

#[tokio::test]
#[ignore = "needs services"]
async fn an_old_page_is_reported_and_given_up_only_once_it_is_over() {
    let (mut plane, _receivers) = start(Backend::Cluster, &[Fail], TO_HOOK, "").await;
    let rows = "SELECT status FROM notification_records ORDER BY status";
    escalate(&plane, &run("billing", "over")).await;
    plane.sql_becomes(rows, &["pending"]).await;
    resume(&plane, "over").await;
    plane.sql_becomes(rows, &["pending"; 2]).await;
    escalate(&plane, &run("billing", "open")).await;
    plane.sql_becomes(rows, &["pending"; 3]).await;

    plane.sql("UPDATE notification_records SET queued_at = queued_at - 25 * 3600e6").await;
    let status = plane.call("status", json!({})).await;
    assert_eq!(status["problems"], json!(["critical notifications do not reach `hook`"]));
    plane.spawn("gate").await;
    plane.sql_becomes(rows, &["failed", "failed", "pending"]).await;
}

#[tokio::test]
async fn a_webhook_can_be_a_remediator() {
    let (plane, receivers) = start(
        Backend::Embedded,
        &[Fail, Take],
        "routes: [{ to: [] }]",
        "defaults: { remediator: hook }",
    )
    .await;
    plane.observe(&runaway(&run("research", "r1"))).await;
    let key = text(&receivers.taken("/hook", 1).await[0]["data"]["idempotency_key"]);
    resume(&plane, "r1").await;
    receivers.taken("/hook", 2).await;
    let mut heard: Vec<_> = receivers
        .heard()
        .iter()
        .map(|it| format!("{} {}", text(&it.body["type"]), it.id))
        .collect();
    heard.dedup();
    assert_eq!(heard, [format!("remedy.ordered {key}"), format!("remedy.lifted {key}_undo")]);
}

#[tokio::test]
#[ignore = "needs services"]
async fn the_heartbeat_stops_with_the_detectors_and_comes_back_with_them() {
    let settings = "routes: [{ to: [] }], heartbeat: { to: watchdog, every: 1s }";
    let (mut plane, receivers) = prepare(Backend::Cluster, &[Take], settings, "").await;
    plane.spawn("gateway,gate,recorder").await;
    plane.spawn("detector").await;
    plane.emit(&[healthy_step(&run("billing", "r1"), 1)]).await;
    receivers.taken("/ping", 2).await;

    plane.processes.pop();
    plane.emit(&[healthy_step(&run("billing", "r1"), 2)]).await;
    let earlier = plane.processes[0].log().len();
    let has_stopped =
        || plane.processes[0].log().split_off(earlier).contains("the heartbeat has stopped");
    eventually("the heartbeat stops", async || has_stopped().then_some(())).await;
    let beats = receivers.heard().len();
    assert!(receivers.heard()[beats - 1].at.elapsed() > Duration::from_secs(4));
    plane.spawn("detector").await;
    receivers.taken("/ping", beats + 1).await;
}

#[tokio::test]
async fn the_manual_is_right() {
    const MANUAL: &str = include_str!("../../../../../docs/notifications.md");
    let blocks = |language| {
        let all = MANUAL.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
        all.filter(move |(info, _)| info.split(' ').next() == Some(language)).map(|(_, it)| it)
    };
    for yaml in blocks("yaml") {
        fleetward_core::Config::parse("example", yaml).unwrap();
    }
    let example: Value = serde_json::from_str(blocks("json").next().unwrap()).unwrap();
    serde_json::from_value::<fleetward_proto::Notification>(example["data"].clone()).unwrap();

    let receivers = Receivers::start(&[Take]).await;
    let (slack, ping) =
        (format!("{}{SLACK_PATH}", receivers.url), format!("{}/ping", receivers.url));
    // Should anything page, it goes to the stand-in.
    let pager = format!("pagerduty: {{ url: '{}/v2/enqueue',", receivers.url);
    let config = blocks("yaml").next().unwrap().replace("pagerduty: {", &pager);
    let mut plane = Plane::prepare(Backend::Embedded, &config).await;
    std::fs::write(plane.folder.path().join("payments-slack-url"), &slack).unwrap();
    plane.environment.extend([
        ("PAGERDUTY_KEY", ROUTING_KEY.into()),
        ("PLATFORM_SLACK_URL", slack),
        ("WATCHDOG_URL", ping),
    ]);
    plane.spawn("").await;
    let config = plane.folder.path().join("fleetward.yaml").display().to_string();
    let mut printed = String::new();
    for line in blocks("sh").flat_map(str::lines) {
        let words = shlex::split(&line.replace("fleetward.yaml", &config)).unwrap();
        printed += &plane.cli(&words[1..].iter().map(String::as_str).collect::<Vec<_>>()).await;
    }
    assert!(printed.starts_with("RECEIVER  ROUTE\npager     2\npayments  3\n"), "{printed}");
    assert!(
        text(&receivers.taken(SLACK_PATH, 1).await[0]["text"]).starts_with("[critical] Test: ")
    );
    receivers.taken("/ping", 1).await;
}
