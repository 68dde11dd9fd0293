//! A private Kafka, Redis and Postgres, and the links that lead to them.

use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use fleetward_testkit::{Condition, Relay};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::spawn_blocking;
use xtask::services::{Service, Services};

pub const PARTITIONS: usize = 4;

pub struct Stack {
    services: Arc<Mutex<Services>>,
    pub postgres_url: String,
    redis_url: String,
    /// Clients go where the broker tells them to, so all replicas share this link.
    kafka: Relay,
    /// With the number of the replica whose link it is.
    links: Vec<(usize, Service, Relay)>,
}

impl Stack {
    pub async fn start() -> Result<Self> {
        let kafka = Relay::start().await?;
        // A crashed broker is let back in only when its session has run out.
        let settings = format!(
            "advertised.listeners=PLAINTEXT://{}\n\
             broker.session.timeout.ms=6000\n\
             broker.heartbeat.interval.ms=500\n",
            kafka.address
        );
        let services = spawn_blocking(move || Services::start_with(&settings)).await??;
        let urls = services.urls();
        kafka.lead_to([urls.kafka.parse()?]);
        let (postgres_url, redis_url) = (urls.postgres.clone(), urls.redis.clone());
        let services = Arc::new(Mutex::new(services));
        Ok(Self { services, postgres_url, redis_url, kafka, links: Vec::new() })
    }

    /// Gives a replica links of its own.
    pub async fn connect(&mut self, replica: usize, serve: &mut Command) -> Result<()> {
        serve.env("FLEETWARD_KAFKA", self.kafka.address.to_string());
        serve.env("FLEETWARD_PARTITIONS", PARTITIONS.to_string());
        for (service, variable, url) in [
            (Service::Redis, "FLEETWARD_REDIS_URL", &self.redis_url),
            (Service::Postgres, "FLEETWARD_POSTGRES_URL", &self.postgres_url),
        ] {
            let (link, url) = Relay::before(url).await?;
            serve.env(variable, url);
            self.links.push((replica, service, link));
        }
        Ok(())
    }

    /// One replica's link to `service`, or all of them.
    pub fn set_links(&self, service: Service, replica: Option<usize>, condition: Condition) {
        if service == Service::Kafka {
            self.kafka.set(condition);
        }
        self.links
            .iter()
            .filter(|(from, to, _)| *to == service && replica.is_none_or(|only| only == *from))
            .for_each(|(.., link)| link.set(condition));
    }

    pub async fn crash(&self, service: Service) -> Result<()> {
        let services = Arc::clone(&self.services);
        spawn_blocking(move || services.lock().crash(service)).await??;
        self.set_links(service, None, Condition::Refused);
        Ok(())
    }

    pub async fn restart(&self, service: Service) -> Result<()> {
        let services = Arc::clone(&self.services);
        spawn_blocking(move || services.lock().restart(service)).await??;
        self.set_links(service, None, Condition::Clear);
        Ok(())
    }

    pub async fn flush_redis(&self) -> Result<()> {
        let address = self.redis_url.strip_prefix("redis://").context("Redis has no address")?;
        let (mut redis, mut reply) = (TcpStream::connect(address).await?, [0; 3]);
        redis.write_all(b"FLUSHALL\r\n").await?;
        redis.read_exact(&mut reply).await?;
        ensure!(&reply == b"+OK", "Redis was not flushed");
        Ok(())
    }
}
