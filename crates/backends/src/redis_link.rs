//! A connection to Redis that may be absent at first, and is replaced when it goes silent.

use std::io;
use std::sync::Arc;

use futures::FutureExt;
use futures::stream::BoxStream;
use redis::aio::ConnectionLike;
use redis::{Cmd, Msg, Pipeline, RedisError, RedisFuture, Value};

use crate::connect::redis::Redis;
use crate::pulse::{Pulse, Store};
use crate::{Cluster, Error, Result};

#[derive(Clone)]
pub(crate) struct RedisLink(Arc<Pulse<Address>>);

struct Address(Cluster);

impl RedisLink {
    /// A wrong password or certificate is an error even if Redis `may_be_down`.
    pub(crate) async fn open(cluster: &Cluster, may_be_down: bool) -> Result<Self> {
        let address = Address(cluster.clone());
        let first = match address.connect().await {
            Err(Error::Unreachable(_, why)) if may_be_down => Err(why),
            Err(Error::Redis(error)) if may_be_down && is_absence(&error) => Err(error.to_string()),
            outcome => Ok(outcome?),
        };
        Ok(Self(Pulse::start(address, first)))
    }

    pub(crate) async fn subscribe(&self, channel: &str) -> Result<BoxStream<'static, Msg>> {
        self.0.unless_down(|redis| async move { redis.subscribe(channel).await }).await?
    }

    /// Gives up `work` if Redis is found to be down.
    pub(crate) async fn while_up(&self, work: impl Future<Output = ()>) {
        let _ = self.0.unless_down(|_| work).await;
    }
}

fn is_absence(error: &RedisError) -> bool {
    error.is_connection_refusal() || error.is_connection_dropped() || error.is_timeout()
}

impl Store for Address {
    const NAME: &str = "Redis";
    type Connection = Redis;

    async fn connect(&self) -> Result<Redis> {
        match Redis::connect(&self.0.redis_url, &self.0.access.redis).await {
            Err(Error::Redis(error)) if error.is_timeout() => {
                Err(Error::Unreachable(Self::NAME, error.to_string()))
            }
            outcome => outcome,
        }
    }

    async fn ping(mut redis: Redis) -> Result<()> {
        match redis {
            // One silent shard must not take the others with it, and this client finds new nodes.
            Redis::Cluster(..) => Ok(()),
            Redis::Alone(..) => Ok(redis::cmd("PING").exec_async(&mut redis).await?),
        }
    }
}

fn down<T>(error: Error) -> Result<T, RedisError> {
    Err(io::Error::other(error.to_string()).into())
}

impl ConnectionLike for RedisLink {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        let send = move |mut redis: Redis| async move { redis.req_packed_command(command).await };
        self.0.unless_down(send).map(|sent| sent.unwrap_or_else(down)).boxed()
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        pipeline: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        let send = move |mut redis: Redis| async move {
            redis.req_packed_commands(pipeline, offset, count).await
        };
        self.0.unless_down(send).map(|sent| sent.unwrap_or_else(down)).boxed()
    }

    /// Only the library's own connections are asked.
    fn get_db(&self) -> i64 {
        0
    }
}
