use std::collections::BTreeMap;

use fleetward::proto::{Finding, FindingStatus, MAX_REQUEST_BYTES, Measure, Scope};
use fleetward::{Call, Event, Refusal, Run};
use tokio::task::JoinSet;

use crate::support::{LONG, Plane, eventually, kinds, numbers, read, write};

#[tokio::test]
async fn a_run_is_recorded_as_it_happened() {
    let plane = Plane::start().await;
    let client = plane.client();
    let agent = client.agent("billing").version("1.4").label("team", "payments").build();
    let run = agent.run().id("whole").goal("Refund").end_user("c-12").label("tier", "gold").start();

    let permit = run.check(Call::model("large").at_most_tokens(200, 50)).await.unwrap();
    run.emit(permit.succeeded("refund it").tokens(120, 8).quality(0.9));
    let permit = run.check(write().call_id("call-1").enters("refunding")).await.unwrap();
    assert!(!run.observe(permit.failed("no such order")).await.unwrap().unrecorded());
    run.fail("gave up");

    let record = plane.record_of("whole").await;
    assert_eq!(
        kinds(&record),
        "run_started model_call model_response tool_call tool_result run_ended"
    );
    assert_eq!(record[0].goal, "Refund");
    assert_eq!((record[1].tokens(), &*record[3].state), (250, "refunding"));
    assert_eq!((&*record[2].model, record[2].tokens()), ("large", 128));
    assert_eq!((&*record[3].call_id, &*record[4].call_id), ("call-1", "call-1"));
    assert!(record[4].failed() && record[5].failed());
    for event in &record {
        assert_eq!((&*event.version, &*event.end_user, event.labels.len()), ("1.4", "c-12", 2));
    }
}

#[tokio::test]
async fn a_check_never_overtakes_its_runs_events() {
    let plane = Plane::start().await;
    let client = plane.client();
    for backlog in [1, 200, 3000] {
        let run = client.agent("billing").build().run().start();
        let id = run.id().to_owned();
        (0..backlog).for_each(|number| run.emit(Event::message(number)));
        run.check(write()).await.unwrap();
        run.end();

        let record = plane.record_of(&id).await;
        assert_eq!(numbers(&record), Vec::from_iter(0..backlog));
        assert_eq!(kinds(&record[backlog as usize + 1..]), "tool_call run_ended");
    }
}

#[tokio::test]
async fn concurrent_checks_each_get_their_own_answer() {
    let plane = Plane::start().await;
    plane.order(Measure::Kill, Scope::agent("killed")).await;
    let client = plane.client();
    let agents = [client.agent("healthy").build(), client.agent("killed").build()];

    let mut checks = JoinSet::new();
    for number in 0..2000 {
        let run = agents[number % 2].run().start();
        checks.spawn(async move { (number, run.check(write()).await) });
    }
    for (number, answer) in checks.join_all().await {
        match answer {
            Ok(_) => assert_eq!(number % 2, 0),
            Err(refusal) => assert!(number % 2 == 1 && matches!(refusal, Refusal::Killed { .. })),
        }
    }
    client.close(LONG).await.unwrap();
}

#[tokio::test]
async fn a_call_that_cannot_be_judged_is_refused_and_the_next_is_not() {
    let plane = Plane::start().await;
    let agent = plane.client().agent("billing").build();
    let nameless = Call::tool("", ());
    let not_json = Call::tool("refund", BTreeMap::from([((1, 2), 3)]));
    let huge = Call::tool("refund", "x".repeat(MAX_REQUEST_BYTES));

    for call in [nameless, not_json, huge] {
        assert!(matches!(agent.check(call.read_only()).await, Err(Refusal::Invalid { .. })));
    }
    agent.check(write()).await.unwrap();
}

#[tokio::test]
async fn a_steer_is_handed_over_once_and_a_reroute_outlasts_an_outage() {
    let plane = Plane::configured(
        "defaults:
           gate:
             custom:
               rambling: { remedies: [steer], advice: Be brief. }
               slow: { remedies: [reroute], reroute_to: small }",
    )
    .await;
    let run = plane.client().agent("billing").build().run().start();
    run.check(read()).await.unwrap();

    report(&plane, &run, "rambling").await;
    report(&plane, &run, "slow").await;
    let permit = eventually(async || {
        Some(run.check(Call::model("large")).await.unwrap()).filter(|it| it.model() == "small")
    })
    .await;
    assert_eq!(permit.take_steers(), ["It is rambling. Be brief."]);
    assert!(run.check(read()).await.unwrap().take_steers().is_empty());

    plane.cut();
    let permit = run.check(Call::model("large")).await.unwrap();
    assert_eq!(permit.model(), "small");
    assert!(permit.take_steers().is_empty());
}

async fn report(plane: &Plane, run: &Run, dimension: &str) {
    let finding = Finding {
        source: "test".into(),
        dimension: dimension.into(),
        status: FindingStatus::Failing.into(),
        confidence: 1.0,
        reason: format!("It is {dimension}."),
        subject: run.lineage().ancestors.pop(),
        ..Finding::default()
    };
    plane.operator().report_finding(finding).await.unwrap();
}
