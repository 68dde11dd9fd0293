//! What only a cluster can do, or suffer.

use fleetward_proto::{DeadLetter, Event};
use prost::Message as _;
use rdkafka::consumer::{Consumer, StreamConsumer};
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::util::Timeout;
use rdkafka::{ClientConfig, Message as _};
use redis::AsyncCommands;
use serde_json::{Value, json};

use crate::harness::*;

/// Forty runs, so that every partition has some.
fn runs(agent: &str) -> Vec<Value> {
    (0..40).map(|number| run(agent, &format!("{agent}-{number}"))).collect()
}

fn steps(
    runs: &[Value],
    steps: std::ops::RangeInclusive<usize>,
    step: fn(&Value, usize) -> Value,
) -> Vec<Value> {
    steps.flat_map(|at| runs.iter().map(move |who| step(who, at))).collect()
}

/// Each distinct ruling, and on how many runs it was made how often.
const RULINGS: &str = "SELECT agent, step, verdict, count(*), count(DISTINCT run) FROM decisions WHERE decided_by = 'gate' GROUP BY 1, 2, 3 ORDER BY 1, 2";

#[tokio::test]
#[ignore = "needs services"]
async fn loops_are_caught_once_when_a_worker_and_a_gate_die_in_the_middle() {
    let mut plane = Plane::prepare(Backend::Cluster, "").await;
    for role in ["gateway", "gateway", "recorder", "detector", "gate", "detector", "gate"] {
        plane.spawn(role).await;
    }
    eventually("each worker and each gate has half of the partitions", async || {
        plane.processes[3..]
            .iter()
            .all(|process| process.share(process.roles).len() == 2)
            .then_some(())
    })
    .await;
    plane.observe(&steps(&runs("before"), 1..=20, stuck_step)).await;
    let undisturbed = plane.sql(RULINGS).await;
    assert!(undisturbed.last().unwrap().ends_with("escalate 40 40"), "{undisturbed:?}");

    let (looping, healthy) = (runs("during"), runs("healthy"));
    plane
        .observe(
            &[steps(&looping, 1..=3, stuck_step), steps(&healthy, 1..=10, healthy_step)].concat(),
        )
        .await;
    plane.emit(&steps(&looping, 4..=5, stuck_step)).await;
    assert_eq!(plane.processes.remove(3).roles, "detector");
    plane.emit(&steps(&looping, 6..=7, stuck_step)).await;
    assert_eq!(plane.processes.remove(3).roles, "gate");
    plane
        .observe(
            &[steps(&looping, 8..=20, stuck_step), steps(&healthy, 11..=20, healthy_step)].concat(),
        )
        .await;

    let same_again = undisturbed.iter().map(|ruling| ruling.replace("before", "during"));
    assert_eq!(
        plane.sql(RULINGS).await,
        undisturbed.iter().cloned().chain(same_again).collect::<Vec<_>>()
    );
    assert_eq!(plane.sql("SELECT count(*) FROM escalations").await, ["80"]);
    assert_eq!(
        [plane.may_act(&looping[0]).await, plane.may_act(&healthy[0]).await],
        ["paused", "allow"]
    );
}

#[tokio::test]
#[ignore = "needs services"]
async fn windows_are_rebuilt_when_redis_loses_them_and_nobody_is_paused_again() {
    let mut plane = Plane::start(Backend::Cluster, "").await;
    let (resumed, looping) = (run("billing", "resumed"), run("billing", "looping"));
    plane.observe(&stuck(&resumed, 1..=20)).await;
    plane.call("resume", json!({ "scope": { "run": "resumed" } })).await;
    plane.observe(&stuck(&looping, 1..=3)).await;

    plane.processes.clear();
    let mut redis = redis::Client::open(service("REDIS_URL"))
        .unwrap()
        .get_multiplexed_async_connection()
        .await
        .unwrap();
    let keys: Vec<String> = redis.keys(format!("{}:*", plane.stores.cluster().0)).await.unwrap();
    let () = redis.del(keys).await.unwrap();
    let plane = plane.with_usual_processes().await;

    plane.observe(&stuck(&looping, 4..=20)).await;
    assert!(plane.observe(&[healthy_step(&resumed, 21)]).await.is_empty());
    let stops = plane
        .sql("SELECT count(*), count(DISTINCT step) FROM decisions WHERE verdict = 'escalate'")
        .await;
    assert_eq!(stops, ["2 1"], "each run is stopped once, and at the same step");
}

