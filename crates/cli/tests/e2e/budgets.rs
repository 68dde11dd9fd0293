//! Concurrent calls cannot reserve past a budget, and spend is counted once, whatever fails.

use futures::StreamExt;
use redis::AsyncCommands;
use serde_json::{Value, json};

use crate::harness::*;

on_both_backends!(
    a_thousand_calls_at_once_never_pass_the_limit_nor_after_a_crash,
    calls_in_flight_hold_their_estimates_and_a_refusal_is_final,
    concurrent_and_repeated_charges_each_count_once,
    an_agent_climbs_the_ladder_and_never_outruns_its_spend,
    descendants_spend_from_the_root,
    an_unanswered_call_is_charged_until_its_answer_corrects_it,
    an_approval_outlasts_a_spent_budget_and_a_raise_expires,
    only_a_hard_budget_denies_when_its_counters_cannot_be_read,
    the_manual_is_right,
);

/// Per run, so that no test can straddle two periods.
const CAP: &str = "budgets: { cap: { dollars: 1, per: run } }";

fn call(who: &Value, cents: u64) -> Value {
    with(who, json!({ "model": "big", "cost_micros": cents * 10_000 }))
}

fn answer(who: &Value, cents: u64) -> Value {
    with(&call(who, cents), json!({ "kind": "model_response", "ok": true }))
}

/// `allow`, or else the code.
async fn ask(plane: &Plane, call: Value) -> String {
    let answer = plane.call("check", call).await;
    text(answer.get("code").unwrap_or(&answer["verdict"]))
}

/// How many of these calls, sent together, are allowed. The rest must be over budget.
async fn admitted(plane: &Plane, calls: impl Iterator<Item = Value>) -> usize {
    let asked = futures::stream::iter(calls).map(async |call| {
        // A loaded machine may miss a deadline, and the answer to that is to try again.
        let decided =
            async || Some(ask(plane, call.clone()).await).filter(|it| it != "unavailable");
        eventually("the check is decided", decided).await
    });
    let answers: Vec<_> = asked.buffer_unordered(1000).collect().await;
    assert!(answers.iter().all(|it| it == "allow" || it == "over_budget"), "{answers:?}");
    answers.iter().filter(|it| *it == "allow").count()
}

/// Spent and reserved, in cents, of the fullest counter of `cap`.
async fn taken(plane: &Plane) -> [u64; 2] {
    plane.settle().await;
    let listed = plane.call("list_budgets", json!({ "budget": "cap" })).await;
    ["spent", "reserved"].map(|field| listed["budgets"][0][field].as_u64().unwrap() / 10_000)
}

async fn alerts(plane: &Plane, expected: &[&str]) {
    let query = "SELECT reason FROM decisions WHERE verdict = 'warn' AND rule = 'budget:cap' ORDER BY decided_at";
    plane.sql_becomes(query, expected).await;
}

async fn a_thousand_calls_at_once_never_pass_the_limit_nor_after_a_crash(backend: Backend) {
    let config = "budgets: { cap: { dollars: 3, per: month, ladder: { no_new_runs: null } } }";
    let mut plane = Plane::start(backend, config).await;
    let who = |number: usize| {
        with(&run("billing", &format!("r{number}")), json!({ "id": "check", "lineage": {} }))
    };
    plane.emit(&[answer(&run("billing", "early"), 50)]).await;
    assert_eq!(taken(&plane).await, [50, 0]);
    assert_eq!(admitted(&plane, (0..1000).map(|number| call(&who(number), 1))).await, 250);

    if backend == Backend::Cluster {
        let redis = redis::Client::open(service("REDIS_URL")).unwrap();
        let mut redis = redis.get_multiplexed_async_connection().await.unwrap();
        let keys: Vec<String> =
            redis.keys(format!("{}:*", plane.stores.cluster().0)).await.unwrap();
        let () = redis.del(keys).await.unwrap();
        assert_eq!(admitted(&plane, (1000..1010).map(|number| call(&who(number), 1))).await, 0);
    }
    plane.crash_and_restart().await;
    assert_eq!(admitted(&plane, (2000..2010).map(|number| call(&who(number), 1))).await, 0);
    assert_eq!(taken(&plane).await, [50, 250]);
}

