//! A kill reaches whom it names, all their descendants and nobody else, and nothing makes it go away.

use serde_json::{Value, json};

use crate::harness::*;

on_both_backends!(
    each_scope_hits_just_its_own,
    a_kill_reaches_children_old_and_new,
    no_way_of_naming_a_parent_escapes_its_kill,
    orders_outlive_a_crash_with_who_and_why,
    attempts_while_killed_are_recorded_and_not_held_against_the_run,
    a_watcher_hears_of_a_kill_and_acknowledges,
);

async fn answers<const N: usize>(plane: &Plane, runs: [&Value; N]) -> Vec<String> {
    futures::future::join_all(runs.map(|who| plane.may_act(who))).await
}

async fn each_scope_hits_just_its_own(backend: Backend) {
    let plane = Plane::start(backend, "").await;
    let runs = [&run("billing", "b1"), &run("billing", "b2"), &run("support", "s1")];
    // Labels and the version are said once, and hold for the rest of the run.
    plane
        .emit(&[
            started(&with(runs[1], json!({ "version": "1.4" }))),
            started(&with(runs[2], json!({ "labels": { "team": "care" } }))),
        ])
        .await;

    for (scope, expected) in [
        (json!({ "run": "b1" }), ["killed", "allow", "allow"]),
        (json!({ "agent": "billing" }), ["killed", "killed", "allow"]),
        (json!({ "labels": { "team": "care" } }), ["allow", "allow", "killed"]),
        (json!({ "labels": { "version": "1.4" } }), ["allow", "killed", "allow"]),
        (json!({ "fleet": true }), ["killed", "killed", "killed"]),
    ] {
        plane.restrict("kill", scope.clone()).await;
        assert_eq!(answers(&plane, runs).await, expected, "{scope}");
        plane.call("resume", json!({ "scope": scope })).await;
        assert_eq!(answers(&plane, runs).await, ["allow"; 3], "{scope}");
    }

    plane.restrict("kill", json!({ "agent": "support" })).await;
    plane.restrict("kill", json!({ "fleet": true })).await;
    plane.call("resume", json!({ "scope": { "fleet": true } })).await;
    assert_eq!(answers(&plane, runs).await, ["allow", "allow", "killed"]);

    for scope in [
        json!({}),
        json!({ "agent": "" }),
        json!({ "agent": " " }),
        json!({ "labels": { "api_key": "team-a-prod-7f3k29" } }),
        json!({ "fleet": true, "agent": "billing" }),
    ] {
        let (status, answer) = plane
            .call_as(
                ADMIN_TOKEN,
                "restrict",
                json!({ "measure": "kill", "scope": scope, "reason": "x" }),
            )
            .await;
        assert_eq!((status, text(&answer["code"])), (400, "invalid".into()), "{scope}");
    }
}

async fn a_kill_reaches_children_old_and_new(backend: Backend) {
    let mut plane = Plane::start(backend, "").await;
    let children = ["c1", "c2", "c3", "c4", "c5"].map(|id| run("worker", id));
    let child_of = |parent: &str, who: &Value| with(who, json!({ "parent": parent }));
    plane.emit(&[started(&run("planner", "top"))]).await;
    plane.emit(&children.each_ref().map(|child| started(&child_of("top", child)))).await;
    assert_eq!(answers(&plane, children.each_ref()).await, ["allow"; 5]);

    for scope in [json!({ "run": "top" }), json!({ "agent": "planner" })] {
        plane.restrict("kill", scope.clone()).await;
        // The children no longer name their parent, and no process remembers them.
        plane.crash_and_restart().await;
        assert_eq!(answers(&plane, children.each_ref()).await, ["killed"; 5], "{scope}");
        let model_call = plane.call("check", with(&children[0], json!({ "model": "big" }))).await;
        assert_eq!(model_call["code"], "killed");

        let late = [
            &child_of("top", &run("worker", "late")),
            &child_of("c3", &run("helper", "grandchild")),
            &run("worker", "unrelated"),
        ];
        assert_eq!(answers(&plane, late).await, ["killed", "killed", "allow"], "{scope}");
        plane.call("resume", json!({ "scope": scope })).await;
    }
    plane.settle().await;
    assert_eq!(
        plane.sql("SELECT root, parent FROM runs WHERE run = 'grandchild'").await,
        ["top c3"]
    );
}

