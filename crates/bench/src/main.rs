//! Measures the `fleetward` binary that lies beside this one. See `docs/performance.md`.

mod backend;
mod checks;
mod events;
mod floors;
mod hook;
mod ledger;
mod plane;
mod report;
mod restrictions;
mod samples;
mod workload;

use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::{Parser, ValueEnum};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use crate::backend::Backend;
use crate::checks::Way;
use crate::floors::Floors;
use crate::plane::Plane;
use crate::report::{Report, grouped};
use crate::workload::Size;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A measurement that takes this long is stuck.
const PATIENCE: Duration = Duration::from_mins(1);
/// A million checks take longer.
const LEDGER_PATIENCE: Duration = Duration::from_mins(10);

/// Measures a real `fleetward serve`, and prints the figures as Markdown.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench --")]
struct Args {
    /// Measure only this back end
    #[arg(long)]
    backend: Option<Backend>,
    /// Take only these figures
    #[arg(long, value_delimiter = ',')]
    only: Vec<Group>,
    /// Send a twentieth of the events: enough to try a debug build, too few to quote
    #[arg(long)]
    smoke: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Group {
    SmallEvents,
    LargeEvents,
    CheckLatency,
    CheckPeak,
    Hook,
    Pause,
    Kill,
    Ledger,
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    allow_many_connections();
    let mut terminate = signal(SignalKind::terminate())?;
    // Dropping the work ends the plane that it started.
    let report = tokio::select! {
        report = args.measure() => report?,
        _ = tokio::signal::ctrl_c() => bail!("interrupted"),
        _ = terminate.recv() => bail!("interrupted"),
    };
    print!("{report}");
    Ok(())
}

impl Args {
    async fn measure(&self) -> Result<Report> {
        let mut report = Report::default();
        for &backend in Backend::value_variants() {
            if self.backend.is_none_or(|only| only == backend) {
                self.measure_on(backend, &mut report).await?;
            }
        }
        Ok(report)
    }

    async fn measure_on(&self, backend: Backend, report: &mut Report) -> Result<()> {
        let wanted = |group| self.only.is_empty() || self.only.contains(&group);
        let scaled = |events: usize| if self.smoke { events / 20 } else { events };

        let floors = Floors::measure(backend).await.context("cannot measure the floors")?;
        let mut report = report.section(backend, floors);
        if backend == Backend::Cluster {
            // A broker that has just started runs its Java uncompiled.
            let warm_up = async |plane: &Plane| checks::peak(plane, Way::Sdk).await;
            on_fresh_plane(backend, "warming up", warm_up).await?;
        }

        for (group, size, count) in
            [(Group::SmallEvents, Size::Small, 200_000), (Group::LargeEvents, Size::Large, 50_000)]
        {
            let count = scaled(count);
            for runs in [100, count / 4].into_iter().filter(|_| wanted(group)) {
                let name = format!("{size}, {} runs", grouped(runs));
                let send = async |plane: &Plane| events::measure(plane, size, count, runs).await;
                report.events(&name, on_fresh_plane(backend, &name, send).await?);
            }
        }
        if wanted(Group::CheckLatency) {
            for way in [Way::Http, Way::Sdk, Way::SdkAfterResult] {
                let ask = async |plane: &Plane| checks::latency(plane, way).await;
                let name = format!("check {way}");
                report.latency(&name, &on_fresh_plane(backend, &name, ask).await?);
            }
        }
        if wanted(Group::CheckPeak) {
            for way in [Way::Http, Way::Sdk] {
                let ask = async |plane: &Plane| checks::peak(plane, way).await;
                let name = format!("{way}, {} in flight", way.most_in_flight());
                report.checks(&name, on_fresh_plane(backend, &name, ask).await?);
            }
        }
        if wanted(Group::Hook) {
            let name = "`hook claude-code`, as a whole process";
            report.latency(name, &on_fresh_plane(backend, name, hook::latency).await?);
        }
        if wanted(Group::Pause) {
            for load in [0, scaled(10_000)] {
                let pause = async |plane: &Plane| restrictions::pauses(plane, load).await;
                let name = format!("event to pause, {} events/s", grouped(load));
                report.latency(&name, &on_fresh_plane(backend, &name, pause).await?);
            }
        }
        if wanted(Group::Kill) {
            for watchers in [100, 1000] {
                let kill = async |plane: &Plane| restrictions::kills(plane, watchers).await;
                let name = format!("kill to all of {} watchers", grouped(watchers));
                report.latency(&name, &on_fresh_plane(backend, &name, kill).await?);
            }
        }
        if wanted(Group::Ledger) {
            let grow = async |plane: &Plane| ledger::measure(plane, scaled(1_000_000)).await;
            let figures = on_fresh_plane_within(LEDGER_PATIENCE, backend, "ledger", grow).await?;
            figures.iter().for_each(|figures| report.ledger(figures));
        }
        Ok(())
    }
}

/// So that no figure depends on which were taken before it.
async fn on_fresh_plane<T>(
    backend: Backend,
    name: &str,
    measure: impl AsyncFnOnce(&Plane) -> Result<T>,
) -> Result<T> {
    on_fresh_plane_within(PATIENCE, backend, name, measure).await
}

async fn on_fresh_plane_within<T>(
    patience: Duration,
    backend: Backend,
    name: &str,
    measure: impl AsyncFnOnce(&Plane) -> Result<T>,
) -> Result<T> {
    eprintln!("{backend}: {name}");
    let work = async {
        let plane = Plane::start(backend).await?;
        let figure = measure(&plane).await;
        let stopped = plane.stop().await;
        figure.and_then(|figure| stopped.map(|()| figure))
    };
    let finished = tokio::time::timeout(patience, work).await;
    finished.map_err(Into::into).flatten().with_context(|| format!("{backend}: {name}"))
}

/// A thousand watchers pass the usual limit on open files. The plane inherits ours.
fn allow_many_connections() {
    const FILES: u64 = 4096;
    let limit = getrlimit(Resource::Nofile);
    let raised = Rlimit { current: limit.current.map(|files| files.max(FILES)), ..limit };
    if let Err(error) = setrlimit(Resource::Nofile, raised) {
        eprintln!("warning: cannot allow {FILES} open files: {error}");
    }
}
