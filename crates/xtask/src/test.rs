//! `cargo xtask test`.

use std::env;

use anyhow::Result;

use crate::command::{Run, cargo};
use crate::services::Services;
use crate::side_by_side::side_by_side;
use crate::{clients, faults};

/// Names the folder of recorded runs, which is not part of the repository.
const CORPUS: &str = "FLEETWARD_TEST_CORPUS";
const THREADS: &str = "RUST_TEST_THREADS";

pub fn run(args: &[String]) -> Result<()> {
    let (for_cargo, mut for_tests) = split(args);
    let has_corpus = env::var_os(CORPUS).is_some_and(|folder| !folder.is_empty());
    if !has_corpus {
        for_tests.extend(["--skip", "corpus"]);
    }

    crate::tools::ALERTMANAGER.find_or_install()?;

    // A compile error should not wait for a broker, nor a broker compete with the compiler.
    // Cargo cannot build doc tests ahead of running them.
    if !for_cargo.contains(&"--doc") {
        cargo().args(["test", "--no-run"]).args(&for_cargo).run()?;
    }

    crate::tools::PROMTOOL.find_or_install()?;
    let mut services = Services::start()?;
    services.secure(|_| {})?;
    let outcome = cargo()
        .arg("test")
        .args(for_cargo)
        .arg("--")
        .args(for_tests)
        .env(THREADS, env::var(THREADS).unwrap_or_else(|_| threads().to_string()))
        .envs(services.urls().variables("FLEETWARD_TEST"))
        .run();
    // Arguments narrow the run to some Rust tests.
    let outcome = outcome.and_then(|()| {
        if !args.is_empty() {
            return Ok(());
        }
        side_by_side(|| clients::check("test"), || clients::test_deployment(&services))?;
        drop(services);
        faults::run(&[])
    });
    // Said last, where the test output cannot bury it.
    if !has_corpus {
        eprintln!("\nWARNING: {CORPUS} is not set, so the tests named `corpus` DID NOT RUN.");
    }
    outcome
}

/// The end-to-end tests mostly wait, so a small machine can run more of them than it has cores.
fn threads() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).max(4)
}

/// Separates cargo's arguments from the test binaries', and adds the defaults of each.
fn split(args: &[String]) -> (Vec<&str>, Vec<&str>) {
    let mut args = args.iter().map(String::as_str);
    let mut for_cargo: Vec<_> = args.by_ref().take_while(|&arg| arg != "--").collect();
    let mut for_tests: Vec<_> = args.collect();

    let selects_packages =
        |arg: &&str| ["-p", "--package", "--workspace"].iter().any(|flag| arg.starts_with(flag));
    if !for_cargo.iter().any(selects_packages) {
        for_cargo.insert(0, "--workspace");
    }
    if !for_tests.iter().any(|&arg| matches!(arg, "--ignored" | "--include-ignored")) {
        for_tests.insert(0, "--include-ignored");
    }
    (for_cargo, for_tests)
}

#[cfg(test)]
mod tests {
    fn expand(line: &str) -> String {
        let args: Vec<_> = line.split_whitespace().map(String::from).collect();
        let (for_cargo, for_tests) = super::split(&args);
        format!("{} -- {}", for_cargo.join(" "), for_tests.join(" "))
    }

    #[test]
    fn everything_runs_by_default() {
        assert_eq!(expand(""), "--workspace -- --include-ignored");
    }

    #[test]
    fn a_second_separator_reaches_the_test_binaries() {
        assert_eq!(expand("kill -- --exact"), "--workspace kill -- --include-ignored --exact");
    }

    #[test]
    fn a_narrower_choice_replaces_the_default() {
        assert_eq!(expand("-p xtask -- --ignored"), "-p xtask -- --ignored");
    }
}
