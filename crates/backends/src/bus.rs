//! Pub/sub. A signal may be lost or come twice, so it only ever says "look now".

use std::time::Duration;

use async_trait::async_trait;
use fleetward_proto::Signal;
use futures::StreamExt;
use futures::stream::BoxStream;
use prost::Message;
use redis::{AsyncCommands, Msg};
use tokio::sync::broadcast;
use tokio_util::task::AbortOnDropHandle;

use crate::redis_link::RedisLink;
use crate::{Error, Result};

/// A subscriber that falls further behind loses the oldest signals.
const BACKLOG: usize = 1024;
/// Gates repeat their watermarks several times a second, so this much silence is a dead link.
const SILENCE: Duration = Duration::from_secs(10);
const RESUBSCRIBE_PAUSE: Duration = Duration::from_millis(250);

#[async_trait]
pub trait Bus: Send + Sync {
    /// Subscribers in this process hear it even when this fails.
    async fn publish(&self, signal: Signal) -> Result<()>;

    fn subscribe(&self) -> broadcast::Receiver<Signal>;
}

#[derive(Clone)]
pub(crate) struct LocalBus(broadcast::Sender<Signal>);

impl LocalBus {
    pub(crate) fn new() -> Self {
        Self(broadcast::Sender::new(BACKLOG))
    }

    fn deliver(&self, signal: Signal) {
        // An error only says that nobody is listening.
        let _ = self.0.send(signal);
    }
}

#[async_trait]
impl Bus for LocalBus {
    async fn publish(&self, signal: Signal) -> Result<()> {
        self.deliver(signal);
        Ok(())
    }

    fn subscribe(&self) -> broadcast::Receiver<Signal> {
        self.0.subscribe()
    }
}

pub(crate) struct RedisBus {
    local: LocalBus,
    redis: RedisLink,
    channel: String,
    _relay: AbortOnDropHandle<()>,
}

impl RedisBus {
    pub(crate) async fn open(redis: RedisLink, prefix: &str) -> Result<Self> {
        let (local, channel) = (LocalBus::new(), format!("{prefix}:signals"));
        let messages = match subscribe(&redis, &channel).await {
            Err(Error::Unreachable(..)) => None,
            outcome => Some(outcome?),
        };
        let relay = tokio::spawn(relay(messages, redis.clone(), channel.clone(), local.clone()));
        Ok(Self { local, redis, channel, _relay: AbortOnDropHandle::new(relay) })
    }
}

#[async_trait]
impl Bus for RedisBus {
    async fn publish(&self, signal: Signal) -> Result<()> {
        let bytes = signal.encode_to_vec();
        self.local.deliver(signal);
        Ok(self.redis.clone().publish(&self.channel, bytes).await?)
    }

    fn subscribe(&self) -> broadcast::Receiver<Signal> {
        self.local.subscribe()
    }
}

async fn relay(
    mut messages: Option<BoxStream<'static, Msg>>,
    redis: RedisLink,
    channel: String,
    local: LocalBus,
) {
    loop {
        match messages {
            Some(messages) => redis.while_up(pass_on(messages, &local)).await,
            None => tokio::time::sleep(RESUBSCRIBE_PAUSE).await,
        }
        messages = subscribe(&redis, &channel).await.ok();
    }
}

async fn subscribe(redis: &RedisLink, channel: &str) -> Result<BoxStream<'static, Msg>> {
    let subscribing = tokio::time::timeout(SILENCE, redis.subscribe(channel));
    subscribing.await.map_err(|_| Error::Timeout("Redis"))?
}

async fn pass_on(mut messages: BoxStream<'static, Msg>, local: &LocalBus) {
    while let Ok(Some(message)) = tokio::time::timeout(SILENCE, messages.next()).await {
        match Signal::decode(message.get_payload_bytes()) {
            Ok(signal) => local.deliver(signal),
            Err(error) => tracing::warn!(%error, "a message on the bus is not a signal"),
        }
    }
}
