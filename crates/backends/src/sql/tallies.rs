//! Counts that span runs. The recorder adds each new event in the transaction that stores it, so
//! none is counted twice.

use std::collections::{BTreeMap, HashMap, HashSet};

use fleetward_core::digest;
use fleetward_core::fleet::{AgentWatch, Dependency, FAILURES_KEPT, Totals, VersionTotals};
use fleetward_proto::{Admitted, Event, Timestamp};
use prost::Message;

use super::session::Row;
use super::{Session, params};
use crate::Result;

/// Calls to a dependency are counted by the second.
const BUCKET_MICROS: i64 = 1_000_000;

impl Session {
    /// `new_runs` has the run and agent of each run that these events are the first of. Rows are
    /// written in key order, so that two recorders cannot deadlock.
    pub async fn tally(
        &mut self,
        events: &[Admitted],
        new_runs: &HashSet<(String, String)>,
    ) -> Result<()> {
        self.tally_activity(events).await?;
        let events: Vec<_> = events
            .iter()
            .filter_map(|admitted| Some((admitted, admitted.event.as_ref()?)))
            .collect();
        self.tally_versions(&events, new_runs).await?;
        self.tally_dependencies(&events).await
    }

    async fn tally_versions(
        &mut self,
        events: &[(&Admitted, &Event)],
        new_runs: &HashSet<(String, String)>,
    ) -> Result<()> {
        let mut uncounted: HashSet<_> = new_runs.iter().map(|(run, agent)| (run, agent)).collect();
        let mut versions = BTreeMap::new();
        for (admitted, event) in events {
            let (_, last, runs, totals) = versions
                .entry((&event.agent, &event.version))
                .or_insert((*event, *event, 0_u64, Totals::default()));
            *last = event;
            *runs += u64::from(uncounted.remove(&(&event.run, &event.agent)));
            *totals = totals.plus(Totals::of(admitted));
        }
        let rows = versions.into_values().map(
            |(
                first,
                last,
                runs,
                Totals { calls, failures, tokens, cost_micros, scores, score_sum },
            )| {
                let (first_seen, last_seen, body) = (
                    first.at.unwrap_or_default(),
                    last.at.unwrap_or_default(),
                    last.identity().encode_to_vec(),
                );
                params![
                    &last.agent,
                    &last.version,
                    first_seen,
                    last_seen,
                    body,
                    runs,
                    calls,
                    failures,
                    tokens,
                    cost_micros,
                    scores,
                    score_sum
                ]
            },
        );
        let target = "version_totals AS t (agent, version, first_seen_at, last_seen_at, body, runs, calls, failures, tokens, cost_micros, scores, score_sum)";
        // Sums stop short of overflowing, which would fail this batch for ever.
        let add = "ON CONFLICT (agent, version) DO UPDATE SET body = excluded.body,
                       last_seen_at = CASE WHEN excluded.last_seen_at > t.last_seen_at THEN excluded.last_seen_at ELSE t.last_seen_at END,
                       runs = t.runs + excluded.runs, calls = t.calls + excluded.calls, failures = t.failures + excluded.failures,
                       tokens = t.tokens + CASE WHEN t.tokens < 4e18 THEN excluded.tokens ELSE 0 END,
                       cost_micros = t.cost_micros + CASE WHEN t.cost_micros < 4e18 THEN excluded.cost_micros ELSE 0 END,
                       scores = t.scores + excluded.scores, score_sum = t.score_sum + excluded.score_sum";
        self.insert(target, rows.collect(), add).await.map(drop)
    }

    async fn tally_dependencies(&mut self, events: &[(&Admitted, &Event)]) -> Result<()> {
        let (mut buckets, mut failed_runs) = (BTreeMap::new(), BTreeMap::new());
        for (admitted, event) in events {
            let Some(name) = digest::dependency(event) else { continue };
            let at = event.at.unwrap_or_default().micros();
            let unavailable = admitted.digest.as_ref().is_some_and(|digest| digest.unavailable);
            if unavailable {
                let (failures, last_at, _) = failed_runs
                    .entry((name.clone(), &event.run, &event.agent))
                    .or_insert((0_i64, at, &event.provider));
                (*failures, *last_at) = (*failures + 1, at.max(*last_at));
            }
            let (calls, failures, answered_at) =
                buckets.entry((name, at - at % BUCKET_MICROS)).or_insert((0_i64, 0_i64, 0));
            *calls += 1;
            if unavailable { *failures += 1 } else { *answered_at = at.max(*answered_at) }
        }
        let rows = buckets.into_iter().map(|((name, bucket), (calls, failures, answered_at))| {
            params![name, bucket, calls, failures, answered_at]
        });
        let add = "ON CONFLICT (dependency, bucket) DO UPDATE SET calls = t.calls + excluded.calls, failures = t.failures + excluded.failures,
                       answered_at = CASE WHEN excluded.answered_at > t.answered_at THEN excluded.answered_at ELSE t.answered_at END";
        self.insert(
            "dependency_calls AS t (dependency, bucket, calls, failures, answered_at)",
            rows.collect(),
            add,
        )
        .await?;

        let rows = failed_runs.into_iter().map(|((name, run, agent), (failures, at, provider))| {
            params![name, run, agent, provider, failures, at]
        });
        let add = "ON CONFLICT (dependency, run, agent) DO UPDATE SET failures = t.failures + excluded.failures, failed_at = excluded.failed_at";
        self.insert(
            "dependency_failures AS t (dependency, run, agent, provider, failures, failed_at)",
            rows.collect(),
            add,
        )
        .await
        .map(drop)
    }

