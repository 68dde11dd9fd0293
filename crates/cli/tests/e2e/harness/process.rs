use std::path::Path;
use std::process::Command;

use fleetward_testkit::Serve;
use rustix::process::{Pid, Signal};

use super::eventually;

pub const BINARY: &str = env!("CARGO_BIN_EXE_fleetward");
pub const ADMIN_TOKEN: &str = "the-admin-token-of-the-tests";

/// One `fleetward serve`. Dropping it is `kill -9`.
pub struct Process {
    pub roles: &'static str,
    pub url: String,
    serve: Serve,
}

impl Process {
    pub async fn start(
        folder: &Path,
        roles: &'static str,
        environment: Vec<(&str, String)>,
    ) -> Self {
        let (_, log) =
            tempfile::Builder::new().suffix(".log").tempfile_in(folder).unwrap().keep().unwrap();
        let mut command = Command::new(BINARY);
        command.args([
            "serve",
            "--listen",
            "127.0.0.1:0",
            "--data",
            "data",
            "--config",
            "fleetward.yaml",
        ]);
        if !roles.is_empty() {
            command.args(["--role", roles, "--partitions", "4"]);
        } else if environment.iter().any(|(name, _)| *name == "FLEETWARD_KAFKA") {
            command.args(["--partitions", "4"]);
        }
        command
            .current_dir(folder)
            .env_clear()
            .envs(environment)
            .env("FLEETWARD_ADMIN_TOKEN", ADMIN_TOKEN);
        command.env("FLEETWARD_LOG", "info,fleetward_server=debug");
        let serve = Serve::start(&mut command, log).await.unwrap();
        Self { roles, url: serve.url.clone(), serve }
    }

    pub fn terminate(&mut self) {
        self.serve.signal(Signal::TERM).unwrap();
    }

    pub async fn exit(&mut self) -> std::process::ExitStatus {
        eventually("the server exits", async || self.serve.exit_status().unwrap()).await
    }

    pub fn pid(&self) -> Pid {
        self.serve.pid()
    }

    pub fn is_gateway(&self) -> bool {
        self.roles.is_empty() || self.roles.contains("gateway")
    }

    /// What `/metrics` serves.
    pub async fn metrics(&self) -> String {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        client.get(format!("{}/metrics", self.url)).send().await.unwrap().text().await.unwrap()
    }

    /// The value of one series, which is named as it is served.
    pub async fn metric(&self, series: &str) -> Option<f64> {
        self.metrics().await.lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok())
    }

    /// Sends SIGTERM, and waits for the drain.
    pub async fn stop(mut self) {
        self.terminate();
        assert!(self.exit().await.success());
    }

    pub fn log(&self) -> String {
        self.serve.log().unwrap()
    }

    /// The partitions that this process last said one of its stages reads.
    pub fn share(&self, stage: &str) -> Vec<u64> {
        let log = self.log();
        let line = log.lines().rfind(|line| line.contains(&format!("the {stage} is reading")));
        line.and_then(|line| serde_json::from_str(line.split_once("partitions=")?.1).ok())
            .unwrap_or_default()
    }
}

/// Past 1.5 GiB the process fails to allocate, and ends. The allocator reserves one at its start.
#[cfg(target_os = "linux")]
pub fn cap_memory(process: Pid) {
    use rustix::process::{Resource, Rlimit, prlimit};

    let most = Some(3 << 29);
    prlimit(Some(process), Resource::Data, Rlimit { current: most, maximum: most }).unwrap();
}

/// Only Linux can limit another process.
#[cfg(not(target_os = "linux"))]
pub fn cap_memory(_process: Pid) {}
