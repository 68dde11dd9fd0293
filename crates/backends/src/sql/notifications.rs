//! Notifications: what is open, what receivers have been told, the outbox, and silences.

use fleetward_core::notify::{Changes, Group};
use fleetward_proto::{
    Delivery, Identity, ListNotificationsRequest, Named, Notification, Silence, Timestamp,
};
use prost::Message;

use super::query::{Select, unless_empty};
use super::session::Row;
use super::{Control, Outcome, Session, params};
use crate::Result;

/// The ids of what waits for a person, apart from incidents and budgets.
#[derive(Debug)]
pub enum Waiting {
    Escalation(String),
    Hold(String),
    /// A person's order, or a pause of the gate's that no escalation has spoken for.
    Restriction(String),
}

impl Session {
    pub async fn waiting(&mut self, now: Timestamp) -> Result<Vec<Waiting>> {
        let query = "SELECT 'escalation', id FROM escalation_records WHERE resolved_at IS NULL
                     UNION ALL SELECT 'hold', id FROM hold_records WHERE state = 'pending' AND deadline > $1
                     UNION ALL SELECT 'restriction', id FROM restriction_records r
                         WHERE ends_at > $1 AND measure IN ('pause', 'kill', 'suspend')
                         AND NOT EXISTS (SELECT 1 FROM escalation_records e WHERE e.restriction = r.id)";
        let waiting = |row: &Row| {
            Ok(match row.get::<&str>(0)? {
                "escalation" => Waiting::Escalation(row.get(1)?),
                "hold" => Waiting::Hold(row.get(1)?),
                _ => Waiting::Restriction(row.get(1)?),
            })
        };
        self.rows(query, params![now]).await?.iter().map(waiting).collect()
    }

    /// Its newest version, with the labels that it last had.
    pub async fn agent_identity(&mut self, agent: &str) -> Result<Option<Identity>> {
        let query =
            "SELECT body FROM version_totals WHERE agent = $1 ORDER BY first_seen_at DESC LIMIT 1";
        Ok(self.messages(query, params![agent]).await?.pop())
    }

    /// With the revision that [`Self::put_notifications`] asks for.
    pub async fn notification_groups(&mut self) -> Result<(i64, Vec<Group>)> {
        let revision = self.counter("notifications").await?;
        let rows = self.rows("SELECT state FROM notification_groups", params![]).await?;
        let groups = rows.iter().map(|row| Ok(serde_json::from_str(row.get(0)?)?));
        Ok((revision, groups.collect::<Result<_>>()?))
    }

    /// Stores nothing if another gate has stored its own review since `revision`. This must be a
    /// transaction.
    pub async fn put_notifications(
        &mut self,
        revision: i64,
        changes: &Changes,
        now: Timestamp,
    ) -> Result<()> {
        let next =
            "UPDATE counters SET value = value + 1 WHERE name = 'notifications' AND value = $1";
        if self.execute(next, params![revision]).await? == 0 {
            return Ok(());
        }
        let rows = changes.groups.iter().map(|it| Ok(params![&it.id, serde_json::to_string(it)?]));
        let replace = "ON CONFLICT (id) DO UPDATE SET state = excluded.state";
        self.insert("notification_groups (id, state)", rows.collect::<Result<_>>()?, replace)
            .await?;
        for id in &changes.ended {
            self.execute("DELETE FROM notification_groups WHERE id = $1", params![id]).await?;
        }
        for (receiver, notification) in &changes.messages {
            self.enqueue_notification(receiver, notification, now).await?;
        }
        Ok(())
    }

    /// One that has been delivered is sent again, and one that is still pending stays as it is.
    pub async fn enqueue_notification(
        &mut self,
        receiver: &str,
        notification: &Notification,
        due: Timestamp,
    ) -> Result<()> {
        let outline = Notification { concerns: Vec::new(), ..notification.clone() };
        let query = "INSERT INTO notification_records AS t
                         (id, receiver, group_id, sequence, severity, status, attempts, queued_at, due_at, outline, body)
                     VALUES ($1, $2, $3, $4, $5, 'pending', 0, $6, $6, $7, $8)
                     ON CONFLICT (id) DO UPDATE SET status = 'pending', attempts = 0, queued_at = excluded.queued_at,
                         due_at = excluded.due_at, outline = excluded.outline, body = excluded.body
                     WHERE t.status <> 'pending'";
        let Notification { id, group, sequence, .. } = notification;
        let (severity, bodies) = (notification.severity().name(), [&outline, notification]);
        let [outline, body] = bodies.map(|message| message.encode_to_vec());
        self.execute(query, params![id, receiver, group, *sequence, severity, due, outline, body])
            .await
            .map(drop)
    }

    pub async fn has_due_notifications(&mut self, now: Timestamp) -> Result<bool> {
        Ok(!self.select(due(now).push("LIMIT 1")).await?.is_empty())
    }

