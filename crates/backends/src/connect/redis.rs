//! One Redis or a Redis Cluster, behind one connection.
//!
//! A cluster refuses a command or a pipeline that spans its slots. So each of ours names one key,
//! which needs no hash tags and spreads the partitions over the shards.

use std::time::Duration;

use futures::stream::BoxStream;
use futures::{StreamExt, future};
use redis::aio::{ConnectionLike, ConnectionManager, ConnectionManagerConfig};
use redis::cluster::ClusterClientBuilder;
use redis::cluster_async::ClusterConnection;
use redis::cluster_routing::{MultipleNodeRoutingInfo, RoutingInfo};
use redis::{
    Client, ClientTlsConfig, Cmd, ConnectionAddr, ConnectionInfo, FromRedisValue, InfoDict,
    IntoConnectionInfo, Msg, Pipeline, ProtocolVersion, PushInfo, PushKind, RedisError,
    RedisFuture, TlsCertificates, Value,
};
use tokio::sync::broadcast;

use super::{TlsFiles, parse_url};
use crate::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(5);
/// A listener that falls further behind loses the oldest messages.
const PUSH_BACKLOG: usize = 1024;

#[derive(Clone, Default)]
pub struct RedisAccess {
    /// The URL is then a list of some of its nodes, separated by commas.
    pub is_cluster: bool,
    /// In place of the URL's.
    pub password: Option<String>,
    /// For a `rediss://` URL. With no CA, the system's are trusted.
    pub tls: TlsFiles,
}

#[derive(Clone)]
pub(crate) enum Redis {
    Alone(ConnectionManager, Box<Client>),
    Cluster(ClusterConnection, broadcast::Sender<PushInfo>),
}

impl Redis {
    pub(crate) async fn connect(urls: &str, access: &RedisAccess) -> Result<Self> {
        let (nodes, certificates) = (nodes(urls, access)?, certificates(&access.tls)?);
        if access.is_cluster {
            return Self::cluster(nodes, certificates).await;
        }
        let not_a_cluster = |what: &str| Error::Setup(format!("{what}; add --redis-cluster"));
        let [node] = <[_; 1]>::try_from(nodes)
            .map_err(|_| not_a_cluster("the Redis URL names several nodes"))?;
        let mut redis = Self::alone(node, certificates).await?;
        // Some hosts forbid INFO, and those get the benefit of the doubt.
        match redis::cmd("INFO").arg("cluster").query_async::<InfoDict>(&mut redis).await {
            Ok(info) if info.get("cluster_enabled") == Some(1) => {
                Err(not_a_cluster("this Redis is a node of a cluster"))
            }
            Err(error) if error.code() == Some("NOAUTH") => {
                Err(Error::Setup("Redis wants a password; set FLEETWARD_REDIS_PASSWORD".into()))
            }
            _ => Ok(redis),
        }
    }

    async fn alone(node: ConnectionInfo, certificates: Option<TlsCertificates>) -> Result<Self> {
        let client = match certificates {
            Some(certificates) => Client::build_with_tls(node, certificates)?,
            None => Client::open(node)?,
        };
        let settings = ConnectionManagerConfig::new()
            .set_connection_timeout(Some(CONNECT_TIMEOUT))
            .set_response_timeout(Some(RESPONSE_TIMEOUT))
            // Commands wait for a reconnection, so it must fail fast. The next command starts another.
            .set_number_of_retries(0);
        let commands = ConnectionManager::new_with_config(client.clone(), settings).await?;
        Ok(Self::Alone(commands, Box::new(client)))
    }

