//! Measurements on recorded runs, which are not part of the repository.
//!
//! `FLEETWARD_TEST_CORPUS` names a folder with `dev/*.jsonl.gz`, `field-sequences.jsonl` and
//! `native/*/*.json`.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::sync::LazyLock;

use flate2::read::MultiGzDecoder;
use fleetward_core::Config;
use fleetward_core::replay::{self, Recording, Report, Summary, Totals};
use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64_with_seed;

const FOLDS: u64 = 5;
const SHUFFLES: u64 = 10;

fn corpus() -> PathBuf {
    std::env::var_os("FLEETWARD_TEST_CORPUS").expect("FLEETWARD_TEST_CORPUS is not set").into()
}

fn recording(line: &str) -> Recording {
    replay::read(line.as_bytes()).next().unwrap().unwrap()
}

/// Each run with the name of its task.
static DEV: LazyLock<Vec<(String, Recording)>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct Labels {
        task: String,
    }
    let config = Config::default();
    let files = corpus().join("dev").read_dir().unwrap();
    let files = files.map(|entry| File::open(entry.unwrap().path()).unwrap());
    let lines = files.flat_map(|file| BufReader::new(MultiGzDecoder::new(file)).lines());
    let run = |line: String| {
        (serde_json::from_str::<Labels>(&line).unwrap().task, recording(&line).digested(&config))
    };
    lines.map(Result::unwrap).map(run).collect()
});

fn reports(defaults: &str) -> Vec<Report> {
    let config = Config::parse("test", &format!("defaults: {{ {defaults} }}")).unwrap();
    DEV.iter().map(|(_, recording)| replay::run(recording, &config)).collect()
}

fn summarise<'a>(reports: impl IntoIterator<Item = &'a Report>) -> Summary {
    let mut summary = Summary::default();
    reports.into_iter().for_each(|report| summary.add(report));
    summary
}

fn print(name: &str, totals: &Totals) {
    let percent = |share: Option<f64>| 100.0 * share.unwrap_or(0.0);
    println!(
        "{name:32} false stops {}/{} ({:.2}%), steered {:.1}%, steps saved {:.1}%, cost saved {:.1}%",
        totals.false_stops,
        totals.solved,
        percent(totals.false_stop_share()),
        percent(totals.solved_steered_share()),
        percent(totals.steps_saved_share()),
        percent(totals.cost_saved_share()),
    );
}

#[test]
#[ignore = "needs FLEETWARD_TEST_CORPUS"]
fn the_defaults_spare_solved_runs_and_save_wasted_cost() {
    let reports = reports("");
    let Summary { all, by_source } = summarise(&reports);
    by_source.iter().for_each(|(source, totals)| print(source, totals));
    print("all", &all);
    for report in reports.iter().filter(|report| report.is_false_stop()) {
        println!("false stop: {} at {:?}: {:?}", report.run, report.stopped_at, report.reason);
    }

    assert!(reports.iter().all(|report| report.refused.is_empty()));
    assert!(all.false_stops <= 2);
    assert!(all.solved_steered_share().unwrap() <= 0.05);
    assert!(all.cost_saved_share().unwrap() >= 0.07);
}

/// Picks both thresholds on four fifths of the tasks, and measures them on the rest.
#[test]
#[ignore = "needs FLEETWARD_TEST_CORPUS"]
fn thresholds_chosen_on_some_tasks_hold_on_the_others() {
    let grid =
        [2, 3, 4, 5, 6].into_iter().flat_map(|first| [6, 7, 8, 9, 10].map(|again| (first, again)));
    let candidates: Vec<_> = grid
        .map(|(first, again)| {
            let thresholds = format!("raise_at: {first}, raise_again_at: {again}");
            let reports = reports(&format!("detectors: {{ loop: {{ {thresholds} }} }}"));
            print(&thresholds, &summarise(&reports).all);
            reports
        })
        .collect();
    let mut held_out = Summary::default();
    for (shuffle, fold) in (0..SHUFFLES).flat_map(|seed| (0..FOLDS).map(move |fold| (seed, fold))) {
        let is_held =
            |run: usize| xxh3_64_with_seed(DEV[run].0.as_bytes(), shuffle) % FOLDS == fold;
        let (held, seen): (Vec<_>, Vec<_>) = (0..DEV.len()).partition(|run| is_held(*run));
        let merit = |reports: &&Vec<Report>| {
            let all = summarise(seen.iter().map(|run| &reports[*run])).all;
            let safe = all.false_stops == 0 && all.solved_steered_share() <= Some(0.05);
            (safe, all.waste_saved.context_chars)
        };
        let chosen = candidates.iter().max_by_key(merit).unwrap();
        held.iter().for_each(|run| held_out.add(&chosen[*run]));
    }
    print("held out", &held_out.all);

    assert!(held_out.all.false_stop_share().unwrap() <= 0.01);
    assert!(held_out.all.cost_saved_share().unwrap() >= 0.05);
}

#[test]
#[ignore = "needs FLEETWARD_TEST_CORPUS"]
fn field_sequences_come_out_right_with_and_without_a_model_to_reroute_to() {
    #[derive(Deserialize)]
    struct Expected {
        stop_by_step: Option<u32>,
    }
    let traces = std::fs::read_to_string(corpus().join("field-sequences.jsonl")).unwrap();
    assert_ne!(traces.lines().count(), 0);
    for yaml in ["", "defaults: { gate: { reroute_to: stronger } }"] {
        let config = Config::parse("test", yaml).unwrap();
        for line in traces.lines() {
            let Report { run, steered_at, stopped_at, .. } = replay::run(&recording(line), &config);
            println!("{run}: steered at {steered_at:?}, stopped at {stopped_at:?}");
            match serde_json::from_str::<Expected>(line).unwrap().stop_by_step {
                Some(limit) => assert!(stopped_at.is_some_and(|step| step <= limit), "{run}"),
                None => assert_eq!((steered_at, stopped_at), (None, None), "{run}"),
            }
        }
    }
}

#[test]
#[ignore = "needs FLEETWARD_TEST_CORPUS"]
fn files_that_other_tools_wrote_are_read() {
    let folders = corpus().join("native").read_dir().unwrap();
    let files: Vec<_> = folders.flat_map(|it| it.unwrap().path().read_dir().unwrap()).collect();
    assert!(!files.is_empty());
    for path in files.into_iter().map(|file| file.unwrap().path()) {
        let runs = replay::read(BufReader::new(File::open(&path).unwrap()));
        let reports: Vec<_> = runs.map(|run| replay::run(&run.unwrap(), &<_>::default())).collect();
        let [report] = &reports[..] else { panic!("{path:?} is not one run") };
        println!("{path:?}: {} of {}, {:?}", report.run, report.source, report.spent);
        assert!(report.steps > 0 && report.refused.is_empty() && report.stopped_at.is_none());
    }
}
