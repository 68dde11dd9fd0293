use std::fs;
use std::path::Path;

use rustix::process::Signal;
use serde_json::Value;

use crate::harness::{Ran, Running, Shell, assert_says};

fn column<'a>(rows: &'a Value, field: &str) -> Vec<&'a str> {
    rows.as_array().unwrap().iter().map(|row| row[field].as_str().unwrap_or_default()).collect()
}

#[test]
fn it_tells_the_story_whatever_the_environment_says_and_leaves_nothing_behind() {
    let shell = Shell::new();
    let mut demo = shell.command("demo");
    demo.env("TMPDIR", shell.path("")).env("FLEETWARD_TOKEN", "for-another-plane");
    let story = Ran::of(demo.env("FLEETWARD_URL", "not an address")).succeeded();

    assert_says(&story, &["left alone", "steered", "rerouted", "paused", "escalated", "replay"]);
    assert_says(&story, &["held       git push", "approved", "denied     sudo rm"]);
    assert_eq!(story.matches('✓').count(), 6, "{story}");
    assert!(story.lines().all(|line| line.chars().count() <= 80), "{story}");
    assert_eq!(fs::read_dir(shell.path("")).unwrap().count(), 0);
}

#[test]
fn the_record_shows_each_outcome() {
    let record = Shell::new().json("demo");
    assert_eq!(record["as_expected"], true);
    let [healthy, looping, runaway, drifting] = [0, 1, 2, 3].map(|index| &record["scenes"][index]);

    assert_eq!(column(&healthy["rulings"], "measure"), [""; 0]);
    assert_eq!(column(&looping["rulings"], "measure"), ["steer", "reroute"]);
    assert_eq!(column(&runaway["rulings"], "measure"), ["pause"]);
    assert_eq!(column(&drifting["rulings"], "verdict").last(), Some(&"escalate"));
    assert!(!drifting["escalation"]["replay"].as_array().unwrap().is_empty());
    assert_eq!(column(&record["kill"]["acknowledged"], "run").len(), 5);
    assert_eq!(column(&record["kill"]["attempts"], "verdict"), ["deny"; 5]);
}

#[test]
fn a_kept_plane_answers_the_commands_that_it_suggests_until_it_is_interrupted() {
    let shell = Shell::new();
    let mut demo = Running::start(&mut shell.command("demo --keep --port 0"));
    let export = shlex::split(&demo.stdout.with("export ")).unwrap();
    let settings: Vec<_> = export.iter().filter_map(|word| word.split_once('=')).collect();

    for (command, shown) in
        [("status", "the demo is over"), ("timeline", "search_wiki"), ("escalations", "Replay")]
    {
        let suggested = demo.stdout.with(&format!("fleetward {command}"));
        let mut suggested = shell.command(suggested.trim().strip_prefix("fleetward ").unwrap());
        assert_says(&Ran::of(suggested.envs(settings.clone())).succeeded(), &[shown]);
    }

    demo.signal(Signal::INT);
    assert!(demo.wait().success());
    let (_, data) = settings.iter().find(|(name, _)| *name == "FLEETWARD_DATA").unwrap();
    assert!(!Path::new(data).exists());
}
