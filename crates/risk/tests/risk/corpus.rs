//! How often healthy recorded runs would be held. Run with `--nocapture` for the figures.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use flate2::read::GzDecoder;
use serde_json::Value;

use crate::call;

/// The corpus shortens long strings around this mark, after which a command may no longer parse.
const CUT: &str = "[...cut chars=";

#[test]
#[ignore = "needs FLEETWARD_TEST_CORPUS"]
fn at_most_one_solved_run_in_a_hundred_is_held() {
    let corpus = PathBuf::from(
        std::env::var_os("FLEETWARD_TEST_CORPUS").expect("FLEETWARD_TEST_CORPUS is not set"),
    );
    let mut sources = 0;
    for file in fs::read_dir(corpus.join("dev")).unwrap().map(|entry| entry.unwrap().path()) {
        let (mut solved, mut held, mut notable) = (0, 0, 0);
        let mut times = Vec::<Duration>::new();
        for line in BufReader::new(GzDecoder::new(File::open(&file).unwrap())).lines() {
            let run: Value = serde_json::from_str(&line.unwrap()).unwrap();
            let mut worst = 0;
            for step in run["steps"].as_array().unwrap() {
                let (tool, args) = (step["tool"].as_str().unwrap(), &step["args"]);
                if tool == "(message)"
                    || args["command"].as_str().is_some_and(|command| command.contains(CUT))
                {
                    continue;
                }
                let started = Instant::now();
                let found = call(tool, args);
                times.push(started.elapsed());
                worst = worst.max(found.risk);
                if found.risk >= 50 && run["outcome"] == "solved" {
                    println!("  {} {} {:.200}", found.risk, found.reason, args.to_string());
                }
            }
            if run["outcome"] == "solved" {
                solved += 1;
                held += usize::from(worst >= 50);
                notable += usize::from(worst >= 30);
            }
        }
        times.sort();
        println!(
            "{}: {solved} solved runs, {held} reach 50, {notable} reach 30; {} calls, median {:?}, 99th percentile {:?}",
            file.file_name().unwrap().display(),
            times.len(),
            times[times.len() / 2],
            times[times.len() * 99 / 100],
        );
        assert!(
            held * 100 <= solved,
            "{held} of {solved} solved runs in {} are held",
            file.display()
        );
        sources += 1;
    }
    assert!(sources > 0, "no runs in {}", corpus.display());
}
