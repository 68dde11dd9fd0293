use fleetward_proto::{Acknowledged, Acknowledgement, Named, Restriction, Timestamp};
use prost::Message;

use super::query::page_size;
use super::{Control, Session, params};
use crate::Result;

impl Control {
    /// Stores new restrictions, or their being lifted. Each id may come once.
    pub async fn put_restrictions(&mut self, restrictions: &[Restriction]) -> Result<()> {
        let rows = restrictions.iter().map(|restriction| {
            params![
                &restriction.id,
                self.number,
                restriction.measure().name(),
                restriction.automatic,
                restriction.ordered_at.unwrap_or_default(),
                restriction
                    .lifted_at
                    .or(restriction.expires_at)
                    .map_or(i64::MAX, Timestamp::micros),
                restriction.encode_to_vec(),
            ]
        });
        let (rows, target) = (
            rows.collect(),
            "restriction_records (id, control, measure, automatic, ordered_at, ends_at, body)",
        );
        let replace = "ON CONFLICT (id) DO UPDATE SET control = excluded.control, ends_at = excluded.ends_at, body = excluded.body";
        self.insert(target, rows, replace).await.map(drop)
    }
}

impl Session {
    pub async fn restriction(&mut self, id: &str) -> Result<Option<Restriction>> {
        Ok(self
            .messages("SELECT body FROM restriction_records WHERE id = $1", params![id])
            .await?
            .pop())
    }

    pub async fn restrictions_in_force(&mut self, now: Timestamp) -> Result<Vec<Restriction>> {
        self.messages("SELECT body FROM restriction_records WHERE ends_at > $1", params![now]).await
    }

    /// Those set or lifted since this control number.
    pub async fn restrictions_changed(&mut self, after: i64) -> Result<Vec<Restriction>> {
        self.messages("SELECT body FROM restriction_records WHERE control > $1", params![after])
            .await
    }

    pub async fn acknowledge(
        &mut self,
        acknowledgements: &[Acknowledgement],
        now: Timestamp,
    ) -> Result<()> {
        let mut sorted: Vec<_> = acknowledgements
            .iter()
            .map(|ack| (&ack.restriction, &ack.agent, &ack.run, &ack.instance))
            .collect();
        // In key order, so that two gateways cannot deadlock.
        sorted.sort();
        let rows = sorted.into_iter().map(|(restriction, agent, run, instance)| {
            params![restriction, agent, run, instance, now]
        });
        self.insert_new("acknowledgements (restriction, agent, run, instance, at)", rows.collect())
            .await
            .map(drop)
    }

    pub async fn acknowledgements(&mut self, restriction: &str) -> Result<Vec<Acknowledged>> {
        let query = "SELECT agent, run, instance, at FROM acknowledgements WHERE restriction = $1 ORDER BY at LIMIT $2";
        let rows = self.rows(query, params![restriction, page_size(u32::MAX)]).await?;
        rows.iter()
            .map(|row| {
                let at = Some(Timestamp::from_micros(row.get(3)?));
                Ok(Acknowledged { agent: row.get(0)?, run: row.get(1)?, instance: row.get(2)?, at })
            })
            .collect()
    }
}
