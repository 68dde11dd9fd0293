//! The cluster's log.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use async_trait::async_trait;
use bytes::Bytes;
use fleetward_proto::Timestamp;
use futures::FutureExt;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer, StreamConsumer};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::producer::{FutureProducer, FutureRecord, Producer};
use rdkafka::types::RDKafkaErrorCode;
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

use super::kafka_group::KafkaMember;
use super::{BATCH_BYTES, BATCH_RECORDS, Entry, Log, Member, Reader, Stored, Topic};
use crate::{Cluster, Error, Result, connect};

const SETUP_TIMEOUT: Duration = Duration::from_secs(15);
const QUERY_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) struct KafkaLog {
    settings: ClientConfig,
    prefix: String,
    /// In the order of [`Topic::ALL`].
    topics: [String; 4],
    partitions: u32,
    producer: ArcSwap<FutureProducer>,
    /// For offsets and metadata. It reads no records.
    asker: Arc<BaseConsumer>,
}

impl KafkaLog {
    pub(crate) async fn open(cluster: &Cluster) -> Result<Self> {
        connect::kafka::greet(&connect::kafka::settings(cluster)?).await?;
        let mut log = Self::assume(cluster, 0)?;
        log.partitions = log.ensure(Topic::Events, cluster.partitions, cluster.replication).await?;
        let findings = log.ensure(Topic::Findings, log.partitions, cluster.replication).await?;
        if findings != log.partitions {
            let [events_topic, findings_topic, ..] = &log.topics;
            return Err(Error::Setup(format!(
                "the topic {events_topic} has {} partitions and {findings_topic} has {findings}; they need the same number",
                log.partitions
            )));
        }
        log.ensure(Topic::Ingest, log.partitions, cluster.replication).await?;
        log.ensure(Topic::DeadLetters, 1, cluster.replication).await?;
        Ok(log)
    }

    /// Takes the topics for granted, and so needs no broker.
    pub(crate) fn assume(cluster: &Cluster, partitions: u32) -> Result<Self> {
        let mut settings = connect::kafka::settings(cluster)?;
        settings
            .set("client.id", "fleetward")
            .set("reconnect.backoff.max.ms", "1000")
            .set("allow.auto.create.topics", "false")
            // A connection whose other end has vanished is otherwise trusted for a minute.
            .set("socket.timeout.ms", "10000")
            .set("socket.connection.setup.timeout.ms", "5000");
        Ok(Self {
            topics: Topic::ALL.map(|topic| format!("{}.{}", cluster.prefix, topic.name())),
            prefix: cluster.prefix.clone(),
            partitions,
            producer: ArcSwap::from_pointee(new_producer(&settings)?),
            asker: Arc::new(settings.create()?),
            settings,
        })
    }

    fn name(&self, topic: Topic) -> &str {
        &self.topics[topic as usize]
    }

    /// Creates a topic unless it exists, and returns how many partitions it has.
    async fn ensure(&self, topic: Topic, partitions: u32, replication: Option<u32>) -> Result<u32> {
        if let found @ 1.. = self.count_partitions(topic, SETUP_TIMEOUT).await? {
            return Ok(found);
        }
        let replication = TopicReplication::Fixed(replication.map_or(-1, |copies| copies as i32));
        let admin: AdminClient<DefaultClientContext> = self.settings.create()?;
        let options = AdminOptions::new()
            .operation_timeout(Some(SETUP_TIMEOUT))
            .request_timeout(Some(2 * SETUP_TIMEOUT));
        for outcome in admin
            .create_topics(
                [&NewTopic::new(self.name(topic), partitions as i32, replication)],
                &options,
            )
            .await?
        {
            match outcome {
                Ok(_) | Err((_, RDKafkaErrorCode::TopicAlreadyExists)) => {}
                Err((name, code)) => {
                    return Err(Error::Setup(format!(
                        "the topic {name} cannot be created: {code}"
                    )));
                }
            }
        }
        // Brokers hear of a new topic a moment after the controller has made it.
        let known = async {
            loop {
                match self.count_partitions(topic, SETUP_TIMEOUT).await? {
                    0 => tokio::time::sleep(Duration::from_millis(20)).await,
                    found => return Ok(found),
                }
            }
        };
        tokio::time::timeout(SETUP_TIMEOUT, known).await.map_err(|_| Error::Timeout("Kafka"))?
    }

    async fn count_partitions(&self, topic: Topic, timeout: Duration) -> Result<u32> {
        self.ask(topic, move |asker, name| {
            let metadata = asker.fetch_metadata(Some(name), timeout)?;
            Ok(metadata.topics().iter().map(|topic| topic.partitions().len() as u32).sum())
        })
        .await
    }

    /// Looks up `wanted`, a time or the end, in each partition. `None` says that a time is past the end.
    async fn look_up(
        &self,
        topic: Topic,
        partitions: std::ops::Range<u32>,
        wanted: Offset,
    ) -> Result<Vec<Option<i64>>> {
        self.ask(topic, move |asker, name| {
            let mut list = TopicPartitionList::new();
            partitions.into_iter().try_for_each(|partition| {
                list.add_partition_offset(name, partition as i32, wanted)
            })?;
            let found = asker.offsets_for_times(list, QUERY_TIMEOUT)?;
            let mut found = found.elements();
            found.sort_by_key(|element| element.partition());
            let offset = |offset: Offset| offset.to_raw().filter(|offset| *offset >= 0);
            found.iter().map(|element| element.error().map(|()| offset(element.offset()))).collect()
        })
        .await
    }

