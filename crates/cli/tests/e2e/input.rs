//! Bad input gets a clear answer and harms nothing; secrets go no further than the gateway.

mod adapters;
mod fields;
mod ways_in;

use serde_json::json;

use crate::harness::*;

on_both_backends!(
    bad_events_are_refused_one_by_one,
    odd_but_valid_text_is_stored_whole,
    a_call_and_its_result_may_share_an_id,
    a_nul_in_a_judged_command_blocks_nothing,
    a_key_in_a_url_is_nowhere_to_be_found,
    a_flood_is_refused_and_a_kill_is_not,
    old_timestamps_hide_nothing,
);

async fn bad_events_are_refused_one_by_one(backend: Backend) {
    let plane = Plane::start(backend, "").await;
    let good = healthy_step(&run("billing", "r1"), 1);
    let deep = (0..120)
        .fold(json!(1), |inner, _| json!([inner]))
        .to_string()
        .replace('1', &format!("{}1{}", "[".repeat(5000), "]".repeat(5000)));
    let changes = [
        json!({ "agent": "" }),
        json!({ "run": "a\0b" }),
        json!({ "tool": "x".repeat(300) }),
        json!({ "quality": 7 }),
        json!({ "args": "DEEP" }),
        json!({}),
    ];
    let body = json!({ "events": changes.map(|change| with(&good, change)) })
        .to_string()
        .replace("\"DEEP\"", &deep);
    let response = plane.request(ADMIN_TOKEN, "emit").body(body).send().await.unwrap();
    assert_eq!(response.status(), 422);
    let answer: serde_json::Value = response.json().await.unwrap();
    assert_eq!(
        column(&answer["rejected"], "code"),
        ["invalid", "invalid", "too_large", "invalid", "invalid"]
    );

    for (body, status, cause) in [
        (
            json!({ "events": [with(&good, json!({ "usage": { "input_tokens": -1_000_000_000 } }))] }),
            400,
            "-1000000000",
        ),
        (json!({ "events": [with(&good, json!({ "kind": "approved" }))] }), 400, "`approved`"),
        (json!({ "events": [with(&good, json!({ "decision": {} }))] }), 400, "`decision`"),
        (json!({ "events": vec![&good; 1001] }), 413, "1000"),
    ] {
        let (given, answer) = plane.call_as(ADMIN_TOKEN, "emit", body).await;
        assert!(given == status && text(&answer["reason"]).contains(cause), "{given} {answer}");
    }
    plane.settle().await;
    assert_eq!(plane.sql("SELECT id FROM events").await, ["step-1"]);
}

async fn odd_but_valid_text_is_stored_whole(backend: Backend) {
    let plane = Plane::start(backend, "").await;
    let who = run("請求'; DROP TABLE events; --", "\u{1b}[2J%_\"");
    let result = json!({ "text": "nul \0 and 🦀", "big": u64::MAX });
    plane
        .emit(&[
            with(&healthy_step(&who, 1), json!({ "result": result, "goal": "a\0b" })),
            with(&healthy_step(&who, 2), json!({ "result": "é".repeat(1_500_000) })),
        ])
        .await;
    plane.settle().await;

    let entries = &plane.call("timeline", who).await["entries"];
    assert_eq!(entries[0]["event"]["result"], result);
    let kept = text(&entries[1]["event"]["result"]);
    assert!(kept.len() < 20_000 && kept.contains("bytes cut"));
}

