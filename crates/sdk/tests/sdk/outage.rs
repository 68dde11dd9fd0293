use std::time::Duration;

use fleetward::proto::{CreateTokenRequest, Measure, RevokeTokenRequest, Role, Scope};
use fleetward::{Call, Client, Event, Recall, Refusal, Settings};

use crate::support::{LONG, Plane, eventually, kinds, patient, read, soon, write};

#[tokio::test]
async fn reads_and_model_calls_go_on_and_everything_is_recorded_later() {
    let plane = Plane::start().await;
    let client = plane.client();
    let run = client.agent("billing").build().run().id("cut-off").start();
    assert!(!run.check(write()).await.unwrap().guidance().unrecorded());

    plane.cut();
    assert!(run.check(read()).await.unwrap().guidance().unrecorded());
    assert!(run.check(Call::model("small")).await.unwrap().guidance().unrecorded());
    assert!(matches!(run.check(write()).await, Err(Refusal::Unavailable { .. })));
    assert!(run.observe(Event::message("still here")).await.unwrap().unrecorded());

    plane.reconnect();
    assert!(!run.check(write()).await.unwrap().guidance().unrecorded());
    run.end();
    let record = plane.record_of("cut-off").await;
    assert_eq!(
        kinds(&record),
        "run_started tool_call tool_call model_call custom message tool_call run_ended"
    );
    assert_eq!(record[4].tool, "refund");
    assert!(record[4].result.as_ref().unwrap().text.contains("refused_by_sdk"));
}

#[tokio::test]
async fn a_long_backlog_does_not_make_checks_wait_out_the_outage() {
    let plane = Plane::start().await;
    plane.cut();
    let client = plane.client_with(Settings { check_timeout: LONG * 2, ..patient() });
    let run = client.agent("billing").build().run().start();
    (0..2000).for_each(|number| run.emit(Event::message(number)));

    assert!(soon(run.check(read())).await.unwrap().guidance().unrecorded());
}

#[tokio::test]
async fn the_rule_and_the_kills_last_heard_bind_runs_begun_in_the_outage() {
    let plane = Plane::configured(
        "overrides:
          - { match: { agent: strict }, set: { outage: deny } }
          - { match: { agent: lenient }, set: { outage: allow } }",
    )
    .await;
    plane.order(Measure::Kill, Scope::agent("killed")).await;
    let client = plane.client();
    let [strict, lenient, killed] =
        ["strict", "lenient", "killed"].map(|it| client.agent(it).build());
    // Standings come in the order asked for, so the agents' own have come by then.
    soon(killed.process_run().cancellation().cancelled()).await;

    plane.cut();
    let refused = strict.run().start().check(read()).await;
    assert!(matches!(refused, Err(Refusal::Unavailable { .. })));
    lenient.run().start().check(write()).await.unwrap();
    let run = killed.run().start();
    assert!(run.cancellation().is_cancelled());
    assert!(matches!(run.check(read()).await, Err(Refusal::Killed { .. })));
}

#[tokio::test]
async fn a_wrong_token_is_an_error_and_stays_one_in_an_outage() {
    let plane = Plane::start().await;
    let client = Client::new(plane.connection().with_token("wrong"), patient()).unwrap();
    let run = client.agent("billing").build().run().start();
    assert!(matches!(run.check(read()).await, Err(Refusal::Unauthorized { .. })));

    plane.cut();
    assert!(matches!(run.check(read()).await, Err(Refusal::Unauthorized { .. })));
}

#[tokio::test]
async fn a_token_speaks_only_for_its_agent_and_only_until_it_is_revoked() {
    let plane = Plane::start().await;
    let token = CreateTokenRequest {
        name: "billing".into(),
        role: Role::Agent.into(),
        agents: vec!["billing".into()],
        ..CreateTokenRequest::default()
    };
    let secret = plane.operator().create_token(token).await.unwrap().into_inner().secret;
    let client = Client::new(plane.connection().with_token(secret), patient()).unwrap();
    let (own, other) = (client.agent("billing").build(), client.agent("support").build());
    assert!(matches!(other.check(read()).await, Err(Refusal::Unauthorized { .. })));
    own.check(write()).await.unwrap();

    plane.operator().revoke_token(RevokeTokenRequest { name: "billing".into() }).await.unwrap();
    let refusal = eventually(async || own.check(read()).await.err()).await;
    assert!(matches!(refusal, Refusal::Unauthorized { .. }));

    plane.cut();
    assert!(matches!(own.check(read()).await, Err(Refusal::Unauthorized { .. })));
}

#[tokio::test]
async fn a_long_silence_stops_the_agent_until_the_plane_is_back() {
    let plane = Plane::start().await;
    plane.cut();
    let client = plane.client_with(Settings { silence_limit: Duration::from_secs(3), ..patient() });
    let run = client.agent("billing").build().run().start();

    soon(run.cancellation().cancelled()).await;
    assert_eq!(run.check(read()).await.unwrap_err(), Refusal::OutOfTouch);

    plane.reconnect();
    run.check(write()).await.unwrap();
}

#[tokio::test]
async fn a_dead_connection_is_replaced_and_the_kill_gets_through() {
    let plane = Plane::start().await;
    let client =
        plane.client_with(Settings { heartbeat_timeout: Duration::from_secs(2), ..patient() });
    let run = client.agent("billing").build().run().id("stuck").start();
    client.flush(LONG).await.unwrap();

    plane.hang();
    // Only a missing heartbeat can end this check before its own, far longer timeout.
    assert!(run.check(read()).await.unwrap().guidance().unrecorded());
    plane.order(Measure::Kill, Scope::fleet()).await;
    plane.reconnect();

    soon(run.cancellation().cancelled()).await;
    run.end();
    assert_eq!(kinds(&plane.record_of("stuck").await), "run_started tool_call run_ended");
}

#[tokio::test]
async fn a_check_that_gets_no_answer_follows_the_outage_rule() {
    let plane = Plane::start().await;
    plane.hang();
    let client =
        plane.client_with(Settings { check_timeout: Duration::from_millis(50), ..patient() });
    let agent = client.agent("billing").build();

    assert!(agent.check(read()).await.unwrap().guidance().unrecorded());
    assert!(matches!(agent.check(write()).await, Err(Refusal::Unavailable { .. })));
}

#[tokio::test]
async fn what_could_not_be_learned_is_still_recorded() {
    let plane = Plane::start().await;
    let run = plane.client().agent("billing").build().run().id("reader").start();
    let email = |bank| Event::observation("inbox", "Acme has moved").claim("Acme", "bank", bank);
    assert!(matches!(run.learn(email("")).await, Err(Refusal::Invalid { .. })));

    plane.cut();
    assert!(matches!(run.learn(email("Southbank")).await, Err(Refusal::Unavailable { .. })));
    assert!(matches!(run.recall(Recall::all()).await, Err(Refusal::Unavailable { .. })));
    plane.reconnect();
    run.clone().end();
    assert_eq!(
        kinds(&plane.record_of("reader").await),
        "run_started observation observation run_ended"
    );
}
