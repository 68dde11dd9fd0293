//! What each agent and the whole fleet did lately, in buckets of time, so that no chart reads events.

use std::collections::{BTreeMap, HashMap};
use std::iter::Sum;
use std::ops::AddAssign;
use std::time::Duration;

use fleetward_core::fleet::Totals;
use fleetward_proto::{Admitted, Timestamp};

use super::query::Select;
use super::{Session, params};
use crate::Result;

pub const BUCKET: Duration = Duration::from_mins(5);
/// In place of an agent's name, which is never empty.
pub const WHOLE_FLEET: &str = "";
const KEPT: Duration = Duration::from_hours(25);
const BUCKET_MICROS: i64 = BUCKET.as_micros() as i64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Activity {
    /// Calls to tools and models that came back, well or badly.
    pub calls: u64,
    pub failures: u64,
    pub cost_micros: u64,
}

impl Activity {
    fn of(admitted: &Admitted) -> Self {
        let Totals { calls, cost_micros, .. } = Totals::of(admitted);
        let digest = admitted.digest.unwrap_or_default();
        // An outage is not held against a version, but whoever is on call must see it.
        let calls = calls + u64::from(digest.unavailable);
        Self { calls, failures: calls * u64::from(digest.failed), cost_micros }
    }
}

impl AddAssign for Activity {
    fn add_assign(&mut self, more: Self) {
        self.calls += more.calls;
        self.failures += more.failures;
        self.cost_micros = self.cost_micros.saturating_add(more.cost_micros);
    }
}

impl<'a> Sum<&'a Self> for Activity {
    fn sum<I: Iterator<Item = &'a Self>>(buckets: I) -> Self {
        let mut whole = Self::default();
        buckets.for_each(|bucket| whole += *bucket);
        whole
    }
}

/// When the first of `buckets` starts, if `now` is in the last.
pub fn start_of_last(buckets: u32, now: Timestamp) -> Timestamp {
    Timestamp::from_micros(bucket_of(now)) - BUCKET * buckets.saturating_sub(1)
}

fn bucket_of(at: Timestamp) -> i64 {
    at.micros() - at.micros().rem_euclid(BUCKET_MICROS)
}

impl Session {
    pub(super) async fn tally_activity(&mut self, events: &[Admitted]) -> Result<()> {
        // In key order, so that two recorders cannot deadlock.
        let mut buckets = BTreeMap::<_, Activity>::new();
        for admitted in events {
            let added = Activity::of(admitted);
            if let Some(event) = admitted.event.as_ref().filter(|_| added != Activity::default()) {
                for agent in [WHOLE_FLEET, &event.agent] {
                    let bucket = bucket_of(event.at.unwrap_or_default());
                    *buckets.entry((bucket, agent)).or_default() += added;
                }
            }
        }
        let rows = buckets.into_iter().map(|((bucket, agent), added)| {
            params![bucket, agent, added.calls, added.failures, added.cost_micros]
        });
        // Spend stops where a day's buckets can still be summed.
        let add = "ON CONFLICT (bucket, agent) DO UPDATE SET calls = t.calls + excluded.calls, failures = t.failures + excluded.failures,
                       cost_micros = t.cost_micros + CASE WHEN t.cost_micros < 1e15 THEN excluded.cost_micros ELSE 0 END";
        let target = "agent_activity AS t (bucket, agent, calls, failures, cost_micros)";
        self.insert(target, rows.collect(), add).await.map(drop)
    }

    pub(super) async fn forget_old_activity(&mut self, now: Timestamp) -> Result<()> {
        self.execute("DELETE FROM agent_activity WHERE bucket < $1", params![now - KEPT])
            .await
            .map(drop)
    }

    /// The last `buckets` of each of these agents, oldest first.
    pub async fn activity(
        &mut self,
        agents: &[&str],
        buckets: u32,
        now: Timestamp,
    ) -> Result<HashMap<String, Vec<Activity>>> {
        let blank =
            |agent: &&str| ((*agent).to_owned(), vec![Activity::default(); buckets as usize]);
        let mut all: HashMap<_, _> = agents.iter().map(blank).collect();
        if all.is_empty() {
            return Ok(all);
        }
        let start = start_of_last(buckets, now);
        // Naming each bucket makes this a few look-ups, where a range would read every agent.
        let select =
            Select::new("SELECT agent, bucket, calls, failures, cost_micros FROM agent_activity")
                .and_in("bucket", (0..buckets).map(|number| start + BUCKET * number))
                .and_in("agent", agents.iter().copied());
        for row in self.select(select).await? {
            let place = (row.get::<i64>(1)? - start.micros()) / BUCKET_MICROS;
            let series = all.get_mut(row.get::<&str>(0)?);
            if let Some(bucket) = series.and_then(|series| series.get_mut(place as usize)) {
                *bucket = Activity {
                    calls: row.count(2)?,
                    failures: row.count(3)?,
                    cost_micros: row.count(4)?,
                };
            }
        }
        Ok(all)
    }
}
