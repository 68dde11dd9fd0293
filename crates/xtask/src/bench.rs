//! `cargo xtask bench`. The load generator is `crates/bench`, so that xtask stays quick to compile.

use std::process::Command;

use anyhow::Result;

use crate::command::{Run, cargo};
use crate::folders;
use crate::services::Services;

pub fn run(args: &[String]) -> Result<()> {
    let target = folders::target();
    cargo()
        .args(["build", "--release", "--package=fleetward-cli", "--package=fleetward-bench"])
        .arg("--target-dir")
        .arg(&target)
        .run_on_stderr()?;

    let services = Services::start()?;
    Command::new(target.join("release/fleetward-bench"))
        .args(args)
        .envs(services.urls().variables("FLEETWARD_TEST"))
        .run()
}
