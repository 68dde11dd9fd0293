//! Measures the `fleetward` binary that lies beside this one. See `docs/performance.md`.

mod backend;
mod checks;
mod commands;
mod corpus;
mod detection;
mod events;
mod floors;
mod hook;
mod ledger;
mod llm_proxy;
mod load;
mod mcp;
mod peers;
mod plan;
mod plane;
mod report;
mod restrictions;
mod samples;
mod usage;
mod workload;

use anyhow::{Result, anyhow};
use clap::Parser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use crate::plan::Plan;
use crate::report::Report;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> Result<()> {
    let (plan, mut report) = (Plan::parse(), Report::default());
    if plan.mcp_server {
        return mcp::serve();
    }
    allow_many_connections();
    let mut terminate = signal(SignalKind::terminate())?;
    // Dropping the work ends the plane that it started.
    let outcome = tokio::select! {
        outcome = plan.measure(&mut report) => outcome,
        _ = tokio::signal::ctrl_c() => Err(anyhow!("interrupted")),
        _ = terminate.recv() => Err(anyhow!("interrupted")),
    };
    // What was measured before a failure still stands.
    print!("{report}");
    outcome
}

/// Ten thousand watchers pass the usual limit on open files. The plane inherits ours.
fn allow_many_connections() {
    const FILES: u64 = 12_000;
    let limit = getrlimit(Resource::Nofile);
    let raised = Rlimit { current: limit.current.map(|files| files.max(FILES)), ..limit };
    if let Err(error) = setrlimit(Resource::Nofile, raised) {
        eprintln!("warning: cannot allow {FILES} open files: {error}");
    }
}
