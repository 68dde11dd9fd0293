//! Each remedy reaches its remediator at least once, under one key, or else a person.

use std::sync::Arc;

use fleetward_proto::remediator_server::{Remediator, RemediatorServer};
use fleetward_proto::{RemediateRequest, RemediateResponse};
use parking_lot::Mutex;
use serde_json::json;
use tokio::net::TcpListener;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};

use crate::harness::*;

on_both_backends!(
    a_remedy_is_retried_under_one_key_and_undone_when_lifted,
    a_remedy_in_flight_survives_a_crash,
    a_remediator_that_keeps_failing_escalates_once,
    a_dead_remediator_pauses_no_run_that_was_only_steered,
    a_rollback_that_nothing_can_carry_out_escalates,
    a_person_rolls_back_from_the_console,
);

#[derive(Clone, Copy)]
enum Answer {
    Done,
    Fail,
    Hang,
}

/// Answers by its script, and then with the script's last answer.
struct Scripted {
    script: &'static [Answer],
    heard: Arc<Mutex<Vec<String>>>,
}

impl Scripted {
    async fn answer(
        &self,
        call: &str,
        request: Request<RemediateRequest>,
    ) -> Result<Response<RemediateResponse>, Status> {
        assert!(request.metadata().contains_key("grpc-timeout"));
        let RemediateRequest { idempotency_key, remedy, .. } = request.into_inner();
        let earlier = self.heard.lock().len();
        self.heard.lock().push(format!("{call} {} {idempotency_key}", remedy.unwrap().measure()));
        match self.script[earlier.min(self.script.len() - 1)] {
            Answer::Done => Ok(Response::new(RemediateResponse { note: "scaled to zero".into() })),
            Answer::Fail => {
                Err(Status::internal("GET https://deploy.test/x?key=0123456789abcdefghij failed"))
            }
            Answer::Hang => std::future::pending().await,
        }
    }
}

#[tonic::async_trait]
impl Remediator for Scripted {
    async fn remediate(
        &self,
        request: Request<RemediateRequest>,
    ) -> Result<Response<RemediateResponse>, Status> {
        self.answer("do", request).await
    }

    async fn undo(
        &self,
        request: Request<RemediateRequest>,
    ) -> Result<Response<RemediateResponse>, Status> {
        self.answer("undo", request).await
    }
}

/// Only the agent `research` has the remediator.
async fn start(
    backend: Backend,
    attempts: u32,
    gate: &str,
    script: &'static [Answer],
) -> (Plane, Arc<Mutex<Vec<String>>>) {
    let config = format!(
        "remediation: {{ backoff: 10ms, deadline: 3s, attempts: {attempts} }}\ndefaults: {{ gate: {{ {gate} }} }}\n\
         overrides: [{{ match: {{ agent: research }}, set: {{ remediator: ops }} }}]"
    );
    let mut plane = Plane::prepare(backend, &config).await;
    let (listener, heard) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::default());
    plane
        .environment
        .push(("FLEETWARD_REMEDIATORS", format!("ops=http://{}", listener.local_addr().unwrap())));
    let service = RemediatorServer::new(Scripted { script, heard: Arc::clone(&heard) });
    tokio::spawn(
        tonic::transport::Server::builder()
            .serve_with_incoming(service, TcpIncoming::from(listener)),
    );
    (plane.with_usual_processes().await, heard)
}

const CALLS: &str = "SELECT measure, status, note FROM remediations ORDER BY id";
const ROLLBACK: &str = "allow: [rollback], cost: { remedies: [rollback] }";

async fn a_remedy_is_retried_under_one_key_and_undone_when_lifted(backend: Backend) {
    let (plane, heard) = start(backend, 10, "", &[Answer::Fail, Answer::Hang, Answer::Done]).await;
    plane.observe(&runaway(&run("support", "s1"))).await;
    plane.observe(&runaway(&run("research", "r1"))).await;
    plane.sql_becomes(CALLS, &["pause done scaled to zero"]).await;

    let key =
        text(&plane.call("resume", json!({ "scope": { "run": "r1" } })).await["lifted"][0]["id"]);
    plane.sql_becomes(CALLS, &["pause done scaled to zero"; 2]).await;
    let mut heard = heard.lock().clone();
    assert!(heard.len() >= 4);
    heard.dedup();
    assert_eq!(heard, [format!("do pause {key}"), format!("undo pause {key}_undo")]);
}

