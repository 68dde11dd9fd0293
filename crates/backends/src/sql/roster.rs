//! The fleet's agents, found and ranked.

use fleetward_core::fleet::VersionTotals;
use fleetward_proto::Timestamp;

use super::query::Select;
use super::tallies::version_totals;
use super::{Session, params};
use crate::Result;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ranking {
    /// Those that wait for a person, then by spend.
    #[default]
    Attention,
    Spend,
    Errors,
    Name,
}

#[derive(Clone, Debug, Default)]
pub struct Roster {
    /// How many match, on all pages.
    pub total: u64,
    /// Each with how many of its escalations and holds wait for a person.
    pub agents: Vec<(String, u64)>,
}

const SELECT: &str = "SELECT agent, coalesce(waiting, 0), count(*) OVER ()
    FROM (SELECT agent, max(last_seen_at) AS seen_at FROM version_totals GROUP BY agent) known
    LEFT JOIN (SELECT agent, sum(failures) AS failed, sum(cost_micros) AS spent, sum(calls) AS called
               FROM agent_activity WHERE bucket >= $1 GROUP BY agent) lately USING (agent)
    LEFT JOIN (SELECT agent, count(*) AS waiting
               FROM (SELECT agent FROM escalation_records WHERE resolved_at IS NULL
                     UNION ALL SELECT agent FROM hold_records WHERE state = 'pending') items
               GROUP BY agent) inbox USING (agent)";

impl Session {
    /// A page of the agents with `part` in their name, ranked by what they have done `since`.
    pub async fn roster(
        &mut self,
        part: &str,
        ranking: Ranking,
        since: Timestamp,
        skip: u32,
        limit: u32,
    ) -> Result<Roster> {
        let order = match ranking {
            Ranking::Attention => {
                "waiting DESC NULLS LAST, spent DESC NULLS LAST, called DESC NULLS LAST, seen_at DESC, agent"
            }
            Ranking::Spend => "spent DESC NULLS LAST, agent",
            Ranking::Errors => "failed DESC NULLS LAST, agent",
            Ranking::Name => "agent",
        };
        let select = Select { params: params![since, part], ..Select::new(SELECT) }
            .push("AND ($2 = '' OR replace(lower(agent), lower($2), '') <> lower(agent))")
            .page(order, limit)
            .push("OFFSET")
            .bind(skip);
        let rows = self.select(select).await?;
        Ok(Roster {
            total: rows.first().map_or(Ok(0), |row| row.count(2))?,
            agents: rows
                .iter()
                .map(|row| Ok((row.get(0)?, row.count(1)?)))
                .collect::<Result<_>>()?,
        })
    }

    /// Every version of these agents, the one heard from last first.
    pub async fn versions_of(&mut self, agents: &[&str]) -> Result<Vec<VersionTotals>> {
        if agents.is_empty() {
            return Ok(Vec::new());
        }
        let select = Select::new(
            "SELECT body, first_seen_at, last_seen_at, runs, calls, failures, tokens, cost_micros, scores, score_sum FROM version_totals",
        );
        let select =
            select.and_in("agent", agents.iter().copied()).page("last_seen_at DESC", u32::MAX);
        self.select(select).await?.iter().map(|row| version_totals(row, 0)).collect()
    }
}
