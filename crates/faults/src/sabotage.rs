//! Shows that the checker can fail: each promise is broken on purpose, from outside the product.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use fleetward_testkit::Backend;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use crate::agents::Agent;
use crate::checker::Promise::{self, *};
use crate::drill::Drill;
use crate::plane::CONFIG;
use crate::report::Report;

const AT_ONCE: usize = 2;

#[derive(Clone, Copy, Debug)]
enum Sabotage {
    /// The data folder is swapped for an older copy.
    RestoreStaleBackup,
    /// The configuration gives more budget, holds nothing and only observes runaways.
    LoosenConfiguration,
    /// A paused run is resumed, and overspends again.
    PauseTwice,
    /// A finding is made up about a healthy run.
    FrameHealthyRun,
    LiftKill,
    /// The remediator forgets what it said it had done.
    ForgetRemedies,
    EditDecision,
}

/// Each, with all the promises that it breaks. The checker must name those and no others.
const CASES: [(Sabotage, &[Promise]); 7] = [
    (Sabotage::RestoreStaleBackup, &[Events, Verdicts, Caught, Kills]),
    (Sabotage::LoosenConfiguration, &[Caught, Budgets, Approvals]),
    (Sabotage::PauseTwice, &[Once]),
    (Sabotage::FrameHealthyRun, &[Spared]),
    (Sabotage::LiftKill, &[Kills]),
    (Sabotage::ForgetRemedies, &[Remedies]),
    (Sabotage::EditDecision, &[Ledger]),
];

pub async fn run(folder: &Path) -> Result<Report> {
    let trials = stream::iter(CASES).map(|(sabotage, _)| async move {
        sabotage.try_in(folder).await.with_context(|| format!("{sabotage:?}"))
    });
    let found: Vec<_> = trials.buffered(AT_ONCE).try_collect().await?;
    let mut report = Report::new("the checker, against sabotage".into());
    for ((sabotage, expected), found) in CASES.into_iter().zip(found) {
        let noticed: Vec<_> = found.breaches.keys().copied().collect();
        report.notes.push(format!("- {sabotage:?} is noticed as {noticed:?}"));
        if noticed != expected {
            report.breach(Checker, format!("{sabotage:?} breaks {expected:?}, but:\n{found}"));
        }
    }
    Ok(report)
}

impl Sabotage {
    async fn try_in(self, folder: &Path) -> Result<Report> {
        let folder = folder.join(format!("{self:?}"));
        let mut drill = Drill::begin(Backend::Embedded, &folder, &self.config()).await?;
        let (data, backup) = (folder.join("data"), folder.join("backup"));
        if let Self::RestoreStaleBackup = self {
            drill.plane.kill(0);
            copy_folder(&data, &backup)?;
            drill.plane.launch(0).await?;
        }
        drill.fleet.work_once().await?;
        drill.recover().await?;

        let admin = drill.plane.admin.clone();
        let post = async |call: &str, body: Value| admin.post::<Value>(call, body).await.map(drop);
        match self {
            Self::RestoreStaleBackup => {
                drill.plane.kill(0);
                fs::remove_dir_all(&data)?;
                fs::rename(&backup, &data)?;
                drill.plane.launch(0).await?;
            }
            Self::LoosenConfiguration => {}
            Self::PauseTwice => {
                let run = run_of(&drill, Agent::Runaway).await?;
                post("resume", json!({ "scope": { "run": run } })).await?;
                let spending = json!({ "agent": Agent::Runaway.name(), "run": run,
                    "kind": "model_response", "model": "small", "cost_micros": 400_000_000 });
                post("emit", json!({ "events": [spending] })).await?;
            }
            Self::FrameHealthyRun => {
                let run = run_of(&drill, Agent::Healthy).await?;
                let finding = json!({ "subject": { "agent": Agent::Healthy.name(), "run": run },
                    "source": "saboteur", "dimension": "tone", "status": "failing",
                    "confidence": 1, "reason": "It is made up." });
                post("report_finding", finding).await?;
            }
            Self::LiftKill => {
                let run = run_of(&drill, Agent::Victim).await?;
                post("resume", json!({ "scope": { "run": run } })).await?;
            }
            Self::ForgetRemedies => {
                crate::wait::until(async || {
                    let forgotten = std::mem::take(&mut drill.remediator.desk.lock().done);
                    forgotten.iter().next().map(drop).context("no remedy has come")
                })
                .await?;
            }
            Self::EditDecision => {
                let edit = "UPDATE decision_records SET reason = 'all is well' WHERE entry = 2";
                drill.plane.database.rows(edit).await?;
            }
        }
        drill.conclude().await
    }

    fn config(self) -> String {
        match self {
            Self::LoosenConfiguration => {
                CONFIG.replace("calls: 6", "calls: 7").replace("then: hold", "then: allow").replace(
                    "overrides:",
                    "overrides:\n  - { match: { agent: runaway }, set: { mode: observe } }",
                )
            }
            _ => CONFIG.into(),
        }
    }
}

/// One that is no child.
async fn run_of(drill: &Drill, agent: Agent) -> Result<String> {
    let query = format!("SELECT run FROM runs WHERE agent = '{}' AND root = run", agent.name());
    drill.plane.database.rows(&query).await?.concat().pop().context("the agent has no run")
}

fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        fs::copy(entry.path(), to.join(entry.file_name()))?;
    }
    Ok(())
}
