//! Membership of a consumer group, which shares out partitions and nothing more.
//!
//! Each role keeps its offsets beside its effects, in one transaction, and reads from there with a
//! consumer of its own. So the member never fetches, and a role that is slow or is rewinding does
//! not fall out of its group.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, Rebalance};
use rdkafka::{ClientConfig, ClientContext};
use tokio::sync::{oneshot, watch};

use super::Member;
use super::kafka::offset_list;
use crate::{Error, Result};

const LEAVE_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct KafkaMember {
    consumer: Arc<BaseConsumer<Share>>,
    topic: String,
    /// Closes once the consumer has.
    left: oneshot::Receiver<()>,
}

struct Share(watch::Sender<BTreeSet<u32>>);

impl ClientContext for Share {}

impl ConsumerContext for Share {
    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, _change: &Rebalance<'_>) {
        match consumer
            .assignment()
            .and_then(|assigned| consumer.pause(&assigned).map(|()| assigned))
        {
            Ok(assigned) => {
                let share =
                    assigned.elements().iter().map(|element| element.partition() as u32).collect();
                self.0.send_if_modified(|known| std::mem::replace(known, share) != *known);
            }
            Err(error) => tracing::warn!(%error, "the new share of partitions cannot be read"),
        }
    }
}

impl KafkaMember {
    pub(super) fn join(mut settings: ClientConfig, topic: &str) -> Result<Self> {
        let consumer: BaseConsumer<Share> = settings
            .set("partition.assignment.strategy", "cooperative-sticky")
            // The least that brokers allow by default. A dead member's partitions wait this long.
            .set("session.timeout.ms", "6000")
            .set("heartbeat.interval.ms", "500")
            // A thread does nothing but poll. This also bounds a rebalance on a dead connection.
            .set("max.poll.interval.ms", "10000")
            .create_with_context(Share(watch::Sender::default()))?;
        consumer.subscribe(&[topic])?;
        let consumer = Arc::new(consumer);
        let polled = Arc::clone(&consumer);
        let (leaving, left) = oneshot::channel();
        let poll = move || {
            // The thread outlives the member, so that leaving the group blocks nobody.
            while Arc::strong_count(&polled) > 1 {
                if let Some(Err(error)) = polled.poll(Duration::from_millis(100)) {
                    tracing::debug!(%error, "the consumer group cannot be reached");
                }
            }
            drop((polled, leaving));
        };
        let spawned = std::thread::Builder::new().name("kafka-group".into()).spawn(poll);
        spawned.map_err(|error| Error::Setup(format!("a thread cannot be started: {error}")))?;
        Ok(Self { consumer, topic: topic.to_owned(), left })
    }
}

#[async_trait]
impl Member for KafkaMember {
    fn share(&self) -> watch::Receiver<BTreeSet<u32>> {
        self.consumer.context().0.subscribe()
    }

    fn report(&self, next_offsets: &[(u32, i64)]) {
        let committed = offset_list(&self.topic, next_offsets)
            .and_then(|list| self.consumer.commit(&list, CommitMode::Async));
        if let Err(error) = committed {
            tracing::debug!(%error, "progress was not reported to Kafka");
        }
    }

    async fn leave(self: Box<Self>) {
        drop(self.consumer);
        let _ = tokio::time::timeout(LEAVE_TIMEOUT, self.left).await;
    }
}
