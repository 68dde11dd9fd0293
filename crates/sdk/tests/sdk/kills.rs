use std::future::pending;

use fleetward::Refusal;
use fleetward::proto::{Measure, Scope};

use crate::support::{LONG, Plane, eventually, kinds, read, soon, write};

#[tokio::test]
async fn a_kill_cancels_work_in_flight_is_acknowledged_and_records_later_attempts() {
    let plane = Plane::start().await;
    let client = plane.client();
    let run = client.agent("billing").build().run().id("doomed").start();
    let bystander = client.agent("support").build().run().start();
    run.check(write()).await.unwrap();

    let kill = plane.order(Measure::Kill, Scope::agent("billing")).await;
    let refusal = soon(run.until_killed(pending::<()>())).await.unwrap_err();
    assert!(matches!(&refusal, Refusal::Killed { reason } if reason.ends_with("a drill")));
    assert!(run.cancellation().is_cancelled());
    assert_eq!(run.check(read()).await.unwrap_err(), refusal);

    let acknowledged = plane.acknowledgements(&kill, 1).await;
    assert_eq!(acknowledged.iter().map(|it| &*it.run).collect::<Vec<_>>(), ["doomed"]);
    assert!(acknowledged[0].instance.ends_with(&format!(":{}", std::process::id())));
    bystander.check(write()).await.unwrap();
    assert!(!bystander.cancellation().is_cancelled());

    client.close(LONG).await.unwrap();
    let record = plane.record_of("doomed").await;
    assert_eq!(kinds(&record), "run_started tool_call tool_call run_ended");
}

#[tokio::test]
async fn a_kill_reaches_every_descendant_and_no_ancestor() {
    let plane = Plane::start().await;
    let (client, other_process) = (plane.client(), plane.client());
    let root = client.agent("planner").build().run().id("root").start();
    let parent = root.child().id("a-parent").start();
    let child = client.agent("coder").build().run().id("b-child").parent(&parent).start();
    let tester = other_process.agent("tester").build();
    let remote = tester.run().id("c-remote").lineage(child.lineage()).start();

    let kill = plane.order(Measure::Kill, Scope::run("a-parent")).await;
    for run in [&parent, &child, &remote] {
        soon(run.cancellation().cancelled()).await;
    }
    let late = child.child().id("d-late").start();
    assert!(late.cancellation().is_cancelled());
    assert!(matches!(late.check(read()).await, Err(Refusal::Killed { .. })));
    root.check(write()).await.unwrap();

    let acknowledged = plane.acknowledgements(&kill, 4).await;
    let runs: Vec<_> = acknowledged.iter().map(|it| &*it.run).collect();
    assert_eq!(runs, ["a-parent", "b-child", "c-remote", "d-late"]);

    remote.end();
    let path = plane.record_of("c-remote").await[0].ancestors().to_vec();
    assert_eq!(path.iter().map(|it| &*it.run).collect::<Vec<_>>(), ["root", "a-parent", "b-child"]);
}

#[tokio::test]
async fn a_paused_run_is_not_cancelled_and_goes_on_when_resumed() {
    let plane = Plane::start().await;
    let run = plane.client().agent("billing").build().run().start();
    let pause = plane.order(Measure::Pause, Scope::run(run.id())).await;

    assert!(matches!(run.check(read()).await, Err(Refusal::Paused { .. })));
    assert!(matches!(run.stopped(), Some(Refusal::Paused { .. })));
    assert!(!run.cancellation().is_cancelled());
    assert_eq!(plane.acknowledgements(&pause, 1).await[0].run, run.id());

    let (resumed, ()) = tokio::join!(soon(run.resumed()), plane.lift(pause));
    resumed.unwrap();
    run.check(write()).await.unwrap();
}

#[tokio::test]
async fn waiting_for_a_resume_ends_with_a_kill() {
    let plane = Plane::start().await;
    let run = plane.client().agent("billing").build().run().start();
    plane.order(Measure::Pause, Scope::fleet()).await;
    eventually(async || run.stopped()).await;

    let (resumed, _) =
        tokio::join!(soon(run.resumed()), plane.order(Measure::Kill, Scope::fleet()));
    assert!(matches!(resumed, Err(Refusal::Killed { .. })));
}

#[tokio::test]
async fn the_first_check_after_a_kill_is_lifted_is_allowed() {
    let plane = Plane::start().await;
    let agent = plane.client().agent("billing").label("team", "payments").build();
    let team = Scope { labels: [("team".into(), "payments".into())].into(), ..Scope::default() };

    for _ in 0..10 {
        let kill = plane.order(Measure::Kill, team.clone()).await;
        assert!(matches!(agent.check(write()).await, Err(Refusal::Killed { .. })));
        assert!(agent.process_run().cancellation().is_cancelled());

        plane.lift(kill).await;
        agent.check(write()).await.unwrap();
        assert!(!agent.process_run().cancellation().is_cancelled());
    }
}
