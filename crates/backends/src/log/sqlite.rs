//! The embedded log: one partition per topic, appended in group commits.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use fleetward_proto::Timestamp;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::MissedTickBehavior;

use super::segments::{Recent, Segment};
use super::{BATCH_BYTES, BATCH_RECORDS, Entry, Log, Member, Reader, Stored, Topic};
use crate::sql::{Sql, params, synced, unsynced};
use crate::state::CHECKPOINT;
use crate::{Error, Result};

/// Appends past this many wait for room.
const WAITING_APPENDS: usize = 1024;
/// A segment stays in memory for once or twice this long.
const TAIL_KEPT: Duration = Duration::from_millis(500);

pub(crate) struct SqliteLog {
    sql: Sql,
    /// In the order of [`Topic::ALL`].
    tails: Vec<Tail>,
}

struct Tail {
    appends: mpsc::Sender<Append>,
    recent: watch::Receiver<Recent>,
}

struct Append {
    entries: Vec<Entry>,
    /// Gets the first entry's offset.
    done: oneshot::Sender<Result<i64>>,
}

impl SqliteLog {
    pub(crate) async fn open(sql: &Sql) -> Result<Self> {
        let mut tails = Vec::new();
        for topic in Topic::ALL {
            let query = "SELECT coalesce(max(end_offset), 0) FROM log_segments WHERE topic = $1";
            let end = sql.read().await?.number(query, params![topic.name()]).await?;
            let (announce, recent) = watch::channel(Recent::empty_at(end));
            let (appends, queue) = mpsc::channel(WAITING_APPENDS);
            tokio::spawn(commit_in_groups(sql.clone(), topic, queue, announce));
            tails.push(Tail { appends, recent });
        }
        Ok(Self { sql: sql.clone(), tails })
    }

    fn tail(&self, topic: Topic) -> &Tail {
        &self.tails[topic as usize]
    }

    fn end(&self, topic: Topic) -> i64 {
        self.tail(topic).recent.borrow().end()
    }
}

/// Whatever queued up during one commit goes into the next, so nobody lingers.
async fn commit_in_groups(
    sql: Sql,
    topic: Topic,
    mut queue: mpsc::Receiver<Append>,
    announce: watch::Sender<Recent>,
) {
    let mut tidying = tokio::time::interval(TAIL_KEPT);
    tidying.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut end_last_time = 0;
    loop {
        let first = tokio::select! {
            first = queue.recv() => match first {
                Some(first) => first,
                None => return,
            },
            _ = tidying.tick() => {
                announce.send_modify(|recent| {
                    recent.forget_before(std::mem::replace(&mut end_last_time, recent.end()));
                });
                continue;
            }
        };
        let (mut records, mut count, mut waiting) = (Vec::new(), 0, Vec::new());
        let mut next = Some(first);
        while let Some(Append { entries, done }) = next {
            waiting.push((done, count));
            count += entries.len() as i64;
            for Entry { payload, .. } in entries {
                Segment::pack(&mut records, &payload);
            }
            let full = records.len() >= BATCH_BYTES || count >= BATCH_RECORDS as i64;
            next = if full { None } else { queue.try_recv().ok() };
        }
        let end = insert_segment(&sql, topic, count, &records).await.map_err(Arc::new);
        if let Ok(end) = end {
            let segment = Segment { first_offset: end - count, records: records.into() };
            announce.send_modify(|recent| recent.push(segment, end));
        }
        for (done, index) in waiting {
            let _ = done.send(end.clone().map(|end| end - count + index).map_err(Error::Shared));
        }
    }
}

async fn insert_segment(sql: &Sql, topic: Topic, count: i64, records: &[u8]) -> Result<i64> {
    macro_rules! insert {
        () => {
            "INSERT INTO log_segments (topic, end_offset, count, at, records)
             VALUES ($1, (SELECT coalesce(max(end_offset), 0) FROM log_segments WHERE topic = $1) + $2, $2, $3, $4)
             RETURNING end_offset"
        };
    }
    // The detector can make findings again from events.
    let query = if topic == Topic::Findings { unsynced!(insert!()) } else { synced!(insert!()) };
    sql.writer().await?.number(query, params![topic.name(), count, Timestamp::now(), records]).await
}

#[async_trait]
impl Log for SqliteLog {
    fn partitions(&self) -> u32 {
        1
    }

    async fn append(&self, topic: Topic, entries: Vec<Entry>) -> Result<Vec<i64>> {
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        let count = entries.len() as i64;
        let (done, first_offset) = oneshot::channel();
        self.tail(topic).appends.send(Append { entries, done }).await.map_err(|_| Error::Closed)?;
        let first = first_offset.await.map_err(|_| Error::Closed)??;
        Ok((first..first + count).collect())
    }