async fn a_key_in_a_url_is_nowhere_to_be_found(backend: Backend) {
    const KEY: &str = "Zq8vN3xT7bLw2Kd9Rf4Hs6Yp";
    let plane = Plane::start(backend, "").await;
    let (who, url) =
        (run("billing", "r1"), format!("https://models.test/v1/generate?alt=sse&key={KEY}"));
    let leak = json!({ "args": { "url": url }, "result": format!("error: bad request for url ({url})"), "goal": url, "labels": { "from": url } });
    plane
        .observe(
            &stuck(&who, 1..=20).iter().map(|step| with(step, leak.clone())).collect::<Vec<_>>(),
        )
        .await;

    let mut seen = vec![
        plane
            .call("check", with(&who, json!({ "tool": "fetch", "args": { "url": url } })))
            .await
            .to_string(),
        plane.call_as(ADMIN_TOKEN, "check", with(&who, json!({ "ok": url }))).await.1.to_string(),
        plane
            .call("restrict", json!({ "measure": "kill", "scope": { "run": "r1" }, "reason": url }))
            .await
            .to_string(),
    ];
    plane.settle().await;
    let escalation = plane.sql("SELECT id FROM escalations").await.remove(0);
    seen.extend([
        plane.cli(&["export"]).await,
        plane.cli(&["escalations", "show", &escalation, "--json"]).await,
    ]);
    let signed = crate::ledger::pages(&plane).await.into_iter().flat_map(|page| page.entries);
    let signed = signed.flat_map(|entry| entry.body).collect::<Vec<_>>();
    seen.push(String::from_utf8_lossy(&signed).into_owned());
    assert!(seen.last().unwrap().contains("models.test/v1/generate?alt=sse"));
    for view in ["events", "runs", "decisions", "findings", "escalations"] {
        seen.extend(plane.sql(&format!("SELECT * FROM {view}")).await);
    }
    seen.extend(plane.processes.iter().map(Process::log));
    for file in std::fs::read_dir(plane.folder.path().join("data")).into_iter().flatten() {
        seen.push(
            String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap()).into_owned(),
        );
    }
    assert!(seen.iter().any(|text| text.contains("models.test/v1/generate?alt=sse")));
    assert_eq!(seen.iter().find(|text| text.contains(KEY)), None);
}

async fn a_flood_is_refused_and_a_kill_is_not(backend: Backend) {
    let plane = Plane::start(backend, "limits: { events_per_second: 1 }").await;
    let flood = json!({ "events": vec![started(&run("billing", "r1")); 1000] });
    let refusal = eventually("the flood is refused", async || {
        Some(plane.call_as(ADMIN_TOKEN, "emit", flood.clone()).await)
            .filter(|(status, _)| *status != 200)
    })
    .await;
    assert_eq!((refusal.0, text(&refusal.1["code"])), (429, "rate_limited".into()));

    let other = text(
        &plane
            .call("create_token", json!({ "name": "other", "role": "agent", "agents": ["*"] }))
            .await["secret"],
    );
    plane.restrict("kill", json!({ "agent": "billing" })).await;
    let answer = plane
        .call_as(&other, "check", with(&run("support", "s1"), json!({ "tool": "note" })))
        .await;
    assert_eq!(answer.1["verdict"], "allow");
}

async fn old_timestamps_hide_nothing(backend: Backend) {
    let plane = Plane::start(backend, "").await;
    let answer = |day: usize| {
        let (at, usage) =
            (format!("2001-01-{day:02}T00:00:00Z"), json!({ "input_tokens": 1_000_000 }));
        with(
            &run("research", "r1"),
            json!({ "kind": "model_response", "model": "big", "usage": usage, "at": at }),
        )
    };
    assert_eq!(plane.observe(&(1..=30).map(answer).collect::<Vec<_>>()).await, ["pause"]);
}

async fn a_call_and_its_result_may_share_an_id(backend: Backend) {
    let plane = Plane::start(backend, "").await;
    let who = run("billing", "r1");
    plane.call("check", with(&who, json!({ "id": "step-1", "tool": "lookup" }))).await;
    plane.emit(&[healthy_step(&who, 1), healthy_step(&who, 1)]).await;
    plane.settle().await;
    assert_eq!(
        plane.sql("SELECT kind FROM events ORDER BY log_offset").await,
        ["tool_call", "tool_result"]
    );
    assert_eq!(
        column(&plane.call("timeline", who).await["entries"][0]["decisions"], "verdict"),
        ["allow"]
    );
}

async fn a_nul_in_a_judged_command_blocks_nothing(backend: Backend) {
    let plane = Plane::start(backend, "").await;
    for command in ["rm -rf /etc/a\0b", "psql -c 'DROP TABLE \"a\0b\"'", "\0 ("] {
        let call = json!({ "tool": "bash", "args": { "command": command }, "working_folder": "/srv/a\0b" });
        assert_ne!(
            plane.call("check", with(&run("billing", "r1"), call)).await["code"],
            "unavailable"
        );
    }
    plane.settle().await;
    assert_eq!(plane.sql("SELECT count(*) FROM decisions").await, ["3"]);
}