async fn no_way_of_naming_a_parent_escapes_its_kill(backend: Backend) {
    let plane = Plane::start(backend, "").await;
    let [early, late, explicit, both, ambiguous] =
        ["early", "late", "explicit", "both", "ambiguous"].map(|id| run("worker", id));
    let under = |parent: &str, who: &Value| with(who, json!({ "parent": parent }));
    assert_eq!(
        answers(&plane, [&under("main", &early), &late, &late, &explicit]).await,
        ["allow"; 4]
    );
    plane
        .emit(&[
            started(&run("planner", "main")),
            started(&run("another", "twin")),
            started(&run("planner", "twin")),
        ])
        .await;
    let link = |depth: usize| {
        started(&under(&format!("d{}", depth - 1), &run("worker", &format!("d{depth}"))))
    };
    plane
        .emit(
            &[started(&run("planner", "d0"))]
                .into_iter()
                .chain((1..=300).map(link))
                .collect::<Vec<_>>(),
        )
        .await;
    plane.settle().await;
    plane
        .emit(&[
            started(&under("main", &late)),
            started(&with(
                &explicit,
                json!({ "lineage": { "ancestors": [run("planner", "main")] } }),
            )),
            started(&with(&under("main", &both), json!({ "lineage": {} }))),
            started(&under("twin", &ambiguous)),
        ])
        .await;

    plane.restrict("kill", json!({ "agent": "planner" })).await;
    for who in [early, late, explicit, both, ambiguous, run("worker", "d300")] {
        eventually(&who.to_string(), async || {
            (answers(&plane, [&who, &who]).await == ["killed"; 2]).then_some(())
        })
        .await;
    }
}

async fn orders_outlive_a_crash_with_who_and_why(backend: Backend) {
    let mut plane = Plane::start(backend, "").await;
    let operator =
        plane.call("create_token", json!({ "name": "on-call", "role": "operator" })).await;
    let runs = ["a", "b", "c", "d", "e"].map(|agent| run(agent, agent));
    for agent in ["a", "c", "e"] {
        let order = json!({ "measure": "pause", "scope": { "agent": agent }, "reason": format!("{agent} bills twice") });
        assert_eq!(plane.call_as(&text(&operator["secret"]), "restrict", order).await.0, 200);
    }

    plane.crash_and_restart().await;
    let before = plane.call("status", json!({})).await["policy_version"].clone();
    plane.configure("defaults: { mode: observe }");
    eventually("the file is reloaded", async || {
        (plane.call("status", json!({})).await["policy_version"] != before).then_some(())
    })
    .await;

    assert_eq!(
        answers(&plane, runs.each_ref()).await,
        ["paused", "allow", "paused", "allow", "paused"]
    );
    let orders = &plane.call("status", json!({})).await["orders"];
    assert_eq!(column(orders, "reason"), ["e bills twice", "c bills twice", "a bills twice"]);
    assert_eq!(column(orders, "ordered_by"), ["on-call"; 3]);
}

async fn attempts_while_killed_are_recorded_and_not_held_against_the_run(backend: Backend) {
    let plane = Plane::start(backend, "").await;
    let who = run("billing", "r1");
    plane.restrict("kill", json!({ "agent": "billing" })).await;
    for _ in 0..30 {
        assert_eq!(plane.may_act(&who).await, "killed");
    }
    plane.call("resume", json!({ "scope": { "agent": "billing" }, "reason": "fixed" })).await;
    assert!(plane.observe(&[healthy_step(&who, 1)]).await.is_empty());

    plane.settle().await;
    let decisions = "SELECT verdict, reason, count(*) FROM decisions WHERE agent = 'billing' GROUP BY 1, 2 ORDER BY 1";
    assert_eq!(
        plane.sql(decisions).await,
        ["deny killed by admin: a drill 30", "lift fixed 1", "restrict a drill 1"]
    );
}

async fn a_watcher_hears_of_a_kill_and_acknowledges(backend: Backend) {
    let plane = Plane::start(backend, "").await;
    let watch = json!({ "add": [{ "handle": 7, "identity": run("billing", "r1") }] });
    let mut stream = plane.request(ADMIN_TOKEN, "watch").json(&watch).send().await.unwrap();
    let mut next_standing = async || loop {
        let chunk = stream.chunk().await.unwrap().unwrap();
        let answers = serde_json::Deserializer::from_slice(&chunk).into_iter::<Value>();
        if let Some(standing) =
            answers.filter_map(|answer| answer.unwrap()["standings"].get(0).cloned()).last()
        {
            break column(&standing["restrictions"], "id");
        }
    };
    assert!(next_standing().await.is_empty());

    plane.restrict("kill", json!({ "agent": "someone-else" })).await;
    let id = text(&plane.restrict("kill", json!({ "run": "r1" })).await["id"]);
    assert_eq!(next_standing().await, [id.as_str()]);
    let acknowledgement =
        with(&run("billing", "r1"), json!({ "restriction": id, "instance": "host:1" }));
    plane
        .call("acknowledge", json!({ "acknowledgements": [acknowledgement, acknowledgement] }))
        .await;
    assert_eq!(
        column(
            &plane.call("get_restriction", json!({ "id": id })).await["acknowledged"],
            "instance"
        ),
        ["host:1"]
    );

    plane.call("resume", json!({ "restriction": id })).await;
    assert!(next_standing().await.is_empty());
}
