//! What `fleetward mcp` adds to a tool's call, over the same server without it.

use std::io::Write;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{env, io, iter};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use crate::plane::Plane;
use crate::samples::Latencies;
use crate::workload::AGENT;

const SERVER_FLAG: &str = "--mcp-server";

/// A server with one tool, which gives back its `text`.
pub fn serve() -> Result<()> {
    for line in io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let result = if request["method"] == "tools/list" {
            let schema =
                json!({ "type": "object", "properties": { "text": { "type": "string" } } });
            json!({ "tools": [{ "name": "echo", "inputSchema": schema }] })
        } else {
            json!({ "content": [{ "type": "text", "text": request["params"]["arguments"]["text"] }] })
        };
        let response = json!({ "jsonrpc": "2.0", "id": request["id"], "result": result });
        io::stdout().write_all(format!("{response}\n").as_bytes())?;
    }
    Ok(())
}

/// Each call through the proxy, less the median call without it.
pub async fn added_latency(plane: &Plane, bytes: usize, calls: usize) -> Result<Latencies> {
    let server = env::current_exe()?;
    let bare = Latencies::from(time(Command::new(&server).arg(SERVER_FLAG), bytes, calls).await?);
    let mut proxy = Command::new(fleetward_testkit::program()?);
    proxy.args(["mcp", "--agent", AGENT, "--"]).arg(&server).arg(SERVER_FLAG);
    proxy.env("FLEETWARD_URL", &plane.url).env("FLEETWARD_TOKEN", &plane.token);
    let guarded = time(&mut proxy, bytes, calls).await?;
    Ok(Vec::from_iter(guarded.iter().map(|wait| wait.saturating_sub(bare.percentile(50)))).into())
}

async fn time(server: &mut Command, bytes: usize, calls: usize) -> Result<Vec<Duration>> {
    let mut server =
        server.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let (mut input, output) = server.stdin.take().zip(server.stdout.take()).context("no pipe")?;
    let mut responses = BufReader::with_capacity(64 << 10, output).lines();
    let mut ask = async |method: &str, params: Value| {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let line = format!("{request}\n");
        let started = Instant::now();
        input.write_all(line.as_bytes()).await?;
        let response = responses.next_line().await?.context("the server has ended")?;
        let waited = started.elapsed();
        ensure!(!response.contains("Fleetward"), "a healthy call was refused: {response}");
        Ok(waited)
    };
    ask("tools/list", json!({})).await?;
    let mut waits = Vec::with_capacity(calls);
    for _ in 0..calls {
        let letter = || if fastrand::u8(..6) == 0 { ' ' } else { fastrand::lowercase() };
        let text: String = iter::repeat_with(letter).take(bytes).collect();
        waits.push(
            ask("tools/call", json!({ "name": "echo", "arguments": { "text": text } })).await?,
        );
    }
    drop(input);
    server.wait().await?;
    Ok(waits)
}
