//! Pub/sub. A signal may be lost or come twice, so it only ever says "look now".

use std::time::Duration;

use async_trait::async_trait;
use fleetward_proto::Signal;
use futures::StreamExt;
use prost::Message;
use redis::AsyncCommands;
use redis::aio::{ConnectionManager, PubSub};
use tokio::sync::broadcast;
use tokio_util::task::AbortOnDropHandle;

use crate::Result;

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
    redis: ConnectionManager,
    channel: String,
    _relay: AbortOnDropHandle<()>,
}

impl RedisBus {
    pub(crate) async fn open(
        client: redis::Client,
        redis: ConnectionManager,
        prefix: &str,
    ) -> Result<Self> {
        let (local, channel) = (LocalBus::new(), format!("{prefix}:signals"));
        let subscription = subscribe(&client, &channel).await?;
        let relay = tokio::spawn(relay(subscription, client, channel.clone(), local.clone()));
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

async fn subscribe(client: &redis::Client, channel: &str) -> Result<PubSub> {
    let mut subscription = client.get_async_pubsub().await?;
    subscription.subscribe(channel).await?;
    Ok(subscription)
}

async fn relay(mut subscription: PubSub, client: redis::Client, channel: String, local: LocalBus) {
    loop {
        let mut messages = subscription.into_on_message();
        while let Ok(Some(message)) = tokio::time::timeout(SILENCE, messages.next()).await {
            match Signal::decode(message.get_payload_bytes()) {
                Ok(signal) => local.deliver(signal),
                Err(error) => {
                    tracing::warn!(%error, channel, "a message on the bus is not a signal")
                }
            }
        }
        subscription = loop {
            if let Ok(Ok(subscription)) =
                tokio::time::timeout(SILENCE, subscribe(&client, &channel)).await
            {
                break subscription;
            }
            tokio::time::sleep(RESUBSCRIBE_PAUSE).await;
        };
    }
}