async fn calls_in_flight_hold_their_estimates_and_a_refusal_is_final(backend: Backend) {
    let (plane, who) = (Plane::start(backend, CAP).await, run("billing", "r1"));
    let calls = (0..20).map(|id| with(&call(&who, 30), json!({ "id": id.to_string() })));
    assert_eq!(admitted(&plane, calls).await, 3);
    plane.emit(&vec![answer(&who, 30); 3]).await;
    assert_eq!(taken(&plane).await, [90, 0]);

    // Throttling is a 429 and an outage says `unavailable`; clients retry both.
    let (status, refusal) = plane.call_as(ADMIN_TOKEN, "check", call(&who, 30)).await;
    let said = ["verdict", "code", "rule"].map(|field| text(&refusal[field]));
    assert_eq!((status, said.join(" ")), (200, "deny over_budget budget:cap".into()));
}

async fn concurrent_and_repeated_charges_each_count_once(backend: Backend) {
    let plane = Plane::start(backend, "budgets: { cap: { dollars: 20, per: month } }").await;
    let charge = |id: usize, cents| {
        with(
            &answer(&run("billing", &format!("r{id}")), cents),
            json!({ "id": "charge", "lineage": {} }),
        )
    };
    plane.emit(&[charge(5000, 800), charge(5001, 800)]).await;
    let first = "the budget `cap` is at 80%, $16.00 of $20.00; calls go on";
    alerts(&plane, &[first]).await;

    let small: Vec<_> =
        (0..500).map(|id| with(&charge(id, 0), json!({ "cost_micros": 2000 }))).collect();
    let twice = small.chunks(10).chain(small.chunks(25));
    futures::future::join_all(twice.map(|batch| plane.emit(batch))).await;
    assert_eq!(taken(&plane).await, [1700, 0]);

    plane.emit(&[charge(5002, 300)]).await;
    alerts(&plane, &[first, "the budget `cap` is at 100%, $20.00 of $20.00; calls are denied"])
        .await;
}

async fn an_agent_climbs_the_ladder_and_never_outruns_its_spend(backend: Backend) {
    let config = "budgets: { cap: { dollars: 1, per: month, reroute_to: gpt-5-mini } }";
    let (plane, who) = (Plane::start(backend, config).await, run("billing", "r1"));
    let small = json!({ "model": "gpt-5", "usage": { "input_tokens": 10, "output_tokens": 10 } });
    let mut seen = Vec::new();
    for cents in [79, 1, 17, 3] {
        plane.emit(&[answer(&who, cents)]).await;
        let own = plane.call("check", with(&who, small.clone())).await;
        let newcomer =
            ask(&plane, with(&run("billing", &format!("new-{cents}")), small.clone())).await;
        let rerouted = column(&own["restrictions"], "model").concat();
        seen.push(format!("{} [{rerouted}] {newcomer}", text(&own["verdict"])));
    }
    let steps = [
        "allow [] allow",
        "allow [gpt-5-mini] allow",
        "allow [gpt-5-mini] over_budget",
        "deny [] over_budget",
    ];
    assert_eq!(seen, steps);
}

async fn descendants_spend_from_the_root(backend: Backend) {
    let config = "budgets: { cap: { dollars: 1, per: run, match: { agent: planner } } }";
    let plane = Plane::start(backend, config).await;
    let under = |parent, name: &str| with(&run("worker", name), json!({ "parent": parent }));
    plane.emit(&[started(&run("planner", "top")), started(&under("top", "child"))]).await;

    let leaves = (0..30).map(|leaf| {
        with(&call(&under("child", &format!("leaf-{leaf}")), 5), json!({ "id": "check" }))
    });
    assert_eq!(admitted(&plane, leaves).await, 20);
    assert_eq!(ask(&plane, call(&run("planner", "top"), 5)).await, "over_budget");
    assert_eq!(ask(&plane, call(&run("planner", "another"), 5)).await, "allow");
}

async fn an_unanswered_call_is_charged_until_its_answer_corrects_it(backend: Backend) {
    let plane =
        Plane::start(backend, &format!("{CAP}\nreservations: {{ expire_after: 10ms }}")).await;
    let who = with(&run("billing", "r1"), json!({ "call_id": "slow" }));
    assert_eq!(ask(&plane, call(&who, 30)).await, "allow");
    eventually("it expires", async || (taken(&plane).await == [30, 0]).then_some(())).await;
    plane.emit(&[answer(&who, 5)]).await;
    assert_eq!(taken(&plane).await, [5, 0]);
}

