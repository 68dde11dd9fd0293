//! The figures, as Markdown tables.

use std::fmt;
use std::time::Duration;

use crate::floors::Floors;
use crate::samples::{Latencies, Rate};
use crate::{detection, ledger, llm_proxy, peers};
use fleetward_testkit::Backend;

const UNKNOWN: &str = "not known";

#[derive(Default)]
pub struct Report {
    core: Vec<[String; 5]>,
    live_run: Vec<[String; 2]>,
    floors: Vec<[String; 3]>,
    peers: Vec<[String; 8]>,
    llm_proxies: Vec<[String; 9]>,
    events: Vec<[String; 6]>,
    checks: Vec<[String; 5]>,
    starts: Vec<[String; 3]>,
    latencies: Vec<[String; 6]>,
    ledger: Vec<[String; 6]>,
}

/// Takes one back end's figures, and sets them against its floors.
pub struct Section<'a> {
    report: &'a mut Report,
    backend: Backend,
    floors: Floors,
}

impl Report {
    pub fn core(&mut self, name: &str, figures: &detection::Figures) {
        let times = [figures.admitting, figures.detecting, figures.encoding];
        let [admitting, detecting, encoding] =
            times.map(|time| format!("{:.2} µs", time.as_secs_f64() * 1e6));
        let speed = format!("{:.0} MB/s", figures.bytes_per_second / 1e6);
        self.core.push([name.into(), admitting, detecting, speed, encoding]);
    }

    pub fn live_run(&mut self, bytes: Option<usize>) {
        let bytes = bytes.map_or(UNKNOWN.into(), |bytes| format!("{} bytes", grouped(bytes)));
        self.live_run.push([format!("after {} steps", detection::WEIGHED_STEPS), bytes]);
    }

    pub fn section(&mut self, backend: Backend, floors: Floors) -> Section<'_> {
        let name = match backend {
            Backend::Embedded => "SQLite append",
            Backend::Cluster => "Postgres `COPY`",
        };
        self.floors.push([
            name.into(),
            about(floors.rows_per_second),
            millis(floors.synced_commit),
        ]);
        Section { report: self, backend, floors }
    }
}

