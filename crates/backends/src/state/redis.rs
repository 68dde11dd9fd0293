//! The cluster's state store. No key has a time to live, so `volatile-*` eviction takes none.

use std::collections::{BTreeMap, HashMap};

use async_trait::async_trait;
use fleetward_proto::Restriction;
use prost::Message;
use redis::AsyncCommands;

use super::{Changes, Claim, Fence, Marks, Slot, State};
use crate::redis_link::RedisLink;
use crate::{Error, Result};

/// Fields of a partition's hash, beside its windows. They share a key so that eviction or a flush
/// takes all or nothing.
const OWNER: &[u8] = b"owner";
const NEXT_OFFSET: &[u8] = b"next_offset";
/// Starts the field of each window.
const WINDOW: &[u8] = b":";

/// Arguments: the fence's token, then fields and values. An empty value removes its field.
/// It is sent whole each time: loading it into a cluster fails while any one node is down.
const CHECKPOINT: &str = "
         if redis.call('HGET', KEYS[1], 'owner') ~= ARGV[1] then return 0 end
         for i = 2, #ARGV, 2 do
             if ARGV[i + 1] == '' then redis.call('HDEL', KEYS[1], ARGV[i])
             else redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1]) end
         end
         return 1";

pub(crate) struct RedisState {
    redis: RedisLink,
    prefix: String,
}

impl RedisState {
    pub(crate) fn new(redis: RedisLink, prefix: &str) -> Self {
        Self { redis, prefix: prefix.to_owned() }
    }

    fn windows_key(&self, partition: u32) -> String {
        format!("{}:windows:{partition}", self.prefix)
    }

    fn marks_key(&self, partition: u32) -> String {
        format!("{}:marks:{partition}", self.prefix)
    }

    fn provisional_key(&self) -> String {
        format!("{}:provisional", self.prefix)
    }
}

#[async_trait]
impl State for RedisState {
    async fn claim(&self, partition: u32) -> Result<Claim> {
        let (mut redis, key, fence) =
            (self.redis.clone(), self.windows_key(partition), Fence::new(partition));
        let () = redis.hset(&key, OWNER, &fence.token).await?;
        let (mut windows, mut cursor) = (Vec::new(), 0_u64);
        loop {
            let page: Vec<(Vec<u8>, Vec<u8>)>;
            (cursor, page) = redis::cmd("HSCAN")
                .arg(&key)
                .arg(cursor)
                .arg("COUNT")
                .arg(1000)
                .query_async(&mut redis)
                .await?;
            windows.extend(
                page.into_iter().filter_map(|(field, state)| {
                    Some((field.strip_prefix(WINDOW)?.to_vec(), state))
                }),
            );
            if cursor == 0 {
                break;
            }
        }
        // If the fence still stands, nobody wrote during the scan.
        let (owner, next_offset): (Option<String>, _) =
            redis.hmget(&key, &[OWNER, NEXT_OFFSET]).await?;
        if owner.as_ref() != Some(&fence.token) {
            return Err(Error::Fenced(partition));
        }
        Ok(Claim { fence, next_offset, windows })
    }

    async fn checkpoint(&self, fence: &Fence, next_offset: i64, changes: &Changes) -> Result<()> {
        let mut call = redis::cmd("EVAL");
        call.arg(CHECKPOINT).arg(1).arg(self.windows_key(fence.partition));
        call.arg(&fence.token).arg(NEXT_OFFSET).arg(next_offset);
        for (key, state) in changes {
            call.arg([WINDOW, key].concat()).arg(state.as_deref().unwrap_or_default());
        }
        let stored: bool = call.query_async(&mut self.redis.clone()).await?;
        if stored { Ok(()) } else { Err(Error::Fenced(fence.partition)) }
    }

    async fn mark(&self, next_offsets: &HashMap<Slot, i64>) -> Result<()> {
        let mut by_partition = BTreeMap::<_, Vec<_>>::new();
        for (slot, offset) in next_offsets {
            by_partition.entry(slot.partition).or_default().push((*offset, slot.index));
        }
        // No pipeline, since the keys may be on different shards. They still travel together.
        let raises = by_partition.into_iter().map(|(partition, marks)| async move {
            let mut raise = redis::cmd("ZADD");
            raise.arg(self.marks_key(partition)).arg("GT").arg(marks);
            raise.exec_async(&mut self.redis.clone()).await
        });
        // One shard's failure must not hold back the marks of the others.
        Ok(futures::future::join_all(raises).await.into_iter().collect::<Result<(), _>>()?)
    }

    async fn marked(&self, slot: Slot) -> Result<Marks> {
        let members = [slot.index, Slot::orders(slot.partition).index];
        let scores: [Option<f64>; 2] =
            self.redis.clone().zscore_multiple(self.marks_key(slot.partition), &members).await?;
        let [next_offset, orders] = scores.map(|score| score.unwrap_or_default() as i64);
        Ok(Marks { next_offset, orders })
    }

    async fn add_provisional(&self, order: &Restriction) -> Result<()> {
        Ok(self
            .redis
            .clone()
            .hset(self.provisional_key(), &order.id, order.encode_to_vec())
            .await?)
    }

    async fn provisional(&self) -> Result<Vec<Restriction>> {
        let orders: Vec<Vec<u8>> = self.redis.clone().hvals(self.provisional_key()).await?;
        orders.iter().map(|order| Ok(Restriction::decode(order.as_slice())?)).collect()
    }

    async fn remove_provisional(&self, id: &str) -> Result<()> {
        Ok(self.redis.clone().hdel(self.provisional_key(), id).await?)
    }
}
