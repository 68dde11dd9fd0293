//! The same cases on every run. `cargo xtask fuzz` tries others.

use std::process::Command;

#[test]
fn every_parser_keeps_its_properties() {
    let mut fuzzer = Command::new(env!("CARGO_BIN_EXE_fleetward-fuzz"));
    let run = fuzzer.args(["--seed", "1", "--cases", "200", "--seconds", "600"]).output().unwrap();
    assert!(
        run.status.success(),
        "{}",
        String::from_utf8_lossy(&[run.stdout, run.stderr].concat())
    );
}