    async fn cluster(
        nodes: Vec<ConnectionInfo>,
        certificates: Option<TlsCertificates>,
    ) -> Result<Self> {
        let pushes = broadcast::Sender::new(PUSH_BACKLOG);
        let listeners = pushes.clone();
        let mut builder = ClusterClientBuilder::new(nodes)
            .connection_timeout(CONNECT_TIMEOUT)
            .response_timeout(RESPONSE_TIMEOUT)
            // Enough to follow a slot that has moved, and too few to sit out a failover.
            .retries(3)
            .min_retry_wait(5)
            .max_retry_wait(50)
            // Under RESP3 the client keeps a subscription going, whichever nodes come and go.
            .use_protocol(ProtocolVersion::RESP3)
            .push_sender(move |push: PushInfo| {
                // An error only says that nobody is listening yet.
                let _ = listeners.send(push);
                Ok::<(), ()>(())
            });
        if let Some(certificates) = certificates {
            builder = builder.certs(certificates);
        }
        Ok(Self::Cluster(builder.build()?.get_async_connection().await?, pushes))
    }

    /// Ends when its connection does. A cluster passes what is published to all of its nodes.
    pub(crate) async fn subscribe(&self, channel: &str) -> Result<BoxStream<'static, Msg>> {
        match self {
            Self::Alone(_, client) => {
                let mut subscription = client.get_async_pubsub().await?;
                subscription.subscribe(channel).await?;
                Ok(subscription.into_on_message().boxed())
            }
            Self::Cluster(connection, pushes) => {
                let pushes = tokio_stream::wrappers::BroadcastStream::new(pushes.subscribe());
                connection.clone().subscribe(channel).await?;
                Ok(pushes
                    .filter_map(|push| future::ready(push.ok()))
                    .take_while(|push| future::ready(push.kind != PushKind::Disconnection))
                    .filter_map(|push| future::ready(Msg::from_push_info(push)))
                    .boxed())
            }
        }
    }

    /// Each primary's answer, with its address if there are several.
    pub(crate) async fn ask_primaries<T: FromRedisValue>(
        &mut self,
        command: Cmd,
    ) -> Result<Vec<(String, T)>> {
        let Self::Cluster(connection, _) = self else {
            return Ok(vec![(String::new(), command.query_async(self).await?)]);
        };
        let routing = RoutingInfo::MultiNode((MultipleNodeRoutingInfo::AllMasters, None));
        let answers = connection.route_command(command, routing).await?.extract_error()?;
        let answers: std::collections::BTreeMap<String, T> =
            redis::from_redis_value(answers).map_err(RedisError::from)?;
        Ok(answers.into_iter().collect())
    }
}

pub(crate) fn nodes(urls: &str, access: &RedisAccess) -> Result<Vec<ConnectionInfo>> {
    // A password may hold a comma, so only one before a scheme separates.
    let urls = urls.replace(", redis", "\nredis").replace(",redis", "\nredis");
    let node = |url: &str| {
        let node = parse_url("Redis", url)?
            .into_connection_info()
            .map_err(|error| Error::Setup(format!("the Redis URL cannot be used: {error}")))?;
        if !access.tls.is_empty() && !matches!(node.addr(), ConnectionAddr::TcpTls { .. }) {
            return Err(Error::Setup(
                "certificates are given for Redis, so its URL must start with rediss://".into(),
            ));
        }
        let mut login = node.redis_settings().clone();
        if let Some(password) = &access.password {
            login = login.set_password(password);
        }
        Ok(node.set_redis_settings(login))
    };
    urls.trim().split('\n').map(node).collect()
}

fn certificates(files: &TlsFiles) -> Result<Option<TlsCertificates>> {
    let client_tls = files
        .read_identity()?
        .map(|(cert, key)| ClientTlsConfig { client_cert: cert.into(), client_key: key.into() });
    let root_cert = files.read_ca()?.map(Into::into);
    Ok((!files.is_empty()).then_some(TlsCertificates { client_tls, root_cert }))
}

impl ConnectionLike for Redis {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        match self {
            Self::Alone(connection, _) => connection.req_packed_command(command),
            Self::Cluster(connection, _) => connection.req_packed_command(command),
        }
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        pipeline: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        match self {
            Self::Alone(connection, _) => connection.req_packed_commands(pipeline, offset, count),
            Self::Cluster(connection, _) => connection.req_packed_commands(pipeline, offset, count),
        }
    }

    fn get_db(&self) -> i64 {
        match self {
            Self::Alone(connection, _) => connection.get_db(),
            Self::Cluster(connection, _) => connection.get_db(),
        }
    }
}
