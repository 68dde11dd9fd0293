use std::thread;
use std::time::{Duration, Instant};

use fleetward::proto::{self, EventKind, MAX_REQUEST_BYTES};
use fleetward::{Client, Event, Refusal, Settings};

use crate::support::{LONG, Plane, eventually, kinds, numbers, patient, read, write};

#[tokio::test(flavor = "multi_thread")]
async fn a_restart_under_a_running_agent_loses_and_doubles_nothing() {
    const EVENTS: u32 = 4000;
    let mut plane = Plane::start().await;
    let client = plane.client();
    let run = client.agent("billing").build().run().id("busy").start();
    let (progress, mut reached) = tokio::sync::watch::channel(0);

    let agent = tokio::spawn(async move {
        for number in 0..EVENTS {
            run.emit(Event::message(number));
            if number % 100 == 0 {
                run.check(read()).await.unwrap();
                progress.send_replace(number);
            }
        }
        run
    });
    for milestone in [100, EVENTS / 2] {
        reached.wait_for(|number| *number >= milestone).await.unwrap();
        plane = plane.restart().await;
    }
    let run = agent.await.unwrap();
    run.check(write()).await.unwrap();
    client.close(LONG).await.unwrap();

    let record = plane.record_of("busy").await;
    assert_eq!(numbers(&record), Vec::from_iter(0..EVENTS));
    assert_eq!(record.iter().filter(|it| it.kind() == EventKind::ToolCall).count(), 40 + 1);
}

#[tokio::test]
async fn throttled_events_arrive_whole_and_in_order() {
    let plane = Plane::configured("limits: { events_per_second: 2000 }").await;
    let client = plane.client();
    let run = client.agent("billing").build().run().id("chatty").start();
    (0..4500).for_each(|number| run.emit(Event::message(number)));
    client.close(LONG).await.unwrap();

    assert_eq!(numbers(&plane.record_of("chatty").await), Vec::from_iter(0..4500));
}

#[tokio::test]
async fn overflow_is_recorded_as_a_gap() {
    let plane = Plane::start().await;
    plane.cut();
    let client = plane.client_with(Settings { buffer_events: 4, ..patient() });
    let run = client.agent("billing").build().run().id("gappy").start();
    (0..10).for_each(|number| run.emit(Event::message(number)));
    assert_eq!(client.dropped_events(), 7);

    plane.reconnect();
    client.flush(LONG).await.unwrap();
    run.check(write()).await.unwrap();
    run.end();

    let record = plane.record_of("gappy").await;
    assert_eq!(kinds(&record), "run_started message message message tool_call run_ended");
    assert_eq!(record.iter().map(|it| it.dropped_before).collect::<Vec<_>>(), [0, 0, 0, 0, 7, 0]);
}

#[tokio::test]
async fn bad_and_huge_events_hold_up_nothing() {
    let plane = Plane::start().await;
    let client = plane.client();
    let run = client.agent("billing").build().run().id("sloppy").start();
    run.emit(proto::Event::default());
    run.emit(Event::tool_result("dump", (), "x".repeat(MAX_REQUEST_BYTES)));
    client.flush(LONG).await.unwrap();
    run.end();

    let record = plane.record_of("sloppy").await;
    assert_eq!(kinds(&record), "run_started tool_result run_ended");
    assert!(record[1].result.as_ref().unwrap().text.contains("bytes not sent"));
    assert_eq!(record.iter().map(|it| it.dropped_before).sum::<u32>(), 1);
}

#[tokio::test]
async fn a_failed_flush_says_why_and_the_events_keep_their_age() {
    let plane = Plane::start().await;
    plane.cut();
    let client = plane.client();
    let run = client.agent("billing").build().run().id("late").start();
    let emitted = Instant::now();

    let failure = eventually(async || {
        client.flush(Duration::from_millis(50)).await.err().filter(|it| it.cause.is_some())
    })
    .await;
    assert_eq!(failure.unsent, 1);
    assert!(matches!(failure.cause, Some(Refusal::Unavailable { .. })));

    let waited = emitted.elapsed();
    plane.reconnect();
    run.end();
    let started = &plane.record_of("late").await[0];
    assert!(u128::from(started.buffered_ms) >= waited.as_millis());
}

#[tokio::test]
async fn closing_ends_the_runs_that_are_still_held() {
    let plane = Plane::start().await;
    let client = plane.client();
    let agent = client.agent("billing").build();
    agent.emit(Event::message(1));
    client.close(LONG).await.unwrap();

    assert_eq!(agent.check(read()).await.unwrap_err(), Refusal::OutOfTouch);
    assert!(agent.process_run().cancellation().is_cancelled());
    let record = plane.record_of(agent.process_run().id()).await;
    assert_eq!(kinds(&record), "run_started message run_ended");
}

#[tokio::test]
async fn events_are_sent_when_the_agents_runtime_shuts_down() {
    let plane = Plane::start().await;
    let connection = plane.connection();
    let program = thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let client = Client::new(connection, Settings { drop_timeout: LONG, ..patient() }).unwrap();
        let run = client.agent("billing").build().run().id("hasty").start();
        (0..2500).for_each(|number| run.emit(Event::message(number)));
        runtime.spawn(async move {
            let _held_to_the_end = (client, run);
            std::future::pending::<()>().await;
        });
    });
    eventually(async || program.is_finished().then_some(())).await;
    program.join().unwrap();
    plane.cut();

    assert_eq!(numbers(&plane.record_of("hasty").await), Vec::from_iter(0..2500));
}