async fn a_remedy_in_flight_survives_a_crash(backend: Backend) {
    let (mut plane, heard) = start(backend, 10, "", &[Answer::Hang, Answer::Done]).await;
    plane.observe(&runaway(&run("research", "r1"))).await;
    eventually("the call is made", async || heard.lock().first().cloned()).await;
    plane.crash_and_restart().await;

    plane.sql_becomes(CALLS, &["pause done scaled to zero"]).await;
    assert_eq!(plane.sql("SELECT count(*) FROM decisions").await, ["1"]);
    let heard = heard.lock();
    assert!(heard.len() >= 2 && heard.iter().all(|call| *call == heard[0]), "{heard:?}");
}

async fn a_remediator_that_keeps_failing_escalates_once(backend: Backend) {
    let (plane, _) = start(backend, 3, ROLLBACK, &[Answer::Fail]).await;
    let who = run("research", "r1");
    plane.observe(&runaway(&who)[..1]).await;
    plane
        .sql_becomes("SELECT measure, status, attempts FROM remediations", &["rollback failed 3"])
        .await;

    let escalations = plane.sql("SELECT reason FROM escalations").await;
    assert_eq!(escalations.len(), 1);
    assert!(
        escalations[0].contains("`ops` did not carry out the rollback in 3 attempts"),
        "{escalations:?}"
    );
    assert!(!(escalations[0].clone() + &plane.processes[0].log()).contains("0123456789abcdefghij"));
    eventually("the run is paused", async || (plane.may_act(&who).await == "paused").then_some(()))
        .await;
}

async fn a_rollback_that_nothing_can_carry_out_escalates(backend: Backend) {
    let (plane, _) = start(backend, 3, ROLLBACK, &[Answer::Done]).await;
    assert_eq!(plane.observe(&runaway(&run("support", "s1"))).await, ["pause"]);
    assert_eq!(plane.sql("SELECT verdict, measure FROM decisions").await, ["escalate pause"]);
    assert!(plane.sql(CALLS).await.is_empty());
}

async fn a_dead_remediator_pauses_no_run_that_was_only_steered(backend: Backend) {
    let (plane, _) = start(backend, 2, "", &[Answer::Fail]).await;
    let who = run("research", "r1");
    assert_eq!(plane.observe(&stuck(&who, 1..=4)).await, ["steer"]);
    plane.sql_becomes("SELECT run FROM escalations", &["r1"]).await;
    assert_eq!(plane.observe(&[healthy_step(&who, 5)]).await, ["steer"]);
}

async fn a_person_rolls_back_from_the_console(backend: Backend) {
    let (plane, heard) = start(backend, 10, "", &[Answer::Done]).await;
    plane.observe(&stuck(&run("support", "s1"), 1..=20)).await;
    plane.observe(&stuck(&run("research", "r1"), 1..=20)).await;
    plane.settle().await;
    let console = Console::sign_in(&plane, ADMIN_TOKEN).await;
    let page_of = async |agent| {
        let listed = plane.call("list_escalations", json!({ "agent": agent })).await;
        format!("/escalations/{}", text(&listed["escalations"][0]["id"]))
    };

    let (status, refusal) = console.post(&page_of("support").await, "action=roll_back").await;
    assert!(status == 400 && refusal.contains("to carry out a rollback"), "{refusal}");
    let (_, order) = console.post(&page_of("research").await, "action=roll_back").await;
    eventually("the page shows the remediator's answer", async || {
        console.page(&order).await.contains("scaled to zero").then_some(())
    })
    .await;
    let key = order.trim_start_matches("/restrictions/");
    assert!(heard.lock().contains(&format!("do rollback {key}")));

    // Resuming the run undoes the gate's remedies, and leaves the person's rollback alone.
    console.post(&page_of("research").await, "action=resume").await;
    assert_eq!(plane.may_act(&run("research", "r1")).await, "allow");
    assert_eq!(
        plane.sql("SELECT status FROM remediations WHERE measure = 'rollback'").await,
        ["done"]
    );
}
