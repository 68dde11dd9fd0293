use fleetward_proto::{Escalation, ListEscalationsRequest, Named};
use prost::Message;

use super::query::{Select, unless_empty};
use super::{Control, Session, params};
use crate::Result;

impl Control {
    /// Stores new escalations, or how they were resolved. Each id may come once.
    pub async fn put_escalations(&mut self, escalations: &[Escalation]) -> Result<()> {
        let rows = escalations.iter().map(|escalation| {
            params![
                &escalation.id,
                &escalation.agent,
                &escalation.run,
                &escalation.dimension,
                &escalation.reason,
                &escalation.restriction,
                escalation.opened_at.unwrap_or_default(),
                unless_empty(escalation.resolution().name()),
                unless_empty(&escalation.resolved_by),
                escalation.resolved_at,
                unless_empty(&escalation.note),
                escalation.encode_to_vec(),
            ]
        });
        let target = "escalation_records (id, agent, run, dimension, reason, restriction, opened_at, resolution, resolved_by, resolved_at, note, body)";
        let resolve = "ON CONFLICT (id) DO UPDATE SET resolution = excluded.resolution, resolved_by = excluded.resolved_by,
                           resolved_at = excluded.resolved_at, note = excluded.note, body = excluded.body";
        self.insert(target, rows.collect(), resolve).await.map(drop)
    }
}

impl Session {
    pub async fn escalation(&mut self, id: &str) -> Result<Option<Escalation>> {
        Ok(self
            .messages("SELECT body FROM escalation_records WHERE id = $1", params![id])
            .await?
            .pop())
    }

    pub async fn open_escalations_of_run(
        &mut self,
        agent: &str,
        run: &str,
    ) -> Result<Vec<Escalation>> {
        let query = "SELECT body FROM escalation_records WHERE run = $1 AND agent = $2 AND resolved_at IS NULL";
        self.messages(query, params![run, agent]).await
    }

    pub async fn escalations(
        &mut self,
        wanted: &ListEscalationsRequest,
    ) -> Result<Vec<Escalation>> {
        let select = Select::new("SELECT body FROM escalation_records")
            .only_if(!wanted.all, "resolved_at IS NULL")
            .and("agent =", unless_empty(&wanted.agent))
            .and("run =", unless_empty(&wanted.run))
            .page("opened_at DESC", wanted.limit);
        self.select_messages(select).await
    }

    pub async fn count_open_escalations(&mut self) -> Result<u64> {
        self.number("SELECT count(*) FROM escalation_records WHERE resolved_at IS NULL", params![])
            .await
            .map(i64::unsigned_abs)
    }
}
