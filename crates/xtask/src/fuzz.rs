//! `cargo xtask fuzz`. The fuzzer is `crates/fuzz`, so that xtask stays quick to compile.

use std::process::Command;

use anyhow::Result;

use crate::command::{Run, cargo};
use crate::folders;

pub fn run(args: &[String]) -> Result<()> {
    // The whole workspace, for the same features as the tests have and so no second build.
    cargo().args(["build", "--workspace", "--bins"]).run_on_stderr()?;
    Command::new(folders::target().join("debug/fleetward-fuzz")).args(args).run()
}
