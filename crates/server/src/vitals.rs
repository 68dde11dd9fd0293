//! The metrics that are found by looking, where the others are counted as things happen.
//!
//! Every replica looks at the whole plane, so a stage's lag still shows when all its workers are dead.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use fleetward_backends::Result;
use fleetward_backends::log::Topic;
use fleetward_backends::state::Slot;
use fleetward_proto::{Measure, Restriction, Timestamp};
use tokio::sync::broadcast::error::RecvError;

use crate::detector::Detector;
use crate::gate::Gate;
use crate::gateway::Ingest;
use crate::plane::{Plane, within};
use crate::recorder::Recorder;
use crate::stage::{Stage, lag};

const LOOK_EVERY: Duration = Duration::from_secs(5);
/// An order arrives by several ways within moments, and is timed by the first.
const REMEMBERED_ORDERS: usize = 256;

/// The ends of `events`, `findings` and `ingest`.
type Ends = (Vec<i64>, Vec<i64>, Vec<i64>);

impl Plane {
    pub(crate) async fn take_vitals(self: Arc<Self>) {
        tokio::join!(
            self.every(LOOK_EVERY, "measuring the plane", || self.look()),
            self.stopping.run_until_cancelled(self.time_orders()),
        );
    }

    async fn look(&self) -> Result<()> {
        let (log, state) = (&self.backends.log, &self.backends.state);
        let ends = async {
            tokio::try_join!(
                log.ends(Topic::Events),
                log.ends(Topic::Findings),
                log.ends(Topic::Ingest)
            )
        };
        let (ends, state) = tokio::join!(
            within(LOOK_EVERY, "the log", ends),
            within(LOOK_EVERY, "the state store", state.marked(Slot::orders(0))),
        );
        let sql = within(LOOK_EVERY, "the SQL store", self.look_in_sql(ends.as_ref().ok())).await;

        let metrics = &self.metrics;
        for (store, is_up) in
            [("log", ends.is_ok()), ("state", state.is_ok()), ("sql", sql.is_ok())]
        {
            metrics.store_up.set(store, is_up.into());
        }
        metrics.orders_fresh.set(self.orders.are_fresh().into());
        for (name, measure) in [("kill", Measure::Kill), ("pause", Measure::Pause)] {
            let count =
                self.orders.look(|all| all.iter().filter(|it| it.measure() == measure).count());
            metrics.restrictions.set(name, count as u64);
        }
        ends.and(state).and(sql)
    }

    async fn look_in_sql(&self, ends: Option<&Ends>) -> Result<()> {
        let (mut session, metrics) = (self.backends.sql.read().await?, &self.metrics);
        metrics.waiting.set("escalation", session.count_open_escalations().await?);
        metrics.waiting.set("hold", session.count_pending_holds(None).await?);
        metrics.waiting.set("incident", session.open_incidents().await?.len() as u64);
        metrics.waiting.set("remediation", session.count_pending_calls().await?);

        let Some((events, findings, ingest)) = ends else { return Ok(()) };
        for (stage, ends) in
            [(Recorder::NAME, events), (Gate::NAME, findings), (Ingest::NAME, ingest)]
        {
            let positions = session.positions(stage).await?;
            metrics.lag.set(stage, lag(ends, &positions, |at| at.next_offset));
            // The detectors' progress reaches SQL by way of the gate.
            if stage == Gate::NAME {
                metrics.lag.set(Detector::NAME, lag(events, &positions, |at| at.watermark));
            }
        }
        Ok(())
    }

    /// Hears of an order as an agent's stream does.
    async fn time_orders(&self) {
        let (mut changes, started) = (self.orders.changes(), Timestamp::now());
        let mut timed = VecDeque::new();
        let is_new_stop = |order: &&Restriction| {
            let is_recent = order.ordered_at > Some(started) && order.lifted_at.is_none();
            order.stops() && !order.automatic && is_recent
        };
        loop {
            let changed = match changes.recv().await {
                Ok(changed) => changed,
                Err(RecvError::Lagged(_)) => continue,
                Err(RecvError::Closed) => return,
            };
            for order in changed.iter().filter(is_new_stop) {
                if !timed.contains(&order.id) {
                    timed.truncate(REMEMBERED_ORDERS - 1);
                    timed.push_front(order.id.clone());
                    let took = Timestamp::now().since(order.ordered_at.unwrap_or(started));
                    self.metrics.kill_seconds.observe(took.as_secs_f64());
                }
            }
        }
    }
}
