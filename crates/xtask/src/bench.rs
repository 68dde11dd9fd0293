//! `cargo xtask bench`. The load generator is `crates/bench`, so that xtask stays quick to compile.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::command::{Run, cargo};
use crate::services::Services;
use crate::{folders, tools};

pub fn run(args: &[String]) -> Result<()> {
    let target = folders::target();
    cargo()
        .args(["build", "--release", "--package=fleetward-cli", "--package=fleetward-bench"])
        .arg("--target-dir")
        .arg(&target)
        .run_on_stderr()?;

    let (opa, agent_control) = (tools::OPA.find_or_install()?, install_agent_control()?);
    let integrations = folders::workspace().join("tests/integrations");
    Command::new(integrations.join("check")).arg("install").run_on_stderr()?;
    let nginx = tools::NGINX.find_or_install()?;
    let services = Services::start()?;
    Command::new(target.join("release/fleetward-bench"))
        .args(args)
        .env("FLEETWARD_BENCH_OPA", opa)
        .env("FLEETWARD_BENCH_AGENT_CONTROL", agent_control)
        .env("FLEETWARD_BENCH_NGINX", nginx)
        .env("FLEETWARD_BENCH_LITELLM", integrations.join(".venv/bin/litellm"))
        .envs(services.urls().variables("FLEETWARD_TEST"))
        .run()
}

fn install_agent_control() -> Result<PathBuf> {
    let environment = folders::cache()?.join("agent-control");
    let server = environment.join("bin/agent-control-server");
    if !server.exists() {
        Command::new(tools::NEWER_PYTHON.find_or_install()?)
            .args(["-m", "venv"])
            .arg(&environment)
            .run_on_stderr()?;
        let packages =
            ["agent-control-server==8.15.0", "agent-control-sdk==8.15.0", "psycopg[binary]"];
        Command::new(environment.join("bin/pip"))
            .args(["install", "--quiet"])
            .args(packages)
            .run_on_stderr()?;
    }
    Ok(server)
}
