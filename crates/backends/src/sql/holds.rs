//! Calls that wait for a person.

use fleetward_proto::{Hold, ListHoldsRequest, Named, Timestamp};
use prost::Message;

use super::query::{Select, unless_empty};
use super::{Control, Session, params};
use crate::Result;

impl Control {
    /// Stores holds, new or changed. Each id may come once.
    pub async fn put_holds(&mut self, holds: &[Hold]) -> Result<()> {
        let number = self.number;
        let rows = holds.iter().filter_map(|hold| {
            let call = hold.call.as_ref()?;
            Some(params![
                &hold.id,
                number,
                &call.agent,
                &call.run,
                unless_empty(&call.tool),
                &hold.args_digest,
                &hold.reason,
                hold.asked_at.unwrap_or_default(),
                hold.state().name(),
                hold.deadline.unwrap_or_default(),
                unless_empty(&hold.decided_by),
                hold.encode_to_vec(),
            ])
        });
        let target = "hold_records (id, control, agent, run, tool, args_digest, reason, asked_at, state, deadline, decided_by, body)";
        let replace = "ON CONFLICT (id) DO UPDATE
                       SET state = excluded.state, deadline = excluded.deadline, decided_by = excluded.decided_by, body = excluded.body";
        self.insert(target, rows.collect(), replace).await.map(drop)
    }
}

impl Session {
    pub async fn hold(&mut self, id: &str) -> Result<Option<Hold>> {
        Ok(self.messages("SELECT body FROM hold_records WHERE id = $1", params![id]).await?.pop())
    }

    /// Of the holds on exactly this call: the one with the id `named`, or else the latest.
    pub async fn hold_on_call(
        &mut self,
        agent: &str,
        run: &str,
        args_digest: &str,
        named: &str,
    ) -> Result<Option<Hold>> {
        let query = "SELECT body FROM hold_records WHERE run = $1 AND agent = $2 AND args_digest = $3
                     ORDER BY id = $4 DESC, state IN ('pending', 'approved', 'rejected') DESC, asked_at DESC LIMIT 1";
        Ok(self.messages(query, params![run, agent, args_digest, named]).await?.pop())
    }

    /// Uses up an approval: `hold` is what it becomes. Of any number of callers, one gets true.
    pub async fn spend_approval(&mut self, hold: &Hold, now: Timestamp) -> Result<bool> {
        let query = "UPDATE hold_records SET state = $2, body = $3 WHERE id = $1 AND state = 'approved' AND deadline > $4";
        Ok(self
            .execute(query, params![&hold.id, hold.state().name(), hold.encode_to_vec(), now])
            .await?
            == 1)
    }

    /// The run and `args_digest` of each hold opened past this control number that still speaks for
    /// its call.
    pub async fn calls_held_since(&mut self, after: i64) -> Result<Vec<(String, String)>> {
        let query = "SELECT DISTINCT run, args_digest FROM hold_records WHERE control > $1 AND state IN ('pending', 'approved', 'rejected')";
        self.rows(query, params![after])
            .await?
            .iter()
            .map(|row| Ok((row.get(0)?, row.get(1)?)))
            .collect()
    }

    pub async fn overdue_holds(&mut self, now: Timestamp) -> Result<Vec<Hold>> {
        let query = "SELECT body FROM hold_records WHERE state IN ('pending', 'approved') AND deadline <= $1 LIMIT 1000";
        self.messages(query, params![now]).await
    }

    pub async fn holds(&mut self, wanted: &ListHoldsRequest, now: Timestamp) -> Result<Vec<Hold>> {
        let select = Select::new("SELECT body FROM hold_records")
            .only_if(!wanted.all, "state = 'pending'")
            .and("deadline >", (!wanted.all).then_some(now))
            .and("agent =", unless_empty(&wanted.agent))
            .and("run =", unless_empty(&wanted.run));
        self.select_messages(select.page("asked_at DESC", wanted.limit)).await
    }

    /// Of one run, or of all.
    pub async fn count_pending_holds(
        &mut self,
        agent_and_run: Option<(&str, &str)>,
    ) -> Result<u64> {
        let (agent, run) = agent_and_run.unzip();
        let select = Select::new("SELECT count(*) FROM hold_records").push("AND state = 'pending'");
        self.select(select.and("run =", run).and("agent =", agent))
            .await?
            .first()
            .map_or(Ok(0), |row| row.count(0))
    }
}
