//! The examples in `docs/cli.md` work, in the order in which they stand.

use std::path::Path;

use crate::harness::{BINARY, Plane, Ran, Shell};
use crate::samples::step;

const MANUAL: &str = include_str!("../../../../docs/cli.md");

/// Each fenced block, as its info string and its content.
fn blocks() -> impl Iterator<Item = (&'static str, &'static str)> {
    MANUAL.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

#[test]
fn every_example_runs() {
    let shell = Shell::new();
    for (info, content) in blocks() {
        if let Some((_, file)) = info.split_once(" title=") {
            shell.write(file, content);
        }
    }
    let mut scripts = blocks().filter(|(info, _)| *info == "sh").map(|(_, script)| script);
    let serve = shell.command(scripts.next().unwrap().strip_prefix("fleetward ").unwrap());
    let plane = Plane::start_with(shell, serve);
    plane.record([step("billing", "invoice-17", "charge", "paid")]);
    let escalation = plane.escalate("support", "ticket-42");

    let binaries = Path::new(BINARY).parent().unwrap().display();
    for script in scripts {
        let mut sh = plane.program("/bin/sh");
        sh.env("PATH", format!("{binaries}:/usr/bin:/bin")).env("ID", &escalation);
        Ran::of(sh.args(["-euxc", script])).succeeded();
    }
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
