//! From an event to a finding, a ruling, a restriction and a person.

use serde_json::{Value, json};

use crate::harness::*;

on_both_backends!(
    a_loop_climbs_the_ladder_and_the_very_next_step_is_refused,
    a_false_alarm_resumes_the_run_with_a_fresh_start,
    a_runaway_is_paused_until_someone_resumes_it,
    findings_are_the_same_as_in_replay,
    among_ten_thousand_agents_just_the_looping_ones_are_stopped,
    an_outside_finding_goes_through_the_gate,
    a_changed_file_is_in_force_without_a_restart_and_a_bad_one_is_not,
);

/// Checks before each step, as an agent would, and returns how many steps it got to take.
async fn loop_until_refused(plane: &Plane, who: &Value, first_step: usize) -> usize {
    for step in first_step..first_step + 40 {
        if plane.may_act(who).await != "allow" {
            return step - 1;
        }
        plane.emit(&[stuck_step(who, step)]).await;
    }
    panic!("the loop was never stopped");
}

async fn a_loop_climbs_the_ladder_and_the_very_next_step_is_refused(backend: Backend) {
    let plane = Plane::start(backend, "defaults: { gate: { reroute_to: stronger } }").await;
    let who = run("billing", "r1");
    let taken = loop_until_refused(&plane, &who, 1).await;

    let rulings = "SELECT verdict, measure FROM decisions WHERE dimension = 'loop' ORDER BY step";
    assert_eq!(
        plane.sql(rulings).await,
        ["remediate steer", "remediate reroute", "escalate pause"]
    );
    assert_eq!(
        plane.sql("SELECT step FROM decisions WHERE verdict = 'escalate'").await,
        [taken.to_string()]
    );

    let answer = plane.call("check", with(&who, json!({ "tool": "delete_db" }))).await;
    assert_eq!((text(&answer["verdict"]), text(&answer["code"])), ("deny".into(), "paused".into()));
    assert_eq!(answer["restrictions"][1]["model"], "stronger");
    assert!(text(&answer["restrictions"][2]["message"]).contains("lookup"));

    // An agent that ignores its pause makes no second escalation.
    plane.observe(&stuck(&who, taken + 1..=100)).await;
    let ids = column(&plane.call("list_escalations", json!({})).await["escalations"], "id");
    assert_eq!(ids.len(), 1);
    let shown = plane.call("get_escalation", json!({ "id": ids[0] })).await;
    let last = shown["replay"].as_array().unwrap().last().unwrap();
    assert_eq!(last["event"]["id"], format!("step-{taken}"));
    assert_eq!(last["event"]["args"], json!({ "account": 4471 }));
    assert_eq!(column(&last["decisions"], "verdict"), ["escalate"]);

    let record = "SELECT measure, applied, did_not_help FROM track_records WHERE dimension = 'loop' ORDER BY measure";
    assert_eq!(plane.sql(record).await, ["pause 1 0", "reroute 1 1", "steer 1 1"]);
}

async fn a_false_alarm_resumes_the_run_with_a_fresh_start(backend: Backend) {
    let plane = Plane::start(backend, "").await;
    let who = run("billing", "r1");
    let first = loop_until_refused(&plane, &who, 1).await;
    let id = plane.sql("SELECT id FROM escalations").await.remove(0);

    let resolve = || {
        plane.call_as(
            ADMIN_TOKEN,
            "resolve_escalation",
            json!({ "id": id, "resolution": "false_alarm" }),
        )
    };
    let (one, other) = tokio::join!(resolve(), resolve());
    assert_eq!(
        (one.0.min(other.0), one.0.max(other.0)),
        (200, 409),
        "just one of two answers counts"
    );

    assert_eq!(loop_until_refused(&plane, &who, first + 1).await, 2 * first);
    let escalations = "SELECT resolution, resolved_by FROM escalations ORDER BY opened_at";
    assert_eq!(plane.sql(escalations).await, ["false_alarm admin", "- -"]);
}

async fn a_runaway_is_paused_until_someone_resumes_it(backend: Backend) {
    let plane = Plane::start(backend, "").await;
    let (spender, namesake) = (run("research", "r1"), run("support", "r1"));
    assert_eq!(plane.observe(&runaway(&spender)).await, ["pause"]);
    assert_eq!(
        [plane.may_act(&spender).await, plane.may_act(&namesake).await],
        ["paused", "allow"]
    );

    plane.restrict("kill", json!({ "fleet": true })).await;
    for scope in
        [json!({ "fleet": true }), json!({ "fleet": true }), json!({ "agent": "research" })]
    {
        plane.call("resume", json!({ "scope": scope })).await;
    }
    assert_eq!(
        plane.may_act(&spender).await,
        "paused",
        "lifting a kill leaves the gate's pauses alone"
    );

    plane.call("resume", json!({ "dimension": "cost", "dry_run": true })).await;
    assert_eq!(plane.may_act(&spender).await, "paused");
    plane.call("resume", json!({ "scope": { "agent": "research" }, "remedies": true })).await;
    assert_eq!(plane.may_act(&spender).await, "allow");
}