impl Section<'_> {
    pub fn events(&mut self, name: &str, rate: Rate) {
        self.report.events.push([
            name.into(),
            self.backend.to_string(),
            about(rate.per_second()),
            format!("{:.0}%", 100.0 * rate.per_second() / self.floors.rows_per_second),
            micros(rate.cpu_each()),
            micros(rate.all_cpu_each()),
        ]);
    }

    pub fn checks(&mut self, name: &str, rate: Rate) {
        let [cpu, all_cpu] = [rate.cpu_each(), rate.all_cpu_each()].map(micros);
        self.report.checks.push([
            name.into(),
            self.backend.to_string(),
            about(rate.per_second()),
            cpu,
            all_cpu,
        ]);
    }

    /// Each is set against the first.
    pub fn peers(&mut self, all: &[peers::Figures]) {
        for peers::Figures { name, latency, peak } in all {
            let cpu = peak.all_cpu_each().zip(all[0].peak.all_cpu_each());
            self.report.peers.push([
                name.clone(),
                millis(latency.percentile(50)),
                millis(latency.percentile(99)),
                grouped(peak.per_second().round() as usize),
                format!("{:.1}", peak.per_second() / all[0].peak.per_second()),
                micros(peak.cpu_each()),
                micros(peak.all_cpu_each()),
                cpu.map_or(UNKNOWN.into(), |(own, peer)| {
                    format!("{:.2}", own.div_duration_f64(peer))
                }),
            ]);
        }
    }

    /// The first is the provider alone, and the others' medians are given as what they add to it.
    pub fn llm_proxy(&mut self, all: &[llm_proxy::Figures]) {
        let medians = |it: &llm_proxy::Figures| {
            [&it.small, &it.large, &it.large_with_call].map(|it| it.percentile(50))
        };
        for (row, figures) in all.iter().enumerate() {
            let [small, large, large_with_call] =
                [0, 1, 2].map(|which| match medians(figures)[which] {
                    own if row == 0 => millis(own),
                    own => format!("+{}", millis(own.saturating_sub(medians(&all[0])[which]))),
                });
            self.report.llm_proxies.push([
                figures.name.clone(),
                small,
                millis(figures.small.percentile(99)),
                grouped(figures.peak.per_second().round() as usize),
                micros(figures.peak.cpu_each()),
                micros(figures.peak.all_cpu_each()),
                large,
                large_with_call,
                megabytes(figures.kilobytes),
            ]);
        }
    }

    pub fn start(&mut self, name: &str, (ready, kilobytes): (Duration, Option<usize>)) {
        self.report.starts.push([name.into(), millis(ready), megabytes(kilobytes)]);
    }

    pub fn ledger(&mut self, figures: &ledger::Figures) {
        self.report.ledger.push([
            grouped(figures.decisions),
            self.backend.to_string(),
            millis(figures.check.percentile(50)),
            millis(figures.check.percentile(99)),
            format!("{:.2} s", figures.verify.as_secs_f64()),
            megabytes(figures.peak_kilobytes),
        ]);
    }

    pub fn latency(&mut self, name: &str, waits: &Latencies) {
        let median = waits.percentile(50);
        self.report.latencies.push([
            name.into(),
            self.backend.to_string(),
            millis(median),
            millis(waits.percentile(99)),
            format!("{:.1}", median.div_duration_f64(self.floors.synced_commit)),
            grouped(waits.count()),
        ]);
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        table(
            f,
            [
                "the core, in process",
                "admitting",
                "detecting",
                "content through both",
                "encoding windows",
            ],
            &self.core,
        )?;
        table(f, ["a live run", "memory"], &self.live_run)?;
        table(f, ["floor", "300-byte rows/s", "synced commit"], &self.floors)?;
        let peers = [
            "five rules",
            "p50",
            "p99",
            "peak a second",
            "times the peer's",
            "CPU",
            "with all else",
            "of the peer's",
        ];
        table(f, peers, &self.peers)?;
        let llm_proxies = [
            "LLM proxy",
            "1 KB, p50",
            "p99 in all",
            "peak a second",
            "CPU",
            "with all else",
            "400 KB, p50",
            "answered with a call",
            "with 2,000 streams",
        ];
        table(f, llm_proxies, &self.llm_proxies)?;
        let events = [
            "end to end",
            "back end",
            "events/s",
            "of the floor",
            "CPU per event",
            "with all else",
        ];
        table(f, events, &self.events)?;
        table(
            f,
            ["checks at peak", "back end", "checks/s", "CPU per check", "with all else"],
            &self.checks,
        )?;
        table(f, ["embedded start after `kill -9`", "ready in", "memory when idle"], &self.starts)?;
        let latencies = ["latency", "back end", "p50", "p99", "p50 in synced commits", "samples"];
        table(f, latencies, &self.latencies)?;
        let ledger =
            ["decisions", "back end", "check p50", "check p99", "`ledger verify`", "its memory"];
        table(f, ledger, &self.ledger)
    }
}

fn table<const N: usize>(
    f: &mut fmt::Formatter<'_>,
    header: [&str; N],
    rows: &[[String; N]],
) -> fmt::Result {
    if rows.is_empty() {
        return Ok(());
    }
    writeln!(f, "\n| {} |\n|{}", header.join(" | "), "---|".repeat(N))?;
    rows.iter().try_for_each(|row| writeln!(f, "| {} |", row.join(" | ")))
}

fn millis(time: Duration) -> String {
    let millis = time.as_secs_f64() * 1e3;
    format!("{millis:.*} ms", if millis < 10.0 { 2 } else { 0 })
}

fn micros(time: Option<Duration>) -> String {
    time.map_or(UNKNOWN.into(), |time| format!("{} µs", grouped(time.as_micros() as usize)))
}

fn megabytes(kilobytes: Option<usize>) -> String {
    kilobytes.map_or(UNKNOWN.into(), |kilobytes| format!("{} MB", kilobytes.div_ceil(1024)))
}

/// To the nearest hundred, since no rate repeats more closely.
fn about(rate: f64) -> String {
    grouped((rate / 100.0).round() as usize * 100)
}

/// With commas between the thousands.
pub fn grouped(number: usize) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
