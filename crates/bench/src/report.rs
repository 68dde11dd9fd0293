//! The figures, as Markdown tables.

use std::fmt;
use std::time::Duration;

use crate::backend::Backend;
use crate::floors::Floors;
use crate::ledger;
use crate::samples::{Latencies, Rate};

#[derive(Default)]
pub struct Report {
    floors: Vec<[String; 3]>,
    events: Vec<[String; 5]>,
    checks: Vec<[String; 4]>,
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
            cpu(rate),
        ]);
    }

    pub fn checks(&mut self, name: &str, rate: Rate) {
        let row = [name.into(), self.backend.to_string(), about(rate.per_second()), cpu(rate)];
        self.report.checks.push(row);
    }

    pub fn ledger(&mut self, figures: &ledger::Figures) {
        let megabytes = |kilobytes: usize| format!("{} MB", kilobytes.div_ceil(1024));
        self.report.ledger.push([
            grouped(figures.decisions),
            self.backend.to_string(),
            millis(figures.check.percentile(50)),
            millis(figures.check.percentile(99)),
            format!("{:.2} s", figures.verify.as_secs_f64()),
            figures.peak_kilobytes.map_or("not known".into(), megabytes),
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
        table(f, ["floor", "300-byte rows/s", "synced commit"], &self.floors)?;
        let events = ["end to end", "back end", "events/s", "of the floor", "CPU per event"];
        table(f, events, &self.events)?;
        table(f, ["checks at peak", "back end", "checks/s", "CPU per check"], &self.checks)?;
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

fn cpu(rate: Rate) -> String {
    rate.cpu_each().map_or("not known".into(), |each| format!("{} µs", each.as_micros()))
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