    async fn ask<T: Send + 'static>(
        &self,
        topic: Topic,
        question: impl FnOnce(&BaseConsumer, &str) -> KafkaResult<T> + Send + 'static,
    ) -> Result<T> {
        let (asker, name) = (Arc::clone(&self.asker), self.name(topic).to_owned());
        let answer = tokio::task::spawn_blocking(move || {
            // Connection errors queue up until they are polled.
            while asker.poll(Duration::ZERO).is_some() {}
            question(&asker, &name)
        });
        Ok(answer.await.map_err(|_| Error::Closed)??)
    }

    fn consumer_settings(&self, group: &str) -> ClientConfig {
        let mut settings = self.settings.clone();
        settings
            .set("group.id", format!("{}.{group}", self.prefix))
            .set("group.protocol", "classic")
            .set("enable.auto.commit", "false")
            .set("auto.offset.reset", "earliest");
        settings
    }
}

fn new_producer(settings: &ClientConfig) -> KafkaResult<FutureProducer> {
    settings
        .clone()
        .set("enable.idempotence", "true")
        .set("linger.ms", "0")
        // A caller is waiting, and would rather hear of an outage than wait five minutes.
        .set("message.timeout.ms", "5000")
        .create()
}

async fn produce(producer: &FutureProducer, topic: &str, entries: Vec<Entry>) -> Result<Vec<i64>> {
    let mut deliveries = Vec::with_capacity(entries.len());
    for Entry { partition, key, payload } in &entries {
        let record = FutureRecord::to(topic).partition(*partition as i32).key(key).payload(payload);
        deliveries.push(producer.send_result(record).map_err(|(error, _)| error)?);
    }
    drop(entries);
    let mut offsets = Vec::with_capacity(deliveries.len());
    for delivery in deliveries {
        offsets
            .push(delivery.await.map_err(|_| Error::Closed)?.map_err(|(error, _)| error)?.offset);
    }
    Ok(offsets)
}

pub(super) fn offset_list(topic: &str, offsets: &[(u32, i64)]) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in offsets {
        list.add_partition_offset(topic, *partition as i32, Offset::Offset(*offset))?;
    }
    Ok(list)
}

#[async_trait]
impl Log for KafkaLog {
    fn partitions(&self) -> u32 {
        self.partitions
    }

    async fn append(&self, topic: Topic, entries: Vec<Entry>) -> Result<Vec<i64>> {
        let producer = self.producer.load_full();
        let offsets = produce(&producer, self.name(topic), entries).await;
        // An idempotent producer that has lost track of its sequence fails for good.
        if offsets.is_err()
            && let Some((_, why)) = producer.client().fatal_error()
        {
            tracing::error!(why, "Kafka's producer has given up, and is replaced");
            self.producer.compare_and_swap(&producer, Arc::new(new_producer(&self.settings)?));
        }
        offsets
    }

    async fn ends(&self, topic: Topic) -> Result<Vec<i64>> {
        let partitions = self.count_partitions(topic, QUERY_TIMEOUT).await?;
        Ok(self
            .look_up(topic, 0..partitions, Offset::End)
            .await?
            .into_iter()
            .map(Option::unwrap_or_default)
            .collect())
    }

    async fn offset_at(&self, topic: Topic, partition: u32, time: Timestamp) -> Result<i64> {
        let only = partition..partition + 1;
        let end = self.look_up(topic, only.clone(), Offset::End).await?;
        let found = self.look_up(topic, only, Offset::Offset(time.micros().max(0) / 1000)).await?;
        Ok(found.into_iter().chain(end).flatten().next().unwrap_or_default())
    }

    async fn read(&self, topic: Topic, from: &[(u32, i64)]) -> Result<Box<dyn Reader>> {
        let consumer: StreamConsumer = self
            .consumer_settings("reader")
            .set("queued.max.messages.kbytes", "16384")
            .set("fetch.queue.backoff.ms", "10")
            .set("fetch.error.backoff.ms", "100")
            // A partition that becomes readable during a fetch waits for that fetch to end.
            .set("fetch.wait.max.ms", "100")
            .create()?;
        consumer.assign(&offset_list(self.name(topic), from)?)?;
        Ok(Box::new(KafkaReader(Some(consumer))))
    }

    fn join(&self, topic: Topic, group: &str) -> Result<Box<dyn Member>> {
        Ok(Box::new(KafkaMember::join(self.consumer_settings(group), self.name(topic))?))
    }

    async fn release(&self, _topic: Topic, _partition: u32, _offset: i64) -> Result<()> {
        Ok(())
    }
}

/// `None` only while it is dropped.
struct KafkaReader(Option<StreamConsumer>);

#[async_trait]
impl Reader for KafkaReader {
    async fn next(&mut self) -> Result<Vec<Stored>> {
        let consumer = self.0.as_ref().ok_or(Error::Closed)?;
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while batch.len() < BATCH_RECORDS && bytes < BATCH_BYTES {
            let received = if batch.is_empty() {
                Some(consumer.recv().await)
            } else {
                consumer.recv().now_or_never()
            };
            match received {
                None => break,
                Some(Ok(message)) => {
                    let payload = Bytes::copy_from_slice(message.payload().unwrap_or_default());
                    bytes += payload.len();
                    batch.push(Stored {
                        partition: message.partition() as u32,
                        offset: message.offset(),
                        payload,
                    });
                }
                Some(Err(fatal @ KafkaError::MessageConsumptionFatal(_))) => {
                    return Err(fatal.into());
                }
                Some(Err(error)) => {
                    tracing::warn!(%error, "Kafka cannot be read; the client keeps trying")
                }
            }
        }
        Ok(batch)
    }
}

impl Drop for KafkaReader {
    fn drop(&mut self) {
        // Closing a consumer blocks, for long if the broker is away.
        let consumer = self.0.take();
        std::thread::spawn(move || drop(consumer));
    }
}
