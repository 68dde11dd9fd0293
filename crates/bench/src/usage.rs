//! CPU time and memory, as `/proc` has them. Each is `None` where there is none.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::samples::Rate;

const TICK: Duration = Duration::from_millis(10);

/// Times `work`, which says how much it did, and counts the CPU time of `processes` and of the machine.
pub async fn time(processes: &[u32], work: impl Future<Output = Result<usize>>) -> Result<Rate> {
    let cpu = || [processes.iter().map(|process| cpu_time(*process)).sum(), others_cpu_time()];
    let (started, before) = (Instant::now(), cpu());
    let count = work.await?;
    let (elapsed, after) = (started.elapsed(), cpu());
    let [cpu, all_cpu] = [0, 1].map(|which| Some(after[which]?.saturating_sub(before[which]?)));
    Ok(Rate { count, elapsed, cpu, all_cpu })
}

/// User and system time.
pub fn cpu_time(process: u32) -> Option<Duration> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    sum_of_ticks(stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2))
}

/// Of everything but the load generator, and so of Kafka, Redis and Postgres too.
fn others_cpu_time() -> Option<Duration> {
    let stat = fs::read_to_string("/proc/stat").ok()?;
    // The columns that are left out count waiting: idle, for the disk, and stolen.
    let columns = stat.split_whitespace().enumerate().take(8);
    let busy =
        columns.filter(|(column, _)| matches!(column, 1..=3 | 6 | 7)).map(|(_, ticks)| ticks);
    Some(sum_of_ticks(busy)?.saturating_sub(cpu_time(std::process::id())?))
}

fn sum_of_ticks<'a>(ticks: impl Iterator<Item = &'a str>) -> Option<Duration> {
    Some(TICK * ticks.map(str::parse::<u32>).sum::<Result<u32, _>>().ok()?)
}
