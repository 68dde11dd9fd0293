//! How long a coding agent waits for its hook, from starting the process to its exit.

use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::plane::Plane;
use crate::samples::Latencies;
use crate::workload::AGENT;

const CALLS: usize = 200;

pub async fn latency(plane: &Plane) -> Result<Latencies> {
    let data = tempfile::tempdir()?;
    let mut hook = Command::new(fleetward_testkit::program()?);
    hook.args(["hook", "claude-code", "--agent", AGENT])
        .env("FLEETWARD_URL", &plane.url)
        .env("FLEETWARD_TOKEN", &plane.token)
        .env("FLEETWARD_DATA", data.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());

    let mut waits = Vec::with_capacity(CALLS);
    for call in 0..CALLS {
        let input = json!({
            "hook_event_name": "PreToolUse",
            "session_id": "session",
            "cwd": "/home/dev/shop",
            "tool_name": "Bash",
            "tool_input": { "command": format!("cargo test case_{call} 2>&1 | tail -20") },
            "tool_use_id": format!("toolu_{call}"),
        });
        let started = Instant::now();
        let mut process = hook.spawn()?;
        process.stdin.take().context("no pipe")?.write_all(input.to_string().as_bytes()).await?;
        let answer = String::from_utf8(process.wait_with_output().await?.stdout)?;
        waits.push(started.elapsed());
        ensure!(answer == "{}\n", "a healthy call was refused: {answer}");
    }
    Ok(waits.into())
}
