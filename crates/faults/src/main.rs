//! Breaks the `fleetward` binary that lies beside this one. See `docs/faults.md`.

mod agents;
mod api;
mod balancer;
mod checker;
mod drill;
mod fault;
mod fleet;
mod plane;
mod probes;
mod remediator;
mod report;
mod run;
mod sabotage;
mod soak;
mod stack;
mod told;
mod wait;

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::{Parser, ValueEnum};
use fastrand::Rng;
use fleetward_testkit::Backend;
use futures::future::join_all;
use tokio::signal::unix::{SignalKind, signal};

use crate::checker::Promise;
use crate::drill::Drill;
use crate::fault::Fault;
use crate::plane::CONFIG;
use crate::report::Report;

/// Runs a fleet against a real plane, breaks the plane, and checks its promises from outside.
/// With no flags it is the short run: a few faults, and a test of the checker itself.
#[derive(Parser)]
#[command(bin_name = "cargo xtask faults --")]
struct Args {
    /// Fixes which faults come, in what order and for how long
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Inject this many faults, of every kind, into the cluster, and a fifth as many when embedded
    #[arg(long, value_name = "N")]
    faults: Option<usize>,
    /// Only faults with this in their name
    #[arg(long, value_name = "TEXT", requires = "faults")]
    only: Option<String>,
    /// The least that a fault lasts
    #[arg(long, value_name = "SECONDS", default_value_t = 2)]
    lasting: u64,
    /// Inject nothing, and watch the memory of every role for this long
    #[arg(long, value_name = "MINUTES", conflicts_with = "faults")]
    soak: Option<u64>,
    /// Only this back end
    #[arg(long)]
    backend: Option<Backend>,
    /// The time between two steps of an agent
    #[arg(long, value_name = "MILLISECONDS", default_value_t = 400)]
    pace: u64,
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    let mut folder = tempfile::Builder::new().prefix("fleetward-faults-").tempdir()?;
    let mut terminate = signal(SignalKind::terminate())?;
    // Dropping the work ends every process that it started.
    let reports = tokio::select! {
        reports = args.run(folder.path()) => reports,
        _ = tokio::signal::ctrl_c() => bail!("interrupted"),
        _ = terminate.recv() => bail!("interrupted"),
    };
    reports.iter().for_each(|report| println!("{report}"));
    if reports.iter().all(Report::passes) {
        return Ok(());
    }
    folder.disable_cleanup(true);
    eprintln!("The replicas' logs are in {}", folder.path().display());
    bail!("a promise was broken with seed {}", args.seed)
}

impl Args {
    async fn run(&self, folder: &Path) -> Vec<Report> {
        let backends =
            self.backend.as_ref().map_or(Backend::value_variants(), std::slice::from_ref);
        let lanes = join_all(backends.iter().map(|backend| async move {
            let report = self.run_on(*backend, folder).await;
            report.unwrap_or_else(|why| Report::of_failure(backend.to_string(), &why))
        }));
        if self.faults.is_some() || self.soak.is_some() {
            return lanes.await;
        }
        let (mut reports, sabotage) = tokio::join!(lanes, sabotage::run(folder));
        reports.push(sabotage.unwrap_or_else(|why| Report::of_failure("sabotage".into(), &why)));
        reports
    }

    async fn run_on(&self, backend: Backend, folder: &Path) -> Result<Report> {
        let mut random = Rng::with_seed(self.seed);
        let mut drill = Drill::begin(backend, &folder.join(backend.to_string()), CONFIG).await?;
        drill.fleet.work(Duration::from_millis(self.pace));
        if let Some(minutes) = self.soak {
            soak::run(&mut drill, Duration::from_mins(minutes)).await?;
        } else {
            let faults = match self.faults {
                Some(count) => Fault::deal(backend, count, self.only.as_deref(), &mut random),
                None => Fault::few(backend, &mut random),
            };
            for (number, fault) in (1..).zip(&faults) {
                eprintln!("{backend} {number}/{}: {fault}", faults.len());
                let lasting =
                    Duration::from_secs(self.lasting) + Duration::from_millis(random.u64(..2000));
                if let Err(why) = drill.inject(*fault, lasting, &mut random).await {
                    drill.report.breach(Promise::Recovery, format!("{number}, {fault}: {why:#}"));
                    return Ok(drill.report);
                }
            }
        }
        drill.conclude().await
    }
}
