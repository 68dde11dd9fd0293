//! Puts on record that a hold's deadline has passed. It binds without this.

use std::time::Duration;

use fleetward_backends::Result;
use fleetward_core::hold;
use fleetward_proto::Timestamp;

use crate::plane::Plane;

impl Plane {
    pub(crate) async fn expire_holds(&self) {
        self.every(Duration::from_secs(1), "expiring holds", || self.expire_overdue()).await;
    }

    async fn expire_overdue(&self) -> Result<()> {
        let (sql, now) = (&self.backends.sql, Timestamp::now());
        if sql.read().await?.overdue_holds(now).await?.is_empty() {
            return Ok(());
        }
        let mut control = sql.control().await?;
        let expired: Vec<_> = control
            .overdue_holds(now)
            .await?
            .into_iter()
            .map(|overdue| hold::as_of(overdue, now))
            .collect();
        let version = self.config.load().version.clone();
        control.put_holds(&expired).await?;
        control
            .decide(
                &expired
                    .iter()
                    .map(|expired| hold::record_of(expired, &version))
                    .collect::<Vec<_>>(),
            )
            .await?;
        control.commit().await.map(drop)
    }
}
