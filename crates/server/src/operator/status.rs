//! The plane at a glance. It answers with whatever can be reached.

use std::time::Duration;

use fleetward_backends::Result;
use fleetward_backends::log::Topic;
use fleetward_backends::state::Slot;
use fleetward_proto::{ListIncidentsRequest, StatusRequest, StatusResponse, Timestamp};

use super::Operator;
use crate::api::Outcome;
use crate::auth::Caller;
use crate::gate::Gate;
use crate::plane::within;
use crate::recorder::Recorder;
use crate::replica::GONE_AFTER;
use crate::stage::{Stage, lag};

/// How long after it was last heard from a run still counts as live.
pub const LIVE_FOR: Duration = Duration::from_mins(10);
const DEADLINE: Duration = Duration::from_secs(3);

impl Operator {
    pub(crate) async fn status(&self, _: &Caller, _: StatusRequest) -> Outcome<StatusResponse> {
        let (backends, orders) = (&self.plane.backends, &self.plane.orders);
        let mut status = StatusResponse {
            version: env!("CARGO_PKG_VERSION").into(),
            backend: backends.name.into(),
            policy_version: self.plane.config.load().version.clone(),
            ..StatusResponse::default()
        };
        let (ends, state) = tokio::join!(
            within(DEADLINE, "the log", backends.log.ends(Topic::Events)),
            within(DEADLINE, "the state store", backends.state.marked(Slot::orders(0))),
        );
        let sql = within(
            DEADLINE,
            "the SQL store",
            self.count(&mut status, ends.as_deref().unwrap_or_default()),
        )
        .await;
        let errors = [ends.err(), state.err(), sql.err()].into_iter().flatten();
        status.problems.extend(errors.map(|error| error.to_string()));
        status.orders = orders.select(|order| !order.automatic);
        status.paused_runs = orders
            .look(|all| all.iter().filter(|order| order.automatic && order.stops()).count() as u64);
        Ok(status)
    }

    async fn count(&self, status: &mut StatusResponse, ends: &[i64]) -> Result<()> {
        self.plane.orders.refresh().await?;
        let (mut session, now) = (self.plane.backends.sql.read().await?, Timestamp::now());
        status.live_runs = session.count_live_runs(now - LIVE_FOR).await?;
        status.open_escalations = session.count_open_escalations().await?;
        status.pending_holds = session.count_pending_holds(None).await?;
        status.pending_remediations = session.count_pending_calls().await?;
        status.problems = self.plane.unreachable_receivers(&mut session).await?;
        status.open_incidents = session.incidents(&ListIncidentsRequest::default()).await?;
        status.replicas = session.replicas(now - GONE_AFTER).await?;
        status.detection_lag = lag(ends, &session.positions(Gate::NAME).await?, |at| at.watermark);
        status.recording_lag =
            lag(ends, &session.positions(Recorder::NAME).await?, |at| at.next_offset);
        Ok(())
    }
}
