//! Open Policy Agent, with no authentication and no decision log.

use anyhow::Result;
use serde_json::json;
use tokio::process::Command;

use super::{Figures, Peer, free_port, program, rules, until_healthy};
use crate::load::Endpoint;

pub async fn measure() -> Result<Figures> {
    let address = format!("127.0.0.1:{}", free_port()?);
    let mut process = Command::new(program("FLEETWARD_BENCH_OPA")?)
        .args([
            "run",
            "--server",
            "--skip-version-check",
            "--log-level",
            "error",
            "--addr",
            &address,
        ])
        .arg(rules("rego"))
        .kill_on_drop(true)
        .spawn()?;
    until_healthy(&mut process, &format!("http://{address}/health")).await?;
    let endpoint = Endpoint::new(
        &format!("http://{address}/v1/data/gate/decision"),
        "",
        |run, tool, args| json!({ "input": { "run": run, "tool": tool, "args": args } }),
        |answer| answer["result"]["allow"].as_bool(),
    )?;
    Peer { name: "OPA", process, endpoint }.measure().await
}