#[tokio::test]
#[ignore = "needs services"]
async fn a_kill_works_with_either_store_down() {
    let mut plane = Plane::prepare(Backend::Cluster, "limits: {}").await;
    let (postgres, redis) =
        (Link::to(plane.stores.cluster().1).await, Link::to(&service("REDIS_URL")).await);
    plane.environment = vec![
        ("FLEETWARD_POSTGRES_URL", postgres.url.clone()),
        ("FLEETWARD_REDIS_URL", redis.url.clone()),
    ];
    let plane = plane.with_usual_processes().await;
    let answer_everywhere = async |agent, expected| {
        let who = with(&run(agent, agent), json!({ "lineage": {} }));
        eventually(expected, async || {
            ([plane.may_act(&who).await, plane.may_act(&who).await] == [expected; 2]).then_some(())
        })
        .await;
    };

    postgres.set_up(false);
    assert_eq!(plane.restrict("kill", json!({ "agent": "first" })).await["provisional"], true);
    answer_everywhere("first", "killed").await;
    answer_everywhere("bystander", "allow").await;
    postgres.set_up(true);
    plane
        .sql_becomes(
            "SELECT agent, decided_by, reason FROM decisions WHERE verdict = 'restrict'",
            &["first admin a drill"],
        )
        .await;

    redis.set_up(false);
    plane.restrict("kill", json!({ "agent": "second" })).await;
    answer_everywhere("second", "killed").await;
    answer_everywhere("bystander", "allow").await;
    assert!(plane.call("status", json!({})).await["problems"].to_string().contains("Redis"));
    redis.set_up(true);

    plane.call("resume", json!({ "scope": { "agent": "first" } })).await;
    answer_everywhere("first", "allow").await;
    plane.emit(&runaway(&run("third", "third"))).await;
    answer_everywhere("third", "paused").await;
}

#[tokio::test]
#[ignore = "needs services"]
async fn with_no_detectors_checks_go_on_and_say_so() {
    let mut plane = Plane::prepare(Backend::Cluster, "limits: { detector_wait: 50ms }").await;
    plane.spawn("gateway").await;
    let who = run("billing", "r1");
    plane.emit(&runaway(&who)).await;
    let answer = plane.call("check", with(&who, json!({ "tool": "note" }))).await;
    assert_eq!((&answer["verdict"], &answer["detectors_behind"]), (&json!("allow"), &json!(true)));

    plane.spawn("detector,gate").await;
    eventually("the backlog is judged", async || {
        (plane.may_act(&who).await == "paused").then_some(())
    })
    .await;
}

#[tokio::test]
#[ignore = "needs services"]
async fn any_producer_can_send_events_and_bad_records_go_to_dead_letters() {
    let plane = Plane::start(Backend::Cluster, "").await;
    let topic = |name| format!("{}.{name}", plane.stores.cluster().0);
    let mut kafka = ClientConfig::new();
    let producer: FutureProducer =
        kafka.set("bootstrap.servers", service("KAFKA")).create().unwrap();
    let encode =
        |event: &Value| serde_json::from_str::<Event>(&event.to_string()).unwrap().encode_to_vec();
    let who = run("billing", "r1");
    let secret = with(&started(&who), json!({ "args": { "password": "correct-horse-battery" } }));
    let records =
        [b"\xff\xffnot protobuf".to_vec(), encode(&started(&run("", "r1"))), encode(&secret)];
    for record in records.into_iter().chain(stuck(&who, 1..=20).iter().map(encode)) {
        producer
            .send(FutureRecord::to(&topic("ingest")).key("r1").payload(&record), Timeout::Never)
            .await
            .unwrap();
    }

    plane.sql_becomes("SELECT run FROM escalations", &["r1"]).await;
    plane
        .sql_becomes(
            "SELECT count(*), count(CASE WHEN args LIKE '%horse%' THEN 1 END) FROM events",
            &["21 0"],
        )
        .await;
    let consumer: StreamConsumer =
        kafka.set("group.id", topic("test")).set("auto.offset.reset", "earliest").create().unwrap();
    consumer.subscribe(&[&topic("dead-letters")]).unwrap();
    for (offset, cause) in [(0, "not a fleetward.v1.Event"), (1, "`agent` must not be empty")] {
        let letter = DeadLetter::decode(consumer.recv().await.unwrap().payload().unwrap()).unwrap();
        assert!(
            letter.reason.contains(cause) && letter.position.unwrap().offset == offset,
            "{letter:?}"
        );
    }
}

#[tokio::test]
#[ignore = "needs services"]
async fn a_gateway_that_alone_has_lost_postgres_hears_kills_and_vouches_for_nothing() {
    let mut plane = Plane::prepare(Backend::Cluster, "limits: {}").await;
    plane.spawn("").await;
    let postgres = Link::to(plane.stores.cluster().1).await;
    plane.environment = vec![("FLEETWARD_POSTGRES_URL", postgres.url.clone())];
    plane.spawn("gateway").await;
    let whole = plane.processes.remove(0);
    let at_the_other = async |call: &str, body: Value| {
        let request = reqwest::Client::builder()
            .no_proxy()
            .build()
            .unwrap()
            .post(format!("{}/v1/{call}", whole.url));
        request
            .bearer_auth(ADMIN_TOKEN)
            .json(&body)
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap();
    };
    let becomes = async |agent, expected| {
        let who = with(&run(agent, agent), json!({ "lineage": {} }));
        eventually(expected, async || (plane.may_act(&who).await == expected).then_some(())).await;
    };

    postgres.set_up(false);
    at_the_other("emit", json!({ "events": runaway(&run("spender", "spender")) })).await;
    becomes("spender", "unavailable").await;
    at_the_other(
        "restrict",
        json!({ "measure": "kill", "scope": { "agent": "billing" }, "reason": "a drill" }),
    )
    .await;
    becomes("billing", "killed").await;
    postgres.set_up(true);
    becomes("spender", "paused").await;
    becomes("bystander", "allow").await;
}
