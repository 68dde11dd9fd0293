//! The proxies that ours is set against. Each is one process, and is ended when that is dropped.

use std::path::Path;
use std::process::Stdio;

use anyhow::Result;
use tokio::process::{Child, Command};

use super::provider::Provider;
use super::talk::{MODEL, Target};
use crate::peers::{free_port, program, until_healthy};

/// Without these, LiteLLM fetches files.
const LOCAL_FILES: [&str; 5] = [
    "MODEL_COST_MAP",
    "ANTHROPIC_BETA_HEADERS",
    "AUTOROUTER_PRESETS",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
];

/// It only passes bytes on: the least that any proxy costs.
pub async fn nginx(provider: &Provider, folder: &Path) -> Result<(Child, Target)> {
    let address = format!("127.0.0.1:{}", free_port()?);
    let scratch = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|it| format!("{it}_temp_path {it};"));
    // With no master it stays whoever started it, but as root it looks `user` up.
    let config = format!(
        "daemon off; master_process off; pid nginx.pid; user root;
         events {{ worker_connections 8192; }}
         http {{
             access_log off; client_body_buffer_size 1m; {}
             upstream provider {{ server {}; keepalive 64; }}
             server {{
                 listen {address};
                 location / {{
                     proxy_pass http://provider; proxy_buffering off;
                     proxy_http_version 1.1; proxy_set_header Connection '';
                 }}
             }}
         }}",
        scratch.join(" "),
        provider.address
    );
    std::fs::write(folder.join("nginx.conf"), config)?;
    let mut nginx = Command::new(program("FLEETWARD_BENCH_NGINX")?);
    nginx.args(["-c", "nginx.conf", "-e", "stderr", "-p"]).arg(folder);
    let mut process = nginx.kill_on_drop(true).spawn()?;
    until_healthy(&mut process, &format!("http://{address}/")).await?;
    Ok((process, Target::new(&format!("http://{address}/v1"), "")?))
}

/// With a master key, and no database, so no budget and no record.
pub async fn litellm(provider: &Provider, folder: &Path) -> Result<(Child, Target)> {
    let (port, key) = (free_port()?.to_string(), format!("sk-{}", uuid::Uuid::new_v4().simple()));
    let config = format!(
        "model_list:
  - model_name: {MODEL}
    litellm_params: {{ model: openai/{MODEL}, api_base: '{}', api_key: none }}
litellm_settings: {{ num_retries: 0, disable_hf_tokenizer_download: true }}",
        provider.url
    );
    std::fs::write(folder.join("litellm.yaml"), config)?;
    let mut process = Command::new(program("FLEETWARD_BENCH_LITELLM")?)
        .args([
            "--config",
            "litellm.yaml",
            "--host",
            "127.0.0.1",
            "--num_workers",
            "1",
            "--port",
            &port,
        ])
        .current_dir(folder)
        .env_clear()
        .envs(LOCAL_FILES.map(|file| (format!("LITELLM_LOCAL_{file}"), "True")))
        .envs([("LITELLM_TELEMETRY_DISABLED", "true"), ("LITELLM_MODE", "PRODUCTION")])
        .envs([("LITELLM_LOG", "ERROR"), ("LITELLM_MASTER_KEY", &key)])
        .stdout(Stdio::null())
        .kill_on_drop(true)
        .spawn()?;
    until_healthy(&mut process, &format!("http://127.0.0.1:{port}/health/liveliness")).await?;
    Ok((process, Target::new(&format!("http://127.0.0.1:{port}/v1"), &key)?))
}
