//! The flags that lead to Kafka, Redis and Postgres, and get into them.

use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::value_parser;
use fleetward_server::Cluster;
use fleetward_server::connect::{
    Access, Identity, KafkaAccess, Mechanism, PostgresAccess, RedisAccess, Sasl, TlsFiles,
};
use miette::miette;

use crate::error::Result;
use crate::secrets;

const KAFKA_PASSWORD: &str = "FLEETWARD_KAFKA_PASSWORD";

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterArgs {
    /// Starts the name of every topic, consumer group and Redis key
    #[arg(long, env = "FLEETWARD_PREFIX", default_value = "fleetward")]
    prefix: String,
    /// For topics that do not exist yet. It cannot change later
    #[arg(long, env = "FLEETWARD_PARTITIONS", value_name = "N", default_value_t = 16)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    partitions: u32,
    /// For topics that do not exist yet [default: the broker's]
    #[arg(long, env = "FLEETWARD_REPLICATION", value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    replication: Option<u32>,
    #[command(flatten)]
    kafka: KafkaArgs,
    #[command(flatten)]
    redis: RedisArgs,
    #[command(flatten)]
    postgres: PostgresArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Kafka")]
struct KafkaArgs {
    /// Bootstrap servers, separated by commas
    #[arg(long, env = "FLEETWARD_KAFKA", value_name = "HOST:PORT")]
    kafka: Option<String>,
    /// Use TLS [default: only with SASL or certificates]
    #[arg(long, env = "FLEETWARD_KAFKA_TLS", value_name = "BOOL", hide_possible_values = true)]
    #[arg(num_args = 0..=1, default_missing_value = "true", value_parser = BoolishValueParser::new())]
    kafka_tls: Option<bool>,
    /// Who signed the brokers' certificates [default: the system's CAs]
    #[arg(long, env = "FLEETWARD_KAFKA_CA", value_name = "FILE")]
    kafka_ca: Option<PathBuf>,
    /// A client certificate
    #[arg(long, env = "FLEETWARD_KAFKA_CERT", value_name = "FILE", requires = "kafka_key")]
    kafka_cert: Option<PathBuf>,
    /// Its key
    #[arg(long, env = "FLEETWARD_KAFKA_KEY", value_name = "FILE", requires = "kafka_cert")]
    kafka_key: Option<PathBuf>,
    /// plain, scram-sha-256 or scram-sha-512, with the password in FLEETWARD_KAFKA_PASSWORD
    #[arg(long, env = "FLEETWARD_KAFKA_SASL", value_name = "MECHANISM")]
    kafka_sasl: Option<Mechanism>,
    /// For SASL
    #[arg(long, env = "FLEETWARD_KAFKA_USERNAME", value_name = "NAME", hide_env_values = true)]
    kafka_username: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Redis")]
struct RedisArgs {
    /// As redis://HOST:PORT, or rediss:// for TLS. The password can be in FLEETWARD_REDIS_PASSWORD
    #[arg(long, env = "FLEETWARD_REDIS_URL", value_name = "URL", hide_env_values = true)]
    redis_url: Option<String>,
    /// It is a Redis Cluster, and --redis-url lists some of its nodes, separated by commas
    #[arg(long, env = "FLEETWARD_REDIS_CLUSTER", value_parser = BoolishValueParser::new())]
    redis_cluster: bool,
    /// Who signed its certificate [default: the system's CAs]
    #[arg(long, env = "FLEETWARD_REDIS_CA", value_name = "FILE")]
    redis_ca: Option<PathBuf>,
    /// A client certificate
    #[arg(long, env = "FLEETWARD_REDIS_CERT", value_name = "FILE", requires = "redis_key")]
    redis_cert: Option<PathBuf>,
    /// Its key
    #[arg(long, env = "FLEETWARD_REDIS_KEY", value_name = "FILE", requires = "redis_cert")]
    redis_key: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Postgres")]
struct PostgresArgs {
    /// As postgres://USER@HOST:PORT/DATABASE. The password can be in FLEETWARD_POSTGRES_PASSWORD
    #[arg(long, env = "FLEETWARD_POSTGRES_URL", value_name = "URL", hide_env_values = true)]
    postgres_url: Option<String>,
    /// Who signed its certificate. It implies sslmode=verify-full
    #[arg(long, env = "FLEETWARD_POSTGRES_CA", value_name = "FILE")]
    postgres_ca: Option<PathBuf>,
    /// A client certificate
    #[arg(long, env = "FLEETWARD_POSTGRES_CERT", value_name = "FILE", requires = "postgres_key")]
    postgres_cert: Option<PathBuf>,
    /// Its key
    #[arg(long, env = "FLEETWARD_POSTGRES_KEY", value_name = "FILE", requires = "postgres_cert")]
    postgres_key: Option<PathBuf>,
}

impl ClusterArgs {
    /// `None` if no service is given.
    pub fn into_cluster(self) -> Result<Option<Cluster>> {
        let cluster = self.given()?;
        let addresses = [
            (&cluster.kafka, "--kafka (FLEETWARD_KAFKA)"),
            (&cluster.redis_url, "--redis-url (FLEETWARD_REDIS_URL)"),
            (&cluster.postgres_url, "--postgres-url (FLEETWARD_POSTGRES_URL)"),
        ];
        let missing = addresses.iter().filter(|(address, _)| address.is_empty());
        let missing: Vec<_> = missing.map(|(_, flag)| *flag).collect();
        match missing.len() {
            0 => Ok(Some(cluster)),
            3 => Ok(None),
            _ => Err(miette!(
                help = "give all three services for a cluster, or none for an embedded plane",
                "missing {}",
                missing.join(" and ")
            )
            .into()),
        }
    }

    /// A service that is not given has an empty address.
    pub fn given(self) -> Result<Cluster> {
        let Self { prefix, partitions, replication, kafka, redis, postgres } = self;
        let url =
            |given, variable| secrets::or_file(given, variable).map(Option::unwrap_or_default);
        Ok(Cluster {
            kafka: kafka.kafka.clone().unwrap_or_default(),
            redis_url: url(redis.redis_url, "FLEETWARD_REDIS_URL")?,
            postgres_url: url(postgres.postgres_url, "FLEETWARD_POSTGRES_URL")?,
            prefix,
            partitions,
            replication,
            access: Access {
                kafka: kafka.into_access()?,
                redis: RedisAccess {
                    is_cluster: redis.redis_cluster,
                    password: secrets::read("FLEETWARD_REDIS_PASSWORD")?,
                    tls: tls_files(redis.redis_ca, redis.redis_cert, redis.redis_key),
                },
                postgres: PostgresAccess {
                    password: secrets::read("FLEETWARD_POSTGRES_PASSWORD")?,
                    tls: tls_files(
                        postgres.postgres_ca,
                        postgres.postgres_cert,
                        postgres.postgres_key,
                    ),
                },
            },
        })
    }
}

impl KafkaArgs {
    fn into_access(self) -> Result<KafkaAccess> {
        let sasl = match (self.kafka_sasl, self.kafka_username, secrets::read(KAFKA_PASSWORD)?) {
            (None, None, None) => None,
            (Some(mechanism), Some(username), Some(password)) => {
                Some(Sasl { mechanism, username, password })
            }
            _ => {
                let all = format!("--kafka-sasl, --kafka-username and {KAFKA_PASSWORD}");
                return Err(miette!("SASL needs all of {all}").into());
            }
        };
        let files = tls_files(self.kafka_ca, self.kafka_cert, self.kafka_key);
        if self.kafka_tls == Some(false) && !files.is_empty() {
            return Err(
                miette!("certificates are given for Kafka, but --kafka-tls is false").into()
            );
        }
        // A password crosses the network in plain text only for whoever asks for that.
        let is_tls = self.kafka_tls.unwrap_or(sasl.is_some() || !files.is_empty());
        Ok(KafkaAccess { tls: is_tls.then_some(files), sasl })
    }
}

pub fn tls_files(ca: Option<PathBuf>, cert: Option<PathBuf>, key: Option<PathBuf>) -> TlsFiles {
    TlsFiles { ca, identity: cert.zip(key).map(|(cert, key)| Identity { cert, key }) }
}
