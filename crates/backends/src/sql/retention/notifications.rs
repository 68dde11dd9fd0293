//! Erasing from notifications, both those in the outbox and those that gates will yet make.

use std::collections::HashSet;

use fleetward_core::retention::REMOVED;
use fleetward_proto::{ConcernKind, Notification};
use prost::Message;

use crate::Result;
use crate::sql::{Session, Sql, params};

impl Sql {
    /// Each of `runs` is a run and its agent. Their escalations, holds and pauses must have been
    /// erased first, since gates read those again after this.
    pub(super) async fn erase_notifications(&self, runs: &HashSet<(&str, &str)>) -> Result<()> {
        let mut session = self.transaction().await?;
        // A review that is under way may have read the old words, and this keeps it from storing them.
        session.count_up("notifications").await?;
        session.count_up("erasures").await?;
        let pending = "SELECT body FROM notification_records WHERE status = 'pending'";
        let update =
            "UPDATE notification_records SET body = $2 WHERE id = $1 AND status = 'pending'";
        for stored in session.messages::<Notification>(pending, params![]).await? {
            let mut erased = stored.clone();
            for concern in &mut erased.concerns {
                let is_operators = concern.kind() == ConcernKind::Order;
                if !is_operators && runs.contains(&(concern.run.as_str(), concern.agent.as_str())) {
                    concern.summary = REMOVED.into();
                }
            }
            if erased != stored {
                session.execute(update, params![&erased.id, erased.encode_to_vec()]).await?;
            }
        }
        session.commit().await
    }
}

impl Session {
    /// How many there have been. What was read before the last one may hold erased words.
    pub async fn erasures(&mut self) -> Result<i64> {
        self.counter("erasures").await
    }
}