async fn findings_are_the_same_as_in_replay(backend: Backend) {
    let plane = Plane::start(backend, "").await;
    let nobody = json!({});
    let step = |event: Value| json!({ "tool": event["tool"], "args": event["args"], "result": event["result"], "ok": event["ok"] });
    let recording = |healthy_steps: usize| {
        let events = (1..=24).map(|at| {
            if at <= healthy_steps { healthy_step(&nobody, at) } else { stuck_step(&nobody, at) }
        });
        format!(
            "{}\n",
            json!({ "id": format!("after-{healthy_steps}"), "steps": events.map(step).collect::<Vec<_>>() })
        )
    };
    let file = plane.folder.path().join("runs.jsonl");
    std::fs::write(&file, (0..=24).map(recording).collect::<String>()).unwrap();

    let stops = crate::corpus::same_stops_offline_and_sent(&plane, &[file]).await;
    assert!(stops.contains(&None) && stops.iter().flatten().count() > 10, "{stops:?}");
}

async fn among_ten_thousand_agents_just_the_looping_ones_are_stopped(backend: Backend) {
    let plane = Plane::start(backend, "").await;
    let loops = |agent: usize| agent % 10 == 7;
    let agents: Vec<_> = (0..10_000)
        .map(|at| {
            run(&format!("{}-{at}", if loops(at) { "stuck" } else { "fine" }), &format!("r{at}"))
        })
        .collect();
    for step in 1..=12 {
        let turn = agents.iter().enumerate().map(|(at, who)| {
            if loops(at) { stuck_step(who, step) } else { healthy_step(who, step) }
        });
        plane.observe(&turn.collect::<Vec<_>>()).await;
        plane.settle().await;
    }
    let by_kind = |view| {
        format!(
            "SELECT substr(agent, 1, 4), count(*), count(DISTINCT agent) FROM {view} GROUP BY 1 ORDER BY 1"
        )
    };
    assert_eq!(plane.sql(&by_kind("escalations")).await, ["stuc 1000 1000"]);
    assert_eq!(plane.sql(&by_kind("decisions")).await, ["stuc 2000 1000"]);
    assert_eq!(plane.sql(&by_kind("events")).await, ["fine 108000 9000", "stuc 12000 1000"]);
}

async fn an_outside_finding_goes_through_the_gate(backend: Backend) {
    let plane = Plane::start(backend, "").await;
    let who = run("billing", "r1");
    plane.emit(&[started(&who)]).await;
    plane.settle().await;
    let finding = json!({ "id": "f1", "subject": { "run": "r1" }, "dimension": "tone", "status": "failing", "confidence": 0.6, "reason": "It is rude." });

    let healthy = plane
        .call_as(ADMIN_TOKEN, "report_finding", with(&finding, json!({ "status": "healthy" })))
        .await;
    assert_eq!((healthy.0, plane.may_act(&who).await.as_str()), (400, "allow"));

    plane.call("report_finding", finding.clone()).await;
    plane.call("report_finding", finding).await;
    assert_eq!(plane.may_act(&who).await, "paused");
    assert_eq!(plane.sql("SELECT agent, dimension FROM escalations").await, ["billing tone"]);
    assert_eq!(plane.sql("SELECT source FROM findings").await, ["admin"]);
}

async fn a_changed_file_is_in_force_without_a_restart_and_a_bad_one_is_not(backend: Backend) {
    let plane = Plane::start(backend, "").await;
    let replicas_until = async |done: &dyn Fn(&Value) -> bool| {
        eventually("every replica has read the file", async || {
            let replicas =
                plane.call("status", json!({})).await["replicas"].as_array().unwrap().clone();
            (replicas.len() == plane.processes.len() && replicas.iter().all(done))
                .then(|| replicas[0].clone())
        })
        .await
    };
    let first = replicas_until(&|_| true).await;
    plane.configure("overrides: [{ match: { labels: { stage: trial } }, set: { mode: observe } }]");
    let second =
        replicas_until(&|replica| replica["policy_version"] != first["policy_version"]).await;
    plane.configure("defaults: { mode: obsrve }");
    let third = replicas_until(&|replica| replica.get("config_error").is_some()).await;
    assert_eq!(third["policy_version"], second["policy_version"]);
    assert!(text(&third["config_error"]).contains("did you mean `observe`"), "{third}");

    std::fs::write(plane.folder.path().join("fleetward.yaml"), "").unwrap();
    let emptied = replicas_until(&|it| it["config_error"].to_string().contains("is empty")).await;
    assert_eq!(emptied["policy_version"], second["policy_version"]);

    let trial = with(&run("research", "r1"), json!({ "labels": { "stage": "trial" } }));
    assert!(plane.observe(&runaway(&trial)).await.is_empty());
    assert_eq!(plane.observe(&runaway(&run("research", "r2"))).await, ["pause"]);
    assert_eq!(plane.sql("SELECT run, measure FROM decisions WHERE observed").await, ["r1 pause"]);
    plane.restrict("kill", json!({ "run": "r1" })).await;
    assert_eq!(plane.may_act(&trial).await, "killed");
}
