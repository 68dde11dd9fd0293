//! A real Kafka, Redis and Postgres on free loopback ports.

mod crash;
mod kafka;
mod net;
mod postgres;
mod redis;
mod secured;
mod server;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use rustix::process::Signal;

use self::crash::Launch;
pub use self::crash::Service;
use self::kafka::Kafka;
use self::postgres::Postgres;
use self::redis::Redis;
use self::secured::Listeners;
use self::server::{Kind, Server};

const KAFKA: Kind = Kind { name: "kafka", stop_signal: Signal::KILL };
const REDIS: Kind = Kind { name: "redis", stop_signal: Signal::KILL };
// Killed outright, Postgres would leave its shared memory behind.
const POSTGRES: Kind = Kind { name: "postgres", stop_signal: Signal::QUIT };
const KINDS: [Kind; 3] = [KAFKA, REDIS, POSTGRES];

/// Where the services listen.
pub struct Urls {
    /// The broker's `host:port`.
    pub kafka: String,
    pub redis: String,
    /// Logs in as a superuser, so that each test can create a database of its own.
    pub postgres: String,
    /// What tests of TLS and passwords need, by the end of its variable's name.
    secured: Vec<(&'static str, String)>,
}

impl Urls {
    /// As environment variables whose names start with `prefix`.
    pub fn variables(&self, prefix: &str) -> impl Iterator<Item = (String, &str)> {
        [("KAFKA", &self.kafka), ("REDIS_URL", &self.redis), ("POSTGRES_URL", &self.postgres)]
            .map(|(name, url)| (format!("{prefix}_{name}"), url.as_str()))
            .into_iter()
            .chain(self.secured.iter().map(|(name, it)| (format!("FLEETWARD_TEST_{name}"), &**it)))
    }
}

/// Services that are ready for clients. Dropping this stops them and removes their data.
pub struct Services {
    urls: Urls,
    /// `None` once the services are no longer ours to stop.
    folder: Option<PathBuf>,
    launches: Vec<Launch>,
}

impl Services {
    /// Starts a private set in a temporary folder, first installing whatever is missing.
    ///
    /// The servers share our process group, so even a `kill -9` of the job leaves none behind.
    pub fn start() -> Result<Self> {
        Self::start_with("")
    }

    /// As [`start`](Self::start), with more lines for the broker's `server.properties`.
    pub fn start_with(kafka_settings: &str) -> Result<Self> {
        let programs = Programs::find_or_install()?;
        let folder = tempfile::Builder::new().prefix("fleetward-services-").tempdir()?;
        programs.start(folder.keep(), kafka_settings, |_| {})
    }

    /// Starts a set in `folder` that signals sent to our process group do not reach.
    pub fn start_detached(folder: PathBuf) -> Result<Self> {
        let programs = Programs::find_or_install()?;
        fs::create_dir(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        let mut services = programs.start(folder, "", detach)?;
        services.secure(detach).map(|()| services)
    }

    pub fn urls(&self) -> &Urls {
        &self.urls
    }

    /// Leaves it to a later call of [`remove`] to stop the services.
    pub fn leave_running(mut self) {
        self.folder = None;
    }
}

impl Drop for Services {
    fn drop(&mut self) {
        if let Some(folder) = &self.folder
            && let Err(error) = remove(folder)
        {
            eprintln!("warning: {error:#}");
        }
    }
}

fn detach(command: &mut Command) {
    command.process_group(0);
}

pub fn all_running(folder: &Path) -> Result<bool> {
    KINDS.iter().try_fold(true, |all, &kind| Ok(all && Server::new(kind, folder).is_running()?))
}

/// Stops whichever services were started in `folder`, by any process, and deletes it.
pub fn remove(folder: &Path) -> Result<()> {
    // One server that will not stop must not keep the others alive.
    let kinds = KINDS.into_iter().chain(secured::REDISES);
    let outcomes: Vec<_> = kinds.map(|kind| Server::new(kind, folder).stop()).collect();
    outcomes.into_iter().collect::<Result<()>>()?;
    if folder.exists() {
        fs::remove_dir_all(folder)
            .with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    Ok(())
}

struct Programs {
    kafka: Kafka,
    redis: Redis,
    postgres: Postgres,
}

impl Programs {
    fn find_or_install() -> Result<Self> {
        Ok(Self {
            kafka: Kafka::find_or_install()?,
            redis: Redis::find_or_install()?,
            postgres: Postgres::find_or_install()?,
        })
    }

    fn start(
        &self,
        folder: PathBuf,
        kafka_settings: &str,
        adjust: fn(&mut Command),
    ) -> Result<Services> {
        eprintln!("Starting Kafka, Redis and Postgres");
        let started = Instant::now();
        let [kafka, redis, postgres] = KINDS.map(|kind| Server::new(kind, &folder));
        let [broker_port, controller_port, redis_port, postgres_port, secured_ports @ ..] =
            net::free_ports::<6>()?;
        let listeners = Listeners::prepare(&folder, secured_ports)?;

        // Built before anything starts, so that an early return cleans up.
        let mut services = Services {
            urls: Urls {
                kafka: kafka::address(broker_port),
                redis: redis::url(redis_port),
                postgres: postgres::url(postgres_port),
                secured: listeners.variables(),
            },
            folder: Some(folder.clone()),
            launches: Vec::new(),
        };
        // Postgres may run as another user, who has to get through to its own folder.
        fs::set_permissions(&folder, Permissions::from_mode(0o711))?;

        let mut processes = Vec::new();
        let mut spawn = |service, server: Server, mut command, is_ready| {
            adjust(&mut command);
            processes.push(server.spawn(&mut command)?);
            services.launches.push(Launch { service, server, command, is_ready });
            anyhow::Ok(())
        };
        // The slowest goes first, and boots while the others are set up.
        let command =
            self.kafka.prepare(kafka.create_home()?, broker_port, controller_port, &listeners)?;
        kafka::amend(kafka.home(), kafka_settings)?;
        let is_ready: Box<dyn Fn() -> bool + Send> = Box::new(move || kafka::is_ready(broker_port));
        spawn(Service::Kafka, kafka, command, is_ready)?;
        let command = self.redis.prepare(redis.create_home()?, redis_port);
        spawn(Service::Redis, redis, command, Box::new(move || redis::is_ready(redis_port)))?;
        let home = postgres.create_home()?.to_owned();
        let command = self.postgres.prepare(&home, postgres_port)?;
        spawn(Service::Postgres, postgres, command, Box::new(move || postgres::is_ready(&home)))?;

        for (launch, process) in services.launches.iter().zip(processes).rev() {
            launch.server.wait_until_ready(process, &launch.is_ready)?;
        }
        eprintln!("Ready in {:.1?}", started.elapsed());
        Ok(services)
    }
}
