//! Budgets' upkeep: charging calls that were never answered, and putting alerts on record.

use std::time::Duration;

use fleetward_backends::Result;
use fleetward_core::budget::Agenda;
use fleetward_proto::Timestamp;

use crate::plane::Plane;

impl Plane {
    pub(crate) async fn tend_budgets(&self) {
        let sql = &self.backends.sql;
        tokio::join!(
            self.every(Duration::from_secs(1), "expiring reservations", || self
                .expire_reservations()),
            self.every(Duration::from_millis(500), "raising budget alerts", || self
                .record_alerts()),
            self.every(Duration::from_mins(10), "forgetting old budgets", || async {
                sql.autocommit().await?.forget_old_books(Timestamp::now()).await
            }),
        );
    }

    async fn expire_reservations(&self) -> Result<()> {
        let (sql, config) = (&self.backends.sql, self.config.load_full());
        loop {
            let now = Timestamp::now();
            let overdue = sql.read().await?.overdue_reservations(now).await?;
            if overdue.is_empty() {
                return Ok(());
            }
            let closing = overdue.iter().map(String::as_str).collect();
            let mut session = sql.transaction().await?;
            let agenda = Agenda { closing, ..Agenda::default() };
            let mut books = session.open_books(&config, &agenda, now).await?;
            overdue.iter().for_each(|id| books.expire(id));
            session.put_books(books, now).await?;
            session.commit().await?;
        }
    }

    /// Apart from the transactions that raise them, which must not wait for the control counter.
    async fn record_alerts(&self) -> Result<()> {
        let sql = &self.backends.sql;
        if !sql.read().await?.has_budget_alerts().await? {
            return Ok(());
        }
        let mut control = sql.control().await?;
        let alerts = control.take_budget_alerts().await?;
        control.decide(&alerts).await?;
        control.commit().await?;
        self.metrics.decisions.add("warn", alerts.len());
        Ok(())
    }
}