async fn an_approval_outlasts_a_spent_budget_and_a_raise_expires(backend: Backend) {
    let policy = r#"policy: { rules: [{ name: refunds, when: 'tool == "refund"', then: hold }] }"#;
    let (plane, who) =
        (Plane::start(backend, &format!("{CAP}\n{policy}")).await, run("billing", "r1"));
    let refund = with(&who, json!({ "tool": "refund", "cost_micros": 100_000 }));
    let hold = plane.call("check", refund.clone()).await["hold"].take();
    let token = plane.call("create_token", json!({ "name": "reviewer", "role": "operator" })).await;
    let approval = json!({ "id": hold, "state": "approved" });
    assert_eq!(plane.call_as(&text(&token["secret"]), "decide_hold", approval).await.0, 200);
    plane.emit(&[answer(&who, 100)]).await;
    let refund = with(&refund, json!({ "hold": hold }));
    assert_eq!(ask(&plane, refund.clone()).await, "over_budget");

    let raise = async |lasts| {
        plane
            .cli(&[
                "budgets",
                "raise",
                "cap",
                "--dollars",
                "1",
                "--for",
                lasts,
                "--reason",
                "month end",
            ])
            .await
    };
    raise("1h").await;
    // Those that reserve and then lose the approval give their reservations back.
    let racing = futures::future::join_all((0..8).map(|_| ask(&plane, refund.clone()))).await;
    assert_eq!(racing.iter().filter(|it| *it == "allow").count(), 1, "{racing:?}");
    eventually("one is left", async || (taken(&plane).await == [100, 10]).then_some(())).await;

    raise("3s").await;
    let limit = async || plane.call("list_budgets", json!({})).await["budgets"][0]["limit"].take();
    eventually("the short raise ends", async || (limit().await == 2_000_000).then_some(())).await;
    let acts = plane
        .sql("SELECT verdict, decided_by FROM decisions WHERE reason LIKE 'raised %month end'")
        .await;
    assert_eq!(acts, ["administer admin"; 2]);
}

async fn only_a_hard_budget_denies_when_its_counters_cannot_be_read(backend: Backend) {
    let config = "budgets:
  cap: { dollars: 1, per: run, match: { agent: capped } }
  watch: { dollars: 1, per: run, match: { agent: watched }, alert_only: true }";
    let plane = Plane::start(backend, config).await;
    plane.sql("ALTER TABLE budget_counters RENAME TO out_of_reach").await;
    for (agent, expected) in [("capped", "unavailable"), ("watched", "allow"), ("free", "allow")] {
        assert_eq!(ask(&plane, call(&run(agent, agent), 1)).await, expected, "{agent}");
    }
    plane.sql("ALTER TABLE out_of_reach RENAME TO budget_counters").await;
    assert_eq!(ask(&plane, call(&run("capped", "capped"), 1)).await, "allow");
}

async fn the_manual_is_right(backend: Backend) {
    let blocks = |language: &'static str| {
        let fenced = include_str!("../../../../docs/budgets.md").split("```").skip(1).step_by(2);
        fenced.filter_map(move |block| block.strip_prefix(language))
    };
    let plane = Plane::start(backend, &blocks("yaml").collect::<String>()).await;
    let [check, response]: [Value; 2] =
        Vec::from_iter(blocks("json").map(|it| serde_json::from_str(it).unwrap()))
            .try_into()
            .unwrap();
    assert_eq!(ask(&plane, check).await, "allow");
    plane.emit(&[response]).await;
    plane.settle().await;

    let mut printed = String::new();
    for line in blocks("sh").flat_map(|script| script.trim().lines()) {
        printed += &plane.cli(&line.split_whitespace().skip(1).collect::<Vec<_>>()).await;
    }
    let printed = printed.split_whitespace().collect::<Vec<_>>().join(" ");
    for expected in
        ["teams payments $0.02 $0.00 $50.00", "Raised teams by $25.00", "9000 $0.02 0.90 gpt-5"]
    {
        assert!(printed.contains(expected), "{expected} is not in: {printed}");
    }
}
