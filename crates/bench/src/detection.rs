//! What the core costs in process, on one core, with every default detector.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::Result;
use fleetward::proto::{Event, Timestamp};
use fleetward_core::detect::Windows;
use fleetward_core::{Config, admit};

use crate::workload::{self, Size};

const BATCH: usize = 1000;
pub const WEIGHED_STEPS: usize = 50;

/// For each event.
pub struct Figures {
    /// Parsing, redacting and fingerprinting, which the gateway does.
    pub admitting: Duration,
    pub detecting: Duration,
    /// Of the windows that changed, after each batch.
    pub encoding: Duration,
    /// Of content, for admitting and detecting together.
    pub bytes_per_second: f64,
}

pub fn time(events: impl Iterator<Item = Event>) -> Result<Figures> {
    take_through(events, &mut Windows::default())
}

/// The bytes that a live run takes. Call it before the allocator has freed memory to hand out again.
pub fn weigh(runs: usize) -> Result<Option<usize>> {
    let resident = || fleetward_testkit::kilobytes(std::process::id(), "VmRSS");
    let (events, mut windows) = (workload::results(Size::Small, runs), Windows::default());
    let before = resident();
    take_through(events.take(runs * WEIGHED_STEPS), &mut windows)?;
    Ok(resident()
        .zip(before)
        .map(|(after, before)| after.saturating_sub(before) * 1024 / windows.runs()))
}

fn take_through(mut events: impl Iterator<Item = Event>, windows: &mut Windows) -> Result<Figures> {
    let (config, mut count, mut bytes) = (Config::default(), 0, 0);
    let [mut admitting, mut detecting, mut encoding] = [Duration::ZERO; 3];
    while let batch = Vec::from_iter(events.by_ref().take(BATCH))
        && !batch.is_empty()
    {
        let content = batch.iter().flat_map(|event| [&event.args, &event.result]).flatten();
        bytes += content.map(|json| json.text.len()).sum::<usize>();
        let now = Timestamp::from_micros(i64::from(count) * 1000);
        count += batch.len() as u32;

        let began = Instant::now();
        let admitted = batch.into_iter().map(|event| admit::admit(event, &config, now));
        let admitted = admitted.collect::<Result<Vec<_>, _>>()?;
        let entered = Instant::now();
        admitted.iter().for_each(|event| drop(black_box(windows.observe(event, &config))));
        let observed = Instant::now();
        black_box(windows.take_changes());
        admitting += entered - began;
        detecting += observed - entered;
        encoding += observed.elapsed();
    }
    let bytes_per_second = bytes as f64 / (admitting + detecting).as_secs_f64();
    let [admitting, detecting, encoding] = [admitting, detecting, encoding].map(|all| all / count);
    Ok(Figures { admitting, detecting, encoding, bytes_per_second })
}
