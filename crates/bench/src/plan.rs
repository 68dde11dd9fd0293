//! Which figures are taken, on what input and in what order.

use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};

use crate::checks::Way;
use crate::floors::Floors;
use crate::plane::{Plane, Setup};
use crate::report::{Report, Section, grouped};
use crate::workload::Size;
use crate::{
    checks, commands, corpus, detection, events, hook, ledger, llm_proxy, mcp, peers, restrictions,
    workload,
};
use fleetward_testkit::Backend;

/// A measurement that takes this long is stuck.
const PATIENCE: Duration = Duration::from_mins(1);
/// A million checks take longer.
const LEDGER_PATIENCE: Duration = Duration::from_mins(10);

/// Measures a real `fleetward serve`, and prints the figures as Markdown.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench --")]
pub struct Plan {
    /// Measure only this back end
    #[arg(long)]
    backend: Option<Backend>,
    /// Take only these figures
    #[arg(long, value_delimiter = ',')]
    only: Vec<Group>,
    /// Send a twentieth of the events: enough to try a debug build, too few to quote
    #[arg(long)]
    smoke: bool,
    /// Be the server that the MCP proxy is measured with
    #[arg(long, hide = true)]
    pub mcp_server: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Group {
    Core,
    Peers,
    LlmProxy,
    SmallEvents,
    LargeEvents,
    CorpusEvents,
    Otlp,
    Workers,
    CheckLatency,
    CheckPeak,
    Hook,
    Mcp,
    Pause,
    Kill,
    Ledger,
    Start,
    Commands,
}

impl Plan {
    pub async fn measure(&self, report: &mut Report) -> Result<()> {
        if self.wants(Group::Core) {
            self.measure_core(report)?;
        }
        for &backend in Backend::value_variants() {
            if self.backend.is_none_or(|only| only == backend) {
                self.measure_on(backend, report).await?;
            }
        }
        Ok(())
    }

    fn wants(&self, group: Group) -> bool {
        self.only.is_empty() || self.only.contains(&group)
    }

    fn scaled(&self, events: usize) -> usize {
        if self.smoke { events / 20 } else { events }
    }

    fn measure_core(&self, report: &mut Report) -> Result<()> {
        report.live_run(detection::weigh(self.scaled(40_000))?);
        for runs in [100, self.scaled(1_000_000)] {
            let events = workload::results(Size::Small, runs).take(self.scaled(3_000_000));
            report.core(
                &format!("small events, {} live runs", grouped(runs)),
                &detection::time(events)?,
            );
        }
        if !corpus::files()?.is_empty() {
            report.core("recorded runs", &detection::time(corpus::events()?.into_iter())?);
        }
        Ok(())
    }

    async fn measure_on(&self, backend: Backend, report: &mut Report) -> Result<()> {
        let floors = Floors::measure(backend).await.context("cannot measure the floors")?;
        let mut report = report.section(backend, floors);
        if backend == Backend::Cluster {
            // A broker that has just started runs its Java uncompiled.
            let warm_up = async |plane: &Plane| checks::peak(plane, Way::Sdk).await;
            on_fresh_plane(backend, "warming up", warm_up).await?;
        }
        self.measure_beside_peers(backend, &mut report).await?;
        self.measure_events(backend, &mut report).await?;
        self.measure_checks(backend, &mut report).await?;
        self.measure_restrictions(backend, &mut report).await?;
        self.measure_with_history(backend, &mut report).await
    }

    async fn measure_beside_peers(&self, backend: Backend, report: &mut Section<'_>) -> Result<()> {
        if self.wants(Group::Peers) {
            report.peers(&peers::measure(backend).await?);
        }
        if self.wants(Group::LlmProxy) {
            let figures = tokio::time::timeout(LEDGER_PATIENCE, llm_proxy::measure(backend));
            report.llm_proxy(&figures.await.context("the LLM proxy")??);
        }
        Ok(())
    }

