//! Looking at the plane from outside while it is broken, and while it recovers.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fleetward::Client;
use fleetward::proto::{CheckResponse, EmitResponse, Event, Restriction, StatusResponse};
use fleetward_testkit::Database;
use futures::future::{join_all, try_join_all};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::agents::{model_call, read, write};
use crate::api::Api;
use crate::fleet::Fleet;
use crate::plane::Plane;
use crate::run::{Answer, Run, Way, fresh_id};
use crate::wait::{self, PATIENCE};

/// Each has a connection of its own.
const LISTENERS: usize = 20;

/// A run in each partition, by which to tell that all of them are being read.
pub struct Canaries {
    admin: Api,
    database: Database,
    runs: BTreeMap<u32, String>,
}

fn chirp(run: &str, id: &str) -> Value {
    json!({ "events": [{ "agent": "canary", "run": run, "id": id, "kind": "custom", "lineage": {} }] })
}

impl Canaries {
    pub async fn place(Plane { admin, database, .. }: &Plane, partitions: usize) -> Result<Self> {
        let mut runs = BTreeMap::new();
        wait::until(async || {
            let run = fresh_id("canary");
            let emitted: EmitResponse = admin.post("emit", chirp(&run, "first")).await?;
            runs.insert(emitted.position.context("an event has no position")?.partition, run);
            ensure!(runs.len() == partitions, "a partition gets no events");
            Ok(())
        })
        .await?;
        Ok(Self { admin: admin.clone(), database: database.clone(), runs })
    }

    /// How long until a new event in each partition has been through a detector, a gate and a
    /// recorder.
    pub async fn all_pass(&self) -> Result<Duration> {
        let started = Instant::now();
        let id = &fresh_id("chirp");
        wait::until(async || {
            let status: StatusResponse = self.admin.post("status", json!({})).await?;
            ensure!(status.problems.is_empty(), "{:?}", status.problems);
            Ok(())
        })
        .await?;
        try_join_all(self.runs.values().map(|run| self.is_judged(run, id))).await?;
        let runs = self.runs.values().cloned().collect::<Vec<_>>().join("', '");
        let query = format!("SELECT run FROM events WHERE run IN ('{runs}') AND id = '{id}'");
        wait::until(async || {
            let recorded = self.database.rows(&query).await?;
            ensure!(recorded.len() == self.runs.len(), "recording has not resumed");
            Ok(())
        })
        .await?;
        Ok(started.elapsed())
    }

    /// A check says whether the gate has got past its run's events, however long ago they came.
    async fn is_judged(&self, run: &str, id: &str) -> Result<()> {
        wait::until(async || self.admin.post::<Value>("emit", chirp(run, id)).await.map(drop))
            .await?;
        wait::until(async || {
            let call = Event { agent: "canary".into(), run: run.into(), ..read() };
            let answer: CheckResponse = self.admin.post("check", call).await?;
            ensure!(!answer.detectors_behind, "detection has not resumed");
            Ok(())
        })
        .await
        .map(drop)
    }
}

/// Connected agents that wait to be killed.
pub struct Listeners(Vec<Client>);

/// One run on each of the listeners' connections.
pub struct Doomed {
    label: String,
    runs: Vec<fleetward::Run>,
}

impl Listeners {
    pub fn connect(fleet: &Fleet) -> Result<Self> {
        (0..LISTENERS).map(|_| fleet.new_client()).collect::<Result<_>>().map(Self)
    }

    pub async fn start_runs(&self) -> Result<Doomed> {
        let label = fresh_id("drill");
        let start = |it: &Client| it.agent("listener").build().run().label("drill", &label).start();
        let runs: Vec<_> = self.0.iter().map(start).collect();
        // A recorded check shows that the client is in touch, and makes it watch again at once.
        try_join_all(
            runs.iter()
                .map(|run| wait::until(async move || Ok(run.check(write()).await.map(drop)?))),
        )
        .await?;
        Ok(Doomed { label, runs })
    }
}

impl Doomed {
    /// From calling for the kill until the last run is cancelled.
    pub async fn kill(self, admin: &Api) -> Result<Duration> {
        let scope = json!({ "labels": { "drill": self.label } });
        let kill = json!({ "measure": "kill", "scope": scope, "reason": "a drill" });
        let started = Instant::now();
        let heard = async {
            let cancelled = self.runs.iter().map(|run| run.cancellation().cancelled_owned());
            timeout(PATIENCE / 4, join_all(cancelled)).await.map(|_| started.elapsed())
        };
        let (answer, heard) = tokio::join!(admin.post::<Restriction>("restrict", kill), heard);
        heard.with_context(|| format!("a kill did not reach every agent; it got {answer:?}"))
    }
}

/// An agent starts now, on each way in, and makes a read and a model call. Returns how long each
/// check took.
pub async fn newcomers_go_on(fleet: &Fleet) -> Result<Vec<Duration>> {
    let mut waits = Vec::new();
    for way in [Way::Sdk(fleet.new_client()?), Way::Http(fleet.new_api()?)] {
        let run = Run::start("newcomer", "", &way, &fleet.told);
        for call in [read(), model_call()] {
            let started = Instant::now();
            let answer = run.check(call).await;
            ensure!(answer == Answer::Allowed, "a read or a model call got {answer:?}");
            waits.push(started.elapsed());
        }
    }
    Ok(waits)
}
