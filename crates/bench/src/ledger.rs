//! What a long history costs: for a check, and to verify.

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::checks::{self, Way};
use crate::plane::Plane;
use crate::samples::Latencies;

const SHORT_HISTORY: usize = 10;
const SAMPLE_MEMORY_EVERY: Duration = Duration::from_millis(5);

/// With so many decisions in the ledger.
pub struct Figures {
    pub decisions: usize,
    pub check: Latencies,
    pub verify: Duration,
    /// Of the verifier's process. `None` where there is no `/proc`.
    pub peak_kilobytes: Option<usize>,
}

/// Measures one plane with a short history, and again with a long one.
pub async fn measure(plane: &Plane, long_history: usize) -> Result<[Figures; 2]> {
    Ok([after(plane, SHORT_HISTORY).await?, after(plane, long_history).await?])
}

async fn after(plane: &Plane, more_checks: usize) -> Result<Figures> {
    checks::fill(plane, more_checks).await?;
    let started = Instant::now();
    let (decisions, peak_kilobytes) = verify(plane).await?;
    let verify = started.elapsed();
    ensure!(decisions >= more_checks, "only {decisions} decisions were verified");
    let check = checks::latency(plane, Way::Sdk).await?;
    Ok(Figures { decisions, check, verify, peak_kilobytes })
}

async fn verify(plane: &Plane) -> Result<(usize, Option<usize>)> {
    let mut command = plane.command()?;
    let mut process =
        command.args(["ledger", "verify", "--json"]).stdout(Stdio::piped()).spawn()?;
    let mut peak = None;
    while process.try_wait()?.is_none() {
        peak = process
            .id()
            .and_then(|process| fleetward_testkit::kilobytes(process, "VmHWM"))
            .or(peak);
        tokio::time::sleep(SAMPLE_MEMORY_EVERY).await;
    }
    let report: Value = serde_json::from_slice(&process.wait_with_output().await?.stdout)?;
    ensure!(report["sound"] == true, "the ledger does not verify: {report}");
    Ok((report["decisions"].as_u64().context("no count of decisions")?.try_into()?, peak))
}