    async fn measure_events(&self, backend: Backend, report: &mut Section<'_>) -> Result<()> {
        let (wanted, scaled) = (|group| self.wants(group), |events| self.scaled(events));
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
        if wanted(Group::CorpusEvents) && !corpus::files()?.is_empty() {
            let send = async |plane: &Plane| events::send(plane, corpus::events()?).await;
            report.events("recorded runs", on_fresh_plane(backend, "recorded runs", send).await?);
        }
        if wanted(Group::Otlp) {
            let send = async |plane: &Plane| commands::spans(plane, scaled(100_000)).await;
            report.events("spans as OTLP JSON", on_fresh_plane(backend, "spans", send).await?);
        }
        for workers in
            [1, 2, 4].into_iter().filter(|_| wanted(Group::Workers) && backend == Backend::Cluster)
        {
            let plane = Plane::start_with(backend, Setup { workers, ..Setup::default() }).await?;
            let rate = events::measure(&plane, Size::Small, scaled(400_000), 1000).await?;
            report.events(&format!("small events, detectors in {workers} more processes"), rate);
            plane.stop().await?;
        }
        Ok(())
    }

    async fn measure_checks(&self, backend: Backend, report: &mut Section<'_>) -> Result<()> {
        let (wanted, scaled) = (|group| self.wants(group), |events| self.scaled(events));
        if wanted(Group::CheckLatency) {
            for way in [Way::Http, Way::Sdk] {
                let ask = async |plane: &Plane| checks::steady(plane, way, 2000).await;
                let name = format!("check {way}, 2,000 a second");
                report.latency(&name, &on_fresh_plane(backend, &name, ask).await?);
            }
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
        if wanted(Group::Mcp) {
            for (size, bytes) in [("100 B", 100), ("400 KB", 400_000)] {
                let name = format!("added by `mcp`, {size} each way");
                let call =
                    async |plane: &Plane| mcp::added_latency(plane, bytes, scaled(400)).await;
                report.latency(&name, &on_fresh_plane(backend, &name, call).await?);
            }
        }
        Ok(())
    }

    async fn measure_restrictions(&self, backend: Backend, report: &mut Section<'_>) -> Result<()> {
        let (wanted, scaled) = (|group| self.wants(group), |events| self.scaled(events));
        if wanted(Group::Pause) {
            for load in [0, scaled(10_000)] {
                let pause = async |plane: &Plane| restrictions::pauses(plane, load).await;
                let name = format!("event to pause, {} events/s", grouped(load));
                report.latency(&name, &on_fresh_plane(backend, &name, pause).await?);
            }
        }
        if wanted(Group::Kill) {
            for watchers in [1000, scaled(10_000)] {
                let kill = async |plane: &Plane| restrictions::kills(plane, watchers).await;
                let name = format!("kill to the last of {} acknowledgements", grouped(watchers));
                report.latency(&name, &on_fresh_plane(backend, &name, kill).await?);
            }
        }
        Ok(())
    }

    async fn measure_with_history(&self, backend: Backend, report: &mut Section<'_>) -> Result<()> {
        let (wanted, scaled) = (|group| self.wants(group), |events| self.scaled(events));
        if wanted(Group::Ledger) {
            let grow = async |plane: &Plane| ledger::measure(plane, scaled(1_000_000)).await;
            let figures = on_fresh_plane_within(LEDGER_PATIENCE, backend, "ledger", grow).await?;
            figures.iter().for_each(|figures| report.ledger(figures));
        }
        if wanted(Group::Start) && backend == Backend::Embedded {
            for (count, runs) in
                [(0, 1), (scaled(1_000_000), 500), (scaled(200_000), scaled(50_000))]
            {
                let plane = Plane::start(backend).await?;
                events::measure(&plane, Size::Small, count, runs).await?;
                let name =
                    format!("{} events of {} live runs", grouped(count), grouped(runs.min(count)));
                report.start(&name, plane.restart().await?);
            }
        }
        if wanted(Group::Commands) && backend == Backend::Embedded {
            let plane = Plane::start(backend).await?;
            events::measure(&plane, Size::Small, scaled(200_000), 1000).await?;
            for line in ["status", "runs", "check --offline --tool bash --args \"ls\""] {
                let args: Vec<_> = line.split(' ').map(String::from).collect();
                report.latency(&format!("`{line}`"), &commands::latency(&plane, &args, 50).await?);
            }
            let files = corpus::files()?.into_iter().map(|file| file.display().to_string());
            let replay: Vec<_> = ["replay".to_owned()].into_iter().chain(files).collect();
            if replay.len() > 1 {
                report.latency(
                    "`replay` of the recorded runs",
                    &commands::latency(&plane, &replay, 3).await?,
                );
            }
            plane.stop().await?;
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
