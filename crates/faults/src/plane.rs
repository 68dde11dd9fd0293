//! The processes under test, behind their load balancer.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use fleetward_testkit::{Backend, Database, Serve, program};
use rustix::process::Signal;
use tokio_util::task::AbortOnDropHandle;

use crate::api::Api;
use crate::balancer::Balancer;
use crate::stack::Stack;
use crate::wait;

pub const CONFIG: &str = include_str!("fleetward.yaml");
pub const ROLES: [&str; 4] = [GATEWAY, "detector", "gate", "recorder"];
pub const GATEWAY: &str = "gateway";
/// Stands for the role of the one embedded process.
pub const EMBEDDED: &str = "plane";

pub struct Replica {
    pub role: &'static str,
    command: Command,
    process: Option<Serve>,
    starts: usize,
}

impl Replica {
    pub fn process(&mut self) -> Result<&mut Serve> {
        self.process.as_mut().with_context(|| format!("a {} is not running", self.role))
    }

    fn serves_agents(&self) -> bool {
        [GATEWAY, EMBEDDED].contains(&self.role)
    }
}

pub struct Plane {
    pub replicas: Vec<Replica>,
    pub balancer: Arc<Balancer>,
    pub admin: Api,
    pub database: Database,
    pub folder: PathBuf,
    stack: Option<Stack>,
    _probing: AbortOnDropHandle<()>,
}

impl Plane {
    /// On the cluster, with two replicas of each role.
    pub async fn start(
        backend: Backend,
        folder: &Path,
        config: &str,
        remediator: SocketAddr,
    ) -> Result<Self> {
        fs::create_dir(folder)?;
        fs::write(folder.join("fleetward.yaml"), config)?;
        let (balancer, _probing) = Balancer::start().await?;
        let token = format!("admin-{:x}", fastrand::u128(..));
        let (mut stack, roles) = match backend {
            Backend::Embedded => (None, vec![EMBEDDED]),
            Backend::Cluster => (Some(Stack::start().await?), ROLES.repeat(2)),
        };
        let mut replicas = Vec::new();
        for role in roles {
            // With this signal ignored, a limit on file size fails writes as a full disk does.
            let mut command = Command::new("/bin/sh");
            command
                .args(["-c", r#"trap '' XFSZ; exec "$0" "$@""#])
                .arg(program()?)
                .args(["serve", "--listen", "127.0.0.1:0", "--data", "data"])
                .args(["--config", "fleetward.yaml"])
                .arg(format!("--remediator=ops=http://{remediator}"))
                .current_dir(folder)
                .env_clear()
                .env("FLEETWARD_ADMIN_TOKEN", &token);
            if let Some(stack) = &mut stack {
                command.args(["--role", role, "--drain-delay", "3s"]);
                stack.connect(replicas.len(), &mut command).await?;
            }
            replicas.push(Replica { role, command, process: None, starts: 0 });
        }
        let mut plane = Self {
            admin: Api::unpooled(balancer.for_operators.address, &token)?,
            database: stack.as_ref().map_or_else(
                || Database::Sqlite(folder.join("data/fleetward.db")),
                |stack| Database::Postgres(stack.postgres_url.clone()),
            ),
            folder: folder.to_owned(),
            replicas,
            balancer,
            stack,
            _probing,
        };
        // A new broker on a busy machine can take longer to answer than a first start waits.
        wait::until(async || plane.launch(0).await).await?;
        for replica in 1..plane.replicas.len() {
            plane.launch(replica).await?;
        }
        Ok(plane)
    }

    pub fn stack(&self) -> Result<&Stack> {
        self.stack.as_ref().context("an embedded plane has no services")
    }

    /// The numbers of the replicas that have this role.
    pub fn with_role(&self, role: &str) -> Vec<usize> {
        (0..self.replicas.len()).filter(|number| self.replicas[*number].role == role).collect()
    }

    /// Returns once the load balancer has found every gateway ready.
    pub async fn launch(&mut self, number: usize) -> Result<()> {
        let replica = &mut self.replicas[number];
        replica.starts += 1;
        let log = self.folder.join(format!("{}-{number}.{}.log", replica.role, replica.starts));
        replica.process = Some(Serve::start(&mut replica.command, log).await?);
        self.tell_balancer();
        self.gateways_are_ready().await
    }

    pub fn kill(&mut self, number: usize) {
        self.replicas[number].process = None;
        self.tell_balancer();
    }

    /// SIGTERM, of which the load balancer hears only from the replica itself.
    pub async fn terminate(&mut self, number: usize) -> Result<()> {
        let process = self.replicas[number].process()?;
        process.signal(Signal::TERM)?;
        wait::until(async || process.exit_status()?.map(drop).context("it does not stop")).await?;
        ensure!(process.exit_status()?.is_some_and(|it| it.success()), "it stopped with an error");
        self.kill(number);
        Ok(())
    }

    fn tell_balancer(&self) {
        let gateways = self.replicas.iter().filter(|replica| replica.serves_agents());
        let address = |it: &Replica| it.process.as_ref()?.url.strip_prefix("http://")?.parse().ok();
        self.balancer.set_gateways(gateways.filter_map(address).collect());
    }

    pub async fn gateways_are_ready(&self) -> Result<()> {
        let are_ready = async || {
            ensure!(self.balancer.all_are_ready(), "a gateway is not ready");
            Ok(())
        };
        wait::until(are_ready).await.map(drop)
    }

    /// Waits until a worker has partitions to lose.
    pub async fn is_at_work(&mut self, number: usize) -> Result<()> {
        let process = self.replicas[number].process()?;
        let is_reading = async || {
            ensure!(process.log()?.contains(" is reading"), "a replica has been given no work");
            Ok(())
        };
        wait::until(is_reading).await.map(drop)
    }

    /// No fault is a reason for a process to end by itself.
    pub fn all_are_running(&mut self) -> Result<()> {
        for replica in &mut self.replicas {
            let (role, process) = (replica.role, replica.process()?);
            if let Some(status) = process.exit_status()? {
                bail!("a {role} ended ({status}): {:?}", process.log()?.lines().last());
            }
        }
        Ok(())
    }

    /// The command line, as an admin of this plane.
    pub fn command(&self) -> Result<tokio::process::Command> {
        let mut command = tokio::process::Command::new(program()?);
        command.env_clear().env("FLEETWARD_URL", &self.admin.url).kill_on_drop(true);
        command.env("FLEETWARD_TOKEN", &self.admin.token);
        Ok(command)
    }
}
