//! A sign of life that each beat has to earn. It bypasses the outbox, since a late beat would lie.

use std::time::Duration;

use fleetward_backends::log::Topic;
use fleetward_backends::sql::Session;
use fleetward_backends::state::Slot;
use fleetward_core::notify::Heartbeat;
use fleetward_proto::Timestamp;

use super::{Letter, Notifier, Undelivered};
use crate::Role;
use crate::gate::Gate;
use crate::plane::{Plane, within};
use crate::recorder::Recorder;
use crate::replica::GONE_AFTER;
use crate::stage::{Stage, lag};

const LOOK_EVERY: Duration = Duration::from_millis(500);
const STORES_DEADLINE: Duration = Duration::from_secs(5);
/// A plane that has been unable to page anyone for this long is as good as dead.
const UNDELIVERED_FOR: Duration = Duration::from_mins(5);

impl Notifier {
    pub(super) async fn beat(&self) {
        loop {
            let (due, config) = (Timestamp::now(), self.plane.config.load_full());
            let Some(Heartbeat { every, .. }) = config.notifications.heartbeat else {
                tokio::time::sleep(LOOK_EVERY).await;
                continue;
            };
            self.wait_until_well(due, every.0).await;
            if let Err(Undelivered { why, .. }) = self.send_beat().await {
                tracing::warn!(why, "a heartbeat was not delivered");
            }
            tokio::time::sleep((due + every.0).since(Timestamp::now())).await;
        }
    }

    async fn send_beat(&self) -> Result<(), Undelivered> {
        let config = self.plane.config.load_full();
        let settings = &config.notifications;
        let Some(Heartbeat { to, every }) = &settings.heartbeat else { return Ok(()) };
        let letter = Letter::heartbeat(settings.receiver(to)?, every.0, Timestamp::now())?;
        self.courier.send(letter, settings.deadline.0).await
    }

    async fn wait_until_well(&self, due: Timestamp, every: Duration) {
        let (mut ends, mut has_warned) = (None, false);
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let fault = within(STORES_DEADLINE, "a store", self.fault(due, &mut ends)).await;
            let Some(why) = fault.unwrap_or_else(|error| Some(error.to_string())) else { return };
            if !has_warned && Timestamp::now().since(due) > every.max(STORES_DEADLINE) {
                tracing::warn!(why, "the heartbeat has stopped");
                has_warned = true;
            }
        }
    }

    /// Why the beat that fell `due` is withheld, if it is. `ends` is where the log ended then: a
    /// busy plane is never at the log's end, but a working one gets past any given point.
    async fn fault(
        &self,
        due: Timestamp,
        ends: &mut Option<Vec<i64>>,
    ) -> fleetward_backends::Result<Option<String>> {
        let (backends, now) = (&self.plane.backends, Timestamp::now());
        let ends = ends.get_or_insert(backends.log.ends(Topic::Events).await?);
        backends.state.marked(Slot::orders(0)).await?;
        let mut session = backends.sql.read().await?;

        let replicas = session.replicas(now - GONE_AFTER).await?;
        let is_running =
            |role: &Role| replicas.iter().flat_map(|it| &it.roles).any(|it| it == role.name());
        if let Some(role) = Role::NEEDED.into_iter().find(|role| !is_running(role)) {
            return Ok(Some(format!("no {role} is running")));
        }
        if lag(ends, &session.positions(Gate::NAME).await?, |at| at.watermark) > 0 {
            return Ok(Some("the detectors or the gate are behind".into()));
        }
        if lag(ends, &session.positions(Recorder::NAME).await?, |at| at.next_offset) > 0 {
            return Ok(Some("the recorder is behind".into()));
        }
        if *self.reviewed_at.lock() < due {
            return Ok(Some("notifications are not being reviewed".into()));
        }
        Ok(self.plane.unreachable_receivers(&mut session).await?.pop())
    }
}

impl Plane {
    /// A sentence for each receiver that critical notifications have long been waiting for.
    pub(crate) async fn unreachable_receivers(
        &self,
        session: &mut Session,
    ) -> fleetward_backends::Result<Vec<String>> {
        let mut names = session.unreachable_receivers(Timestamp::now() - UNDELIVERED_FOR).await?;
        names.retain(|name| self.config.load().notifications.receivers.contains_key(name));
        Ok(names
            .iter()
            .map(|name| format!("critical notifications do not reach `{name}`"))
            .collect())
    }
}
