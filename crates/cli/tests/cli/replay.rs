use std::fs::File;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::harness::{Plane, Ran, Shell, assert_says, eventually, json_lines};
use crate::samples::{OBSERVE, healthy, looping};

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn ids(reports: &[Value]) -> Vec<&str> {
    reports.iter().filter_map(|report| report["run"].as_str()).collect()
}

/// By run, since history has an order of its own.
fn stops(reports: &[Value]) -> Value {
    let stop = |it: &Value| json!([it["steps"], it["steered_at"], it["stopped_at"]]);
    ids(reports).into_iter().zip(reports.iter().map(stop)).collect()
}

#[test]
fn a_role_is_read_in_any_letter_case_and_an_unknown_one_is_named() {
    let shell = Shell::new();
    let chat =
        |role| json!([{ "role": "user", "content": "hello" }, { "role": role, "content": "hi" }]);
    shell.write("capital.json", chat("Assistant").to_string());
    shell.write("unknown.json", chat("robot").to_string());
    assert_eq!(shell.json_lines("replay capital.json")[0]["steps"], 1);
    assert_says(&shell.fails("replay unknown.json"), &["robot"]);
}

fn write_runs(shell: &Shell) {
    shell.write("runs.jsonl", healthy("fine", 12) + &looping("stuck"));
}

#[test]
fn a_loop_is_stopped_and_a_healthy_run_is_not() {
    let shell = Shell::new();
    write_runs(&shell);
    let reports = shell.json_lines("replay runs.jsonl");
    assert_eq!(ids(&reports), ["fine", "stuck"]);
    assert_eq!(reports[0]["steps"], 12);
    assert_eq!(reports[0].get("stopped_at"), Some(&Value::Null));
    assert!(reports[1]["stopped_at"].as_u64().is_some_and(|step| step < 60), "{reports:?}");

    let summary = shell.ok("replay runs.jsonl");
    assert_says(&summary, &["2 runs of 72 steps", "stuck", "1 stopped", "shop", "0/1 (0.0%)"]);
}

#[test]
fn files_gzip_and_standard_input_keep_their_order() {
    let shell = Shell::new();
    let expected: Vec<_> = (0..90).map(|number| format!("run-{number}")).collect();
    // Long runs among short ones finish out of turn.
    let lines = expected.iter().zip([60, 1, 1].into_iter().cycle()).map(|(id, n)| healthy(id, n));
    let lines: Vec<_> = lines.collect();
    shell.write("plain", lines[..30].concat());
    shell.write("piped", gzip(&lines[30..60].concat()));
    shell.write("joined", [gzip(&lines[60..75].concat()), gzip(&lines[75..].concat())].concat());

    let mut replay = shell.command("replay plain - joined --json");
    let said = Ran::of(replay.stdin(File::open(shell.path("piped")).unwrap())).succeeded();
    assert_eq!(ids(&json_lines(&said)), expected);
}

#[test]
fn bad_input_is_reported_at_its_place_and_the_rest_runs() {
    let shell = Shell::new();
    shell.write("mixed.jsonl", healthy("a", 2) + "{\"id\": \"cut\n" + &healthy("b", 2));
    let whole = gzip(&healthy("lost", 200));
    shell.write("cut.gz", &whole[..whole.len() / 2]);
    shell.write("last.jsonl", healthy("c", 2));

    let ran = Ran::of(&mut shell.command("replay mixed.jsonl gone cut.gz last.jsonl --json"));
    assert_eq!(ids(&json_lines(&ran.stdout)), ["a", "b", "c"]);
    assert_says(&ran.failed(), &["mixed.jsonl:2:", "gone: No such file", "cut.gz:1:", "3 parts"]);
    assert_says(&shell.fails("replay -"), &["standard input: it holds no runs"]);
}

#[test]
fn two_configurations_are_compared() {
    let shell = Shell::new();
    write_runs(&shell);
    shell.write("observe.yaml", OBSERVE);

    let reports =
        shell.json_lines("replay runs.jsonl --config observe.yaml --compare observe.yaml");
    assert!(reports[1]["stopped_at"].is_null());
    let reports = shell.json_lines("replay runs.jsonl --compare observe.yaml");
    assert!(reports[1]["stopped_at"].is_u64() && reports[1]["compared"]["stopped_at"].is_null());
    assert_says(
        &shell.ok("replay runs.jsonl --compare observe.yaml"),
        &["stuck", "the defaults: 1 stopped", "observe.yaml: 0 stopped", "differ on 1 of 2"],
    );
}

#[test]
fn a_plane_its_history_and_its_export_all_agree_with_the_core() {
    let plane = Plane::start();
    // The long run takes more than one batch.
    plane.write("runs.jsonl", healthy("long", 1100) + &looping("stuck") + &healthy("short", 3));
    let offline = plane.json_lines("replay runs.jsonl");
    assert!(offline[1]["stopped_at"].is_u64());

    let sent = plane.json_lines("replay runs.jsonl --send");
    assert_eq!((ids(&sent), stops(&sent)), (ids(&offline), stops(&offline)));
    assert_eq!(plane.denial("shop", "stuck"), "paused");

    eventually("the recorder", || (plane.json("status")["recording_lag"] == 0).then_some(()));
    assert_eq!(stops(&plane.json_lines("replay --since 1d")), stops(&offline));
    plane.write("export.jsonl", plane.ok("export"));
    assert_eq!(stops(&plane.json_lines("replay export.jsonl")), stops(&offline));
}

#[test]
fn sent_runs_get_the_planes_rulings_and_wait_out_its_rate_limit() {
    let shell = Shell::new();
    shell.write("runs.jsonl", ["a", "b", "c", "d"].map(looping).concat());
    shell.write("slow.yaml", format!("{OBSERVE}limits:\n  events_per_second: 100\n"));
    let serve = shell.command("serve --config slow.yaml");
    let plane = Plane::start_with(shell, serve);

    let rulings = |line| -> Vec<_> {
        plane.json_lines(line).iter().map(|report| report["rulings"].clone()).collect()
    };
    let sent = rulings("replay runs.jsonl --send");
    assert_eq!(sent[3][0]["observed"], true);
    assert_eq!(sent, rulings("replay runs.jsonl --config slow.yaml"));
}