    async fn ends(&self, topic: Topic) -> Result<Vec<i64>> {
        Ok(vec![self.end(topic)])
    }

    async fn offset_at(&self, topic: Topic, _partition: u32, time: Timestamp) -> Result<i64> {
        let query = "SELECT coalesce(min(end_offset - count), $3) FROM log_segments WHERE topic = $1 AND at >= $2";
        let end = self.end(topic);
        self.sql.read().await?.number(query, params![topic.name(), time, end]).await
    }

    async fn read(&self, topic: Topic, from: &[(u32, i64)]) -> Result<Box<dyn Reader>> {
        let next = from.first().map_or(i64::MAX, |(_, offset)| *offset);
        Ok(Box::new(SegmentReader {
            sql: self.sql.clone(),
            topic,
            next,
            recent: self.tail(topic).recent.clone(),
        }))
    }

    fn join(&self, _topic: Topic, _group: &str) -> Result<Box<dyn Member>> {
        Ok(Box::new(SoleMember(watch::Sender::new([0].into()))))
    }

    async fn release(&self, topic: Topic, _partition: u32, offset: i64) -> Result<()> {
        let offset = offset.min(self.end(topic));
        // Deleting overwrites, so it goes in steps, and appends get their turns in between.
        let query =
            "DELETE FROM log_segments WHERE topic = $1 AND end_offset < $2 AND end_offset <=
                         (SELECT min(end_offset) FROM log_segments WHERE topic = $1) + $3";
        let step = || params![topic.name(), offset, BATCH_RECORDS as i64];
        while self.sql.autocommit().await?.execute(query, step()).await? > 0 {}
        // The last segment's row stays, since the next offset is counted from it.
        let query = "UPDATE log_segments SET count = 0, records = x'' WHERE topic = $1 AND end_offset = $2 AND count > 0";
        self.sql.autocommit().await?.execute(query, params![topic.name(), offset]).await.map(drop)
    }

    async fn purge(&self, topic: Topic, partition: u32, mut offset: i64) -> Result<i64> {
        if topic == Topic::Events {
            let windows = self.sql.read().await?.positions(CHECKPOINT).await?;
            offset = offset.min(windows.get(&partition).map_or(0, |at| at.next_offset));
        }
        self.release(topic, partition, offset).await.map(|()| offset)
    }
}

struct SegmentReader {
    sql: Sql,
    topic: Topic,
    next: i64,
    recent: watch::Receiver<Recent>,
}

#[async_trait]
impl Reader for SegmentReader {
    async fn next(&mut self) -> Result<Vec<Stored>> {
        loop {
            let grown = self.recent.wait_for(|recent| recent.end() > self.next);
            let in_memory = grown.await.map_err(|_| Error::Closed)?.batch_from(self.next);
            let batch = match in_memory {
                Some(batch) => batch,
                None => self.load().await?,
            };
            if let Some(last) = batch.last() {
                self.next = last.offset + 1;
                return Ok(batch);
            }
        }
    }
}

impl SegmentReader {
    async fn load(&mut self) -> Result<Vec<Stored>> {
        // Segments are taken until one fills the batch. `length` does not read a blob.
        let query = "WITH sizes AS (
                         SELECT end_offset, sum(length(records)) OVER (ORDER BY end_offset) - length(records) AS bytes_before
                         FROM log_segments WHERE topic = $1 AND end_offset > $2 AND end_offset <=
                             max($2 + $3, (SELECT min(end_offset) FROM log_segments WHERE topic = $1 AND end_offset > $2)))
                     SELECT end_offset - count, records FROM log_segments
                     WHERE topic = $1 AND end_offset > $2 AND end_offset <= (SELECT max(end_offset) FROM sizes WHERE bytes_before < $4)
                     ORDER BY end_offset";
        let wanted =
            params![self.topic.name(), self.next, BATCH_RECORDS as i64, BATCH_BYTES as i64];
        let mut batch = Vec::new();
        let rows = self.sql.read().await?.rows(query, wanted).await?;
        for row in rows {
            let segment =
                Segment { first_offset: row.get(0)?, records: row.get::<Vec<u8>>(1)?.into() };
            // What lies before it has been released, and it may itself be empty.
            self.next = self.next.max(segment.first_offset);
            batch.extend(segment.unpack_from(self.next));
        }
        Ok(batch)
    }
}

struct SoleMember(watch::Sender<BTreeSet<u32>>);

#[async_trait]
impl Member for SoleMember {
    fn share(&self) -> watch::Receiver<BTreeSet<u32>> {
        self.0.subscribe()
    }

    fn report(&self, _next_offsets: &[(u32, i64)]) {}

    async fn leave(self: Box<Self>) {}
}
