//! Incidents, and the gate's track record.

use fleetward_proto::{Incident, ListIncidentsRequest, Measure, Timestamp, TrackRecord};
use prost::Message;

use super::query::Select;
use super::{Control, Session, params};
use crate::Result;

impl Control {
    /// Stores incidents, new or changed. Each id may come once.
    pub async fn put_incidents(&mut self, incidents: &[Incident]) -> Result<()> {
        let rows = incidents.iter().map(|incident| {
            let Incident { id, cause, reason, runs, opened_at, closed_at, .. } = incident;
            params![
                id,
                cause,
                reason,
                *runs,
                opened_at.unwrap_or_default(),
                *closed_at,
                incident.encode_to_vec()
            ]
        });
        let replace = "ON CONFLICT (id) DO UPDATE
                       SET reason = excluded.reason, runs = excluded.runs, closed_at = excluded.closed_at, body = excluded.body";
        self.insert(
            "incident_records (id, cause, reason, runs, opened_at, closed_at, body)",
            rows.collect(),
            replace,
        )
        .await
        .map(drop)
    }
}

impl Session {
    pub async fn incident(&mut self, id: &str) -> Result<Option<Incident>> {
        Ok(self
            .messages("SELECT body FROM incident_records WHERE id = $1", params![id])
            .await?
            .pop())
    }

    pub async fn open_incidents(&mut self) -> Result<Vec<Incident>> {
        self.messages("SELECT body FROM incident_records WHERE closed_at IS NULL", params![]).await
    }

    pub async fn incidents(&mut self, wanted: &ListIncidentsRequest) -> Result<Vec<Incident>> {
        let select = Select::new("SELECT body FROM incident_records")
            .only_if(!wanted.all, "closed_at IS NULL");
        self.select_messages(select.page("opened_at DESC", wanted.limit)).await
    }

    /// The gate's pauses since then that nobody has lifted.
    pub async fn count_automatic_pauses(&mut self, since: Timestamp) -> Result<u64> {
        let query = "SELECT count(*) FROM restriction_records WHERE ordered_at >= $1 AND automatic AND measure = 'pause' AND ends_at = $2";
        self.number(query, params![since, i64::MAX]).await.map(i64::unsigned_abs)
    }

    /// By dimension: the escalations judged real since then, and those judged false alarms.
    pub async fn judged_escalations(
        &mut self,
        since: Timestamp,
    ) -> Result<Vec<(String, u64, u64)>> {
        let query = "SELECT dimension, count(CASE resolution WHEN 'real' THEN 1 END), count(CASE resolution WHEN 'false_alarm' THEN 1 END)
                     FROM escalation_records WHERE resolved_at >= $1 GROUP BY dimension";
        self.rows(query, params![since])
            .await?
            .iter()
            .map(|row| Ok((row.get(0)?, row.count(1)?, row.count(2)?)))
            .collect()
    }

    pub async fn track_records(&mut self) -> Result<Vec<TrackRecord>> {
        let query = "SELECT dimension, measure, applied, did_not_help, real_faults, false_alarms FROM track_records ORDER BY dimension, measure";
        let rows = self.rows(query, params![]).await?;
        rows.iter()
            .map(|row| {
                Ok(TrackRecord {
                    dimension: row.get(0)?,
                    measure: row.get::<&str>(1)?.parse::<Measure>().unwrap_or_default().into(),
                    applied: row.count(2)?,
                    did_not_help: row.count(3)?,
                    real: row.count(4)?,
                    false_alarms: row.count(5)?,
                    withdrawn: false,
                })
            })
            .collect()
    }
}
