//! Galileo's Agent Control, on the same Postgres, with no authentication and no record.

use std::collections::BTreeMap;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use fleetward_testkit::Backend;
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio::process::Command;

use super::{Figures, Peer, free_port, program, rules, until_healthy};
use crate::backend::Store;
use crate::load::Endpoint;
use crate::plane::http_client;

const AGENT: &str = "benchmark-agent";

pub async fn measure() -> Result<Figures> {
    let (store, port) = (Store::create(Backend::Cluster).await?, free_port()?);
    let mut database = store.postgres_url()?.context("a cluster has Postgres")?;
    database.replace_range(.."postgres".len(), "postgresql+psycopg");
    let server = program("FLEETWARD_BENCH_AGENT_CONTROL")?;
    let command = |program| {
        let mut command = Command::new(program);
        command.env_clear().stdout(Stdio::null()).kill_on_drop(true).envs([
            ("AGENT_CONTROL_DB_URL", database.as_str()),
            ("AGENT_CONTROL_HOST", "127.0.0.1"),
            ("AGENT_CONTROL_PORT", &port.to_string()),
            ("AGENT_CONTROL_ACCESS_LOG", "false"),
            ("AGENT_CONTROL_LOG_LEVEL", "WARNING"),
        ]);
        command
    };
    let migrated = command(server.with_file_name("agent-control-migrate")).output().await?;
    ensure!(migrated.status.success(), "{}", String::from_utf8_lossy(&migrated.stderr));
    let mut process = command(server).spawn()?;
    until_healthy(&mut process, &format!("http://127.0.0.1:{port}/health")).await?;

    let api = format!("http://127.0.0.1:{port}/api/v1");
    attach_controls(&api).await?;
    let endpoint = Endpoint::new(
        &format!("{api}/evaluation"),
        "",
        |_, tool, args| json!({ "agent_name": AGENT, "stage": "pre", "step": { "type": "tool", "name": tool, "input": args } }),
        |answer| answer["is_safe"].as_bool(),
    )?;
    let figures = Peer { name: "Agent Control", process, endpoint }.measure().await;
    store.remove().await?;
    figures
}

async fn attach_controls(api: &str) -> Result<()> {
    let http = http_client()?;
    send(
        http.post(format!("{api}/agents/initAgent"))
            .json(&json!({ "agent": { "agent_name": AGENT } })),
    )
    .await?;
    let conditions: BTreeMap<String, Value> =
        serde_json::from_slice(&std::fs::read(rules("json"))?)?;
    for (name, condition) in conditions {
        let data = json!({
            "execution": "server",
            "scope": { "step_types": ["tool"], "stages": ["pre"] },
            "condition": condition,
            "action": { "decision": "deny" },
        });
        let made =
            send(http.put(format!("{api}/controls")).json(&json!({ "name": name, "data": data })))
                .await?;
        send(http.post(format!("{api}/agents/{AGENT}/controls/{}", made["control_id"]))).await?;
    }
    Ok(())
}

async fn send(request: RequestBuilder) -> Result<Value> {
    let answer = request.send().await?;
    ensure!(answer.status().is_success(), "{}", answer.text().await?);
    Ok(answer.json().await?)
}