    /// Those that have failed lately, with their figures for the window that starts at `since`.
    pub async fn failing_dependencies(
        &mut self,
        since: Timestamp,
        now: Timestamp,
    ) -> Result<Vec<Dependency>> {
        let query = "WITH health AS (
                         SELECT dependency, max(answered_at) AS answered_at,
                             sum(CASE WHEN bucket >= $1 THEN calls ELSE 0 END) AS calls,
                             sum(CASE WHEN bucket >= $1 THEN failures ELSE 0 END) AS failures
                         FROM dependency_calls
                         WHERE dependency IN (SELECT dependency FROM dependency_failures WHERE failed_at >= $2)
                         GROUP BY dependency)
                     SELECT dependency, max(provider), answered_at, CAST(calls AS bigint), CAST(health.failures AS bigint),
                         count(CASE WHEN failed_at >= $1 THEN 1 END),
                         count(CASE WHEN failed_at > answered_at THEN 1 END),
                         CAST(sum(CASE WHEN failed_at > answered_at THEN f.failures ELSE 0 END) AS bigint)
                     FROM health JOIN dependency_failures f USING (dependency) WHERE failed_at >= $2
                     GROUP BY dependency, answered_at, calls, health.failures";
        let rows = self.rows(query, params![since, now - FAILURES_KEPT]).await?;
        rows.iter()
            .map(|row| {
                Ok(Dependency {
                    name: row.get(0)?,
                    provider: row.get(1)?,
                    last_success: Some(row.get(2)?)
                        .filter(|micros| *micros > 0)
                        .map(Timestamp::from_micros),
                    window_calls: row.count(3)?,
                    window_failures: row.count(4)?,
                    window_runs: row.count(5)?,
                    streak_runs: row.count(6)?,
                    streak_failures: row.count(7)?,
                })
            })
            .collect()
    }

    pub async fn forget_old_tallies(&mut self, now: Timestamp) -> Result<()> {
        self.forget_old_activity(now).await?;
        self.execute(
            "DELETE FROM dependency_failures WHERE failed_at < $1",
            params![now - FAILURES_KEPT],
        )
        .await?;
        self.execute(
            "DELETE FROM dependency_calls WHERE bucket < $1",
            params![now - FAILURES_KEPT - FAILURES_KEPT],
        )
        .await
        .map(drop)
    }

    /// Every version of each agent heard from since then, with what the last review remembered.
    pub async fn active_agents(
        &mut self,
        since: Timestamp,
    ) -> Result<HashMap<String, (AgentWatch, Vec<VersionTotals>)>> {
        let query = "SELECT agent, state, body, first_seen_at, last_seen_at, runs, calls, failures, tokens, cost_micros, scores, score_sum
                     FROM version_totals LEFT JOIN agent_watches USING (agent)
                     WHERE agent IN (SELECT agent FROM version_totals WHERE last_seen_at >= $1) ORDER BY last_seen_at";
        let mut agents = HashMap::<_, (AgentWatch, Vec<_>)>::new();
        for row in self.rows(query, params![since]).await? {
            let (watch, versions) = agents.entry(row.get(0)?).or_default();
            *watch = row
                .get::<Option<&str>>(1)?
                .map(serde_json::from_str)
                .transpose()?
                .unwrap_or_default();
            versions.push(version_totals(&row, 2)?);
        }
        Ok(agents)
    }

    pub async fn put_agent_watches(
        &mut self,
        watches: &BTreeMap<String, AgentWatch>,
    ) -> Result<()> {
        let rows = watches
            .iter()
            .map(|(agent, watch)| Ok(params![agent, serde_json::to_string(watch)?]))
            .collect::<Result<_>>()?;
        self.insert(
            "agent_watches (agent, state)",
            rows,
            "ON CONFLICT (agent) DO UPDATE SET state = excluded.state",
        )
        .await
        .map(drop)
    }

    /// Takes the turn to review the agents, unless there has been a review since `last_before`.
    /// Returns when the last review was.
    pub async fn claim_review(
        &mut self,
        last_before: Timestamp,
        now: Timestamp,
    ) -> Result<Option<Timestamp>> {
        let last = self.counter("reviewed_at").await?;
        let query = "UPDATE counters SET value = $2 WHERE name = 'reviewed_at' AND value = $1";
        let won =
            last <= last_before.micros() && self.execute(query, params![last, now]).await? == 1;
        Ok(won.then(|| if last == 0 { last_before } else { Timestamp::from_micros(last) }))
    }
}

/// Reads the columns of `version_totals` from `body` on, which is column `at`.
pub(super) fn version_totals(row: &Row, at: usize) -> Result<VersionTotals> {
    Ok(VersionTotals {
        identity: row.message(at)?,
        first_seen_at: Timestamp::from_micros(row.get(at + 1)?),
        last_seen_at: Timestamp::from_micros(row.get(at + 2)?),
        runs: row.count(at + 3)?,
        totals: Totals {
            calls: row.count(at + 4)?,
            failures: row.count(at + 5)?,
            tokens: row.count(at + 6)?,
            cost_micros: row.count(at + 7)?,
            scores: row.count(at + 8)?,
            score_sum: row.get(at + 9)?,
        },
    })
}
