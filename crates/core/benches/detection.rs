//! What detection costs on one core: `cargo bench -p fleetward-core --bench detection`.
//!
//! Fingerprints are timed on the recorded runs in `FLEETWARD_TEST_CORPUS`, if it is set.

#![expect(clippy::disallowed_methods, reason = "a benchmark reads the clock")]

use std::error::Error;
use std::fs::File;
use std::hint::black_box;
use std::io::BufReader;
use std::path::Path;
use std::time::{Duration, Instant};

use flate2::read::MultiGzDecoder;
use fleetward_core::detect::Windows;
use fleetward_core::{Config, admit, digest, replay};
use fleetward_proto::{Event, EventKind, Json, Timestamp};
use serde_json::{Value, json};

const EVENTS: usize = 500_000;
const BATCH: usize = 1000;

fn main() -> Result<(), Box<dyn Error>> {
    for runs in [1, 100, 10_000, 100_000] {
        time_windows(runs)?;
    }
    time_digests("a small tool result", &(0..100_000).map(small_event).collect::<Vec<_>>());
    match std::env::var_os("FLEETWARD_TEST_CORPUS") {
        Some(corpus) => time_digests("recorded runs", &recorded_events(corpus.as_ref())?),
        None => println!("FLEETWARD_TEST_CORPUS is not set, so recorded runs are not timed"),
    }
    Ok(())
}

fn small_event(number: usize) -> Event {
    Event {
        id: number.to_string(),
        kind: EventKind::ToolResult.into(),
        agent: "bench".into(),
        tool: "read_file".into(),
        args: Some(json!({ "path": format!("src/part_{number}.rs") }).into()),
        result: Some(Json::string(&format!("pub fn part_{number}() -> bool {{ true }}"))),
        ok: Some(true),
        ..Event::default()
    }
}

/// Healthy runs that take turns, with their changes taken after each batch.
fn time_windows(runs: usize) -> Result<(), Box<dyn Error>> {
    let (config, mut windows) = (Config::default(), Windows::default());
    let (mut observing, mut storing) = (Duration::ZERO, Duration::ZERO);
    for start in (0..EVENTS).step_by(BATCH) {
        let admitted = (start..start + BATCH).map(|number| {
            let event = Event { run: (number % runs).to_string(), ..small_event(number) };
            admit::admit(event, &config, Timestamp::from_micros(number as i64 * 10_000))
        });
        let batch = admitted.collect::<Result<Vec<_>, _>>()?;
        let began = Instant::now();
        batch.iter().for_each(|event| assert!(windows.observe(event, &config).is_empty()));
        let observed = Instant::now();
        black_box(windows.take_changes());
        observing += observed - began;
        storing += observed.elapsed();
    }
    let [observing, storing] = [observing, storing].map(|time| time / EVENTS as u32);
    println!("windows, {runs} live runs: {observing:?} an event, and {storing:?} to encode");
    Ok(())
}

fn time_digests(what: &str, events: &[Event]) {
    let parse = |json: &Option<Json>| serde_json::from_str::<Value>(&json.as_ref()?.text).ok();
    let parsed: Vec<_> = events.iter().map(|it| (it, parse(&it.args), parse(&it.result))).collect();
    let content = events.iter().flat_map(|event| [&event.args, &event.result]).flatten();
    let bytes: usize = content.map(|json| json.text.len()).sum();
    let began = Instant::now();
    for (event, args, result) in &parsed {
        black_box(digest::of(event, args.as_ref(), result.as_ref()));
    }
    let took = began.elapsed();
    let speed = bytes as f64 / took.as_secs_f64() / 1e6;
    println!("digest, {what}: {:?} an event, {speed:.0} MB/s", took / events.len() as u32);
}

fn recorded_events(corpus: &Path) -> Result<Vec<Event>, Box<dyn Error>> {
    let mut events = Vec::new();
    for file in corpus.join("dev").read_dir()? {
        let input = BufReader::new(MultiGzDecoder::new(File::open(file?.path())?));
        for recording in replay::read(input) {
            events.extend(recording?.events());
        }
    }
    Ok(events)
}
