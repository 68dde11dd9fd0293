//! Keeping one noisy agent from crowding out the others.
//!
//! Each agent of each token has a rate, past which it is refused, and a bounded amount of work in
//! progress, past which it waits. The second holds also when the rate is more than the machine can
//! do. People's orders pass through neither.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use fleetward_core::Refusal;
use fleetward_proto::{Code, Event, MAX_BATCH_EVENTS, MAX_REQUEST_BYTES};
use governor::{DefaultDirectRateLimiter, Quota};
use prost::Message;
use quick_cache::sync::Cache;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const FULL_BATCH: NonZeroU32 = NonZeroU32::new(MAX_BATCH_EVENTS as u32).unwrap();
/// A token's rate, in agents' rates. Without it, a token for `*` could invent names.
const AGENTS_PER_TOKEN: NonZeroU32 = NonZeroU32::new(4).unwrap();
/// In events, of which a large one counts as several.
const IN_PROGRESS: usize = 8 * MAX_BATCH_EVENTS;
const BYTES_PER_EVENT: usize = MAX_REQUEST_BYTES / MAX_BATCH_EVENTS;
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// Beyond this, the quietest are forgotten.
const SHARES: usize = 100_000;

pub(super) struct RateLimit {
    /// By a hash, since the names have not been checked for length yet.
    shares: Cache<u64, Arc<Share>>,
    hasher: RandomState,
}

pub(super) struct Share {
    rate: DefaultDirectRateLimiter,
    room: Arc<Semaphore>,
}

impl Default for RateLimit {
    fn default() -> Self {
        Self { shares: Cache::new(SHARES), hasher: RandomState::new() }
    }
}

impl RateLimit {
    /// Counts the events against their agents. Returns the share of the one that has most of them.
    pub(super) fn take(
        &self,
        token: &str,
        events: &[Event],
        per_second: NonZeroU32,
    ) -> Result<Arc<Share>, Refusal> {
        let mut counts = HashMap::<&str, usize>::new();
        for alike in events.chunk_by(|one, next| one.agent == next.agent) {
            *counts.entry(&alike[0].agent).or_default() += alike.len();
        }
        let mut counts = Vec::from_iter(counts);
        // The noisiest goes first, so that its refusal costs the others nothing.
        counts.sort_unstable_by_key(|(_, count)| std::cmp::Reverse(*count));
        let over = |who| {
            Refusal::new(Code::RateLimited, format!("{who} is over `limits.events_per_second`"))
        };
        let mut noisiest = None;
        for (agent, count) in counts {
            let share = self.share((token, Some(agent)), per_second, FULL_BATCH);
            if !share.allows(count) {
                return Err(over(format!("the agent `{agent:.256}`")));
            }
            noisiest.get_or_insert(share);
        }
        let [rate, burst] = [per_second, FULL_BATCH].map(|it| it.saturating_mul(AGENTS_PER_TOKEN));
        let whole = self.share((token, None), rate, burst);
        if !whole.allows(events.len()) {
            return Err(over(format!("the token `{token}`")));
        }
        Ok(noisiest.unwrap_or(whole))
    }

    /// However low the rate, `burst` must fit, or a full batch could never be sent.
    fn share(
        &self,
        whose: (&str, Option<&str>),
        rate: NonZeroU32,
        burst: NonZeroU32,
    ) -> Arc<Share> {
        let key = self.hasher.hash_one((whose, rate));
        let Ok(share) = self.shares.get_or_insert_with(&key, || {
            let quota = Quota::per_second(rate).allow_burst(rate.max(burst));
            Ok::<_, std::convert::Infallible>(Arc::new(Share {
                rate: DefaultDirectRateLimiter::direct(quota),
                room: Arc::new(Semaphore::new(IN_PROGRESS)),
            }))
        });
        share
    }
}

impl Share {
    fn allows(&self, events: usize) -> bool {
        NonZeroU32::new(events as u32).is_none_or(|n| matches!(self.rate.check_n(n), Ok(Ok(()))))
    }

    /// Waits behind this agent's own earlier events, and nobody else's.
    pub(super) async fn make_room(
        &self,
        events: &[Event],
    ) -> Result<OwnedSemaphorePermit, Refusal> {
        let bytes: usize = events.iter().map(Message::encoded_len).sum();
        let weight = events.len().max(bytes / BYTES_PER_EVENT).min(IN_PROGRESS);
        let room = Arc::clone(&self.room).acquire_many_owned(weight as u32);
        tokio::time::timeout(LONGEST_WAIT, room).await.ok().and_then(Result::ok).ok_or_else(|| {
            Refusal::new(Code::RateLimited, "this agent sends events faster than they are stored")
        })
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    const SLOW: NonZeroU32 = NonZeroU32::MIN;

    fn batch(agent: &str, events: usize) -> Vec<Event> {
        vec![Event { agent: agent.into(), ..Event::default() }; events]
    }

    #[test]
    fn a_noisy_agent_uses_up_only_its_own_rate() {
        let limit = RateLimit::default();
        let passes = |token, agent| limit.take(token, &batch(agent, 1000), SLOW).is_ok();
        assert!(passes("shared", "noisy"));
        assert!((0..10).all(|_| !passes("shared", "noisy")));
        assert!(passes("shared", "quiet") && passes("other", "noisy"));
    }

    #[test]
    fn new_names_are_no_way_round() {
        let limit = RateLimit::default();
        let passes = |name: &u32| limit.take("any", &batch(&name.to_string(), 1000), SLOW).is_ok();
        assert_eq!((0..10).filter(passes).count(), 4);
    }

    #[tokio::test]
    async fn a_backlog_delays_only_its_own_agent() {
        let limit = RateLimit::default();
        let enter = |agent| {
            let events = batch(agent, 1000);
            let share = limit.take("shared", &events, NonZeroU32::new(500_000).unwrap()).unwrap();
            share.make_room(&events).now_or_never()
        };
        let mut in_progress: Vec<_> = (0..20).map_while(|_| enter("noisy")).collect();
        assert_eq!(in_progress.len(), 8);
        assert!(enter("quiet").is_some());
        in_progress.pop();
        assert!(enter("noisy").is_some());
    }
}
