//! The examples in `docs/cli.md` work, in the order in which they stand.

use std::path::Path;

use crate::harness::{BINARY, Plane, Ran, Shell};
use crate::samples::step;

const MANUAL: &str = include_str!("../../../../docs/cli.md");

/// Each fenced block, as its info string and its content.
fn blocks(manual: &str) -> impl Iterator<Item = (&str, &str)> {
    manual.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

pub fn write_files(manual: &str, shell: &Shell) {
    for (info, content) in blocks(manual) {
        if let Some((_, file)) = info.split_once(" title=") {
            shell.write(file, content);
        }
    }
}

pub fn scripts(manual: &str) -> impl Iterator<Item = &str> {
    blocks(manual).filter(|(info, _)| *info == "sh").map(|(_, script)| script)
}

/// With `id` as `$ID`.
pub fn run_examples<'a>(scripts: impl Iterator<Item = &'a str>, shell: &Shell, id: &str) {
    let binaries = Path::new(BINARY).parent().unwrap().display();
    for script in scripts {
        let mut sh = shell.program("/bin/sh");
        sh.env("PATH", format!("{binaries}:/usr/bin:/bin")).env("ID", id);
        Ran::of(sh.args(["-euxc", script])).succeeded();
    }
}

#[test]
fn every_example_runs() {
    let shell = Shell::new();
    write_files(MANUAL, &shell);
    let mut scripts = scripts(MANUAL);
    let serve = shell.command(scripts.next().unwrap().strip_prefix("fleetward ").unwrap());
    let plane = Plane::start_with(shell, serve);
    plane.record([step("billing", "invoice-17", "charge", "paid")]);
    run_examples(scripts, &plane, &plane.escalate("support", "ticket-42"));
}

#[test]
fn every_command_is_in_the_manual() {
    let help = Shell::new().ok("--help");
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let named = listed.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    let commands: Vec<_> = named.filter_map(|line| line.split_whitespace().next()).collect();
    assert!(commands.contains(&"kill"), "{help}");
    for command in commands.into_iter().filter(|command| *command != "help") {
        assert!(MANUAL.contains(&format!("`{command}")), "{command}");
    }
}
