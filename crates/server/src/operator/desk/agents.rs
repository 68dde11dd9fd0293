//! Agents, and what they have done lately.

use std::collections::HashMap;

use fleetward_backends::sql::{Activity, Ranking, start_of_last};
use fleetward_core::admit;
use fleetward_core::fleet::VersionTotals;
use fleetward_proto::{Identity, Restriction, Timestamp};

use super::Desk;
use crate::api::Outcome;
use crate::operator::no_such;

pub const AGENTS_A_PAGE: u32 = 50;
const BUCKETS_AN_HOUR: u32 = 12;

pub struct AgentRow {
    /// As in its latest run.
    pub identity: Identity,
    pub last_seen_at: Timestamp,
    /// Its open escalations and pending holds.
    pub waiting: u64,
    /// The kill or pause that binds all its runs.
    pub stopped_by: Option<Restriction>,
    /// Its runs that the gate has paused.
    pub paused_runs: u64,
    pub last_hour: Vec<Activity>,
}

impl Desk {
    /// A page of the agents with `part` in their name, and how many such there are.
    pub async fn agents(
        &self,
        part: &str,
        ranking: Ranking,
        skip: u32,
    ) -> Outcome<(Vec<AgentRow>, u64)> {
        admit::name("search", part)?;
        let (mut session, now) = (self.operator.read().await?, Timestamp::now());
        let since = start_of_last(BUCKETS_AN_HOUR, now);
        let roster = session.roster(part, ranking, since, skip, AGENTS_A_PAGE).await?;
        let names: Vec<_> = roster.agents.iter().map(|(name, _)| name.as_str()).collect();
        let versions = session.versions_of(&names).await?;
        let mut activity = session.activity(&names, BUCKETS_AN_HOUR, now).await?;

        let mut paused = HashMap::<_, u64>::new();
        self.operator.plane.orders.look(|all| {
            for run in all.iter().filter(|it| it.stops()).filter_map(|it| it.subject.as_ref()) {
                *paused.entry(run.agent.clone()).or_default() += 1;
            }
        });
        let rows = roster.agents.iter().filter_map(|(name, waiting)| {
            let latest = versions.iter().find(|version| version.identity.agent == *name)?;
            Some(AgentRow {
                identity: latest.identity.clone(),
                last_seen_at: latest.last_seen_at,
                waiting: *waiting,
                stopped_by: self.stop_on_agent(&latest.identity),
                paused_runs: paused.get(name).copied().unwrap_or(0),
                last_hour: activity.remove(name)?,
            })
        });
        Ok((rows.collect(), roster.total))
    }

    /// The one heard from last comes first, and there is always one.
    pub async fn versions(&self, agent: &str) -> Outcome<Vec<VersionTotals>> {
        admit::required("agent", agent)?;
        let versions = self.operator.read().await?.versions_of(&[agent]).await?;
        if versions.is_empty() { Err(no_such("agent", agent)) } else { Ok(versions) }
    }

    /// The last `buckets` of an agent or of the whole fleet, oldest first.
    pub async fn activity(
        &self,
        agent: &str,
        buckets: u32,
        now: Timestamp,
    ) -> Outcome<Vec<Activity>> {
        admit::name("agent", agent)?;
        let mut found = self.operator.read().await?.activity(&[agent], buckets, now).await?;
        Ok(found.remove(agent).unwrap_or_default())
    }

    /// The kill or pause that would bind a new run like this one.
    pub fn stop_on_agent(&self, identity: &Identity) -> Option<Restriction> {
        let any_run = fleetward_core::Subject { run: "", ..identity.into() };
        self.operator.plane.orders.on(any_run, &[]).into_iter().find(Restriction::stops)
    }
}