    /// Takes those that are due. Unless they are settled by `until`, they are due again then.
    pub async fn claim_notifications(
        &mut self,
        now: Timestamp,
        until: Timestamp,
        most: u32,
    ) -> Result<Vec<Delivery>> {
        // The test is made again on a row that another gate has just claimed.
        let claim = "UPDATE notification_records SET attempts = attempts + 1, due_at = $3
                     WHERE id = $1 AND status = 'pending' AND due_at <= $2
                     RETURNING body, receiver, status, attempts, note, due_at";
        let mut claimed = Vec::new();
        for row in self.select(due(now).page("due_at", most)).await? {
            for row in self.rows(claim, params![row.get::<&str>(0)?, now, until]).await? {
                claimed.push(delivery(&row)?);
            }
        }
        Ok(claimed)
    }

    /// Does nothing once the claim has passed to another gate. Nothing at all goes to the receiver
    /// before `busy_until`.
    pub async fn settle_notification(
        &mut self,
        claimed: &Delivery,
        outcome: Outcome,
        note: &str,
        busy_until: Option<Timestamp>,
    ) -> Result<()> {
        let query = "UPDATE notification_records SET status = $3, due_at = coalesce($4, due_at), note = $5, busy_until = $6,
                         body = CASE WHEN $3 = 'pending' THEN body END
                     WHERE id = $1 AND status = 'pending' AND due_at = $2";
        let id = claimed.notification.as_ref().map(|notification| &notification.id);
        let ((status, due), note) = (outcome.columns(), unless_empty(note));
        self.execute(query, params![id, claimed.due_at, status, due, note, busy_until])
            .await
            .map(drop)
    }

    pub async fn deliveries(&mut self, wanted: &ListNotificationsRequest) -> Result<Vec<Delivery>> {
        let select = Select::new(
            "SELECT outline, receiver, status, attempts, note, due_at FROM notification_records",
        )
        .and("group_id =", unless_empty(&wanted.group))
        .page("queued_at DESC, sequence DESC", wanted.limit);
        self.select(select).await?.iter().map(delivery).collect()
    }

    /// Those for which a critical notification has been waiting since then.
    pub async fn unreachable_receivers(&mut self, since: Timestamp) -> Result<Vec<String>> {
        let query = "SELECT DISTINCT receiver FROM notification_records
                     WHERE status = 'pending' AND severity = 'critical' AND queued_at < $1";
        self.rows(query, params![since]).await?.iter().map(|row| row.get(0)).collect()
    }

    /// Gives up on those queued before then, unless their group is still open. Returns how many.
    pub async fn abandon_notifications(&mut self, before: Timestamp) -> Result<u64> {
        let query = "UPDATE notification_records SET status = 'failed', body = NULL
                     WHERE status = 'pending' AND queued_at < $1 AND group_id NOT IN (SELECT id FROM notification_groups)";
        self.execute(query, params![before]).await
    }

    /// Drops settled notifications and ended silences from before then.
    pub async fn forget_notifications(&mut self, before: Timestamp) -> Result<()> {
        let settled =
            "DELETE FROM notification_records WHERE status <> 'pending' AND queued_at < $1";
        self.execute(settled, params![before]).await?;
        self.execute("DELETE FROM silences WHERE expires_at < $1", params![before]).await.map(drop)
    }

    /// Those in force.
    pub async fn silences(&mut self, now: Timestamp) -> Result<Vec<Silence>> {
        let query = "SELECT body FROM silences WHERE expires_at > $1 ORDER BY expires_at";
        self.messages(query, params![now]).await
    }
}

impl Control {
    pub async fn put_silence(&mut self, silence: &Silence) -> Result<()> {
        let query = "INSERT INTO silences (id, expires_at, body) VALUES ($1, $2, $3)
                     ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at, body = excluded.body";
        self.execute(query, params![&silence.id, silence.expires_at, silence.encode_to_vec()])
            .await
            .map(drop)
    }
}

/// A message waits for the earlier ones of its group, and for a receiver that has asked for time.
fn due(now: Timestamp) -> Select<'static> {
    Select::new("SELECT id FROM notification_records n")
        .push("AND status = 'pending'")
        .and("due_at <=", Some(now))
        .push("AND NOT EXISTS (SELECT 1 FROM notification_records e WHERE e.status = 'pending' AND e.group_id = n.group_id AND e.sequence < n.sequence)")
        .push("AND receiver NOT IN (SELECT receiver FROM notification_records WHERE status = 'pending' AND busy_until > $1)")
}

fn delivery(row: &Row) -> Result<Delivery> {
    Ok(Delivery {
        notification: Some(row.message(0)?),
        receiver: row.get(1)?,
        status: row.get(2)?,
        attempts: row.count(3)? as u32,
        note: row.get::<Option<String>>(4)?.unwrap_or_default(),
        due_at: Some(Timestamp::from_micros(row.get(5)?)),
    })
}
