//! `cargo xtask faults`. The suite is `crates/faults`, so that xtask stays quick to compile.

use std::process::Command;

use anyhow::Result;

use crate::command::{Run, cargo};
use crate::folders;

pub fn run(args: &[String]) -> Result<()> {
    // Everything, for the same features as the tests have and so no second build.
    cargo().args(["build", "--workspace", "--all-targets"]).run_on_stderr()?;
    Command::new(folders::target().join("debug/fleetward-faults")).args(args).run()
}
