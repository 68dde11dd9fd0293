//! What a proxy in this process needs of the gateway, beside `emit` and `check`.

use std::sync::Arc;
use std::time::Duration;

use fleetward_core::budget::Agenda;
use fleetward_core::{Config, Refusal};
use fleetward_proto::{Event, EventKind, Restriction};

use super::{Gateway, bind};
use crate::api::Outcome;
use crate::auth::Caller;
use crate::plane::within;

const LATEST_EVENTS: u32 = 64;
const SQL_DEADLINE: Duration = Duration::from_secs(2);

impl Gateway {
    pub async fn caller_with(&self, token: &str) -> Result<Arc<Caller>, Refusal> {
        self.tokens.authenticate(Some(format!("Bearer {token}").as_bytes())).await
    }

    pub fn config_in_force(&self) -> Arc<Config> {
        self.plane.config.load_full()
    }

    /// `sender` with the labels and the lineage that an event of its run would get.
    pub async fn placed(&self, caller: &Caller, sender: Event) -> Result<Event, Refusal> {
        let mut event = bind(caller, Event { kind: EventKind::Custom.into(), ..sender })?;
        self.lineages.complete(std::iter::once(&mut event)).await;
        Ok(event)
    }

    /// The kill or pause that binds a placed run.
    pub fn stop_on(&self, run: &Event) -> Option<Restriction> {
        self.plane.orders.on(run.into(), run.ancestors()).into_iter().find(Restriction::stops)
    }

    /// Waits until a kill or a pause binds a placed run.
    pub async fn stopped(&self, run: &Event) -> Restriction {
        let mut changes = self.plane.orders.changes();
        loop {
            match self.stop_on(run) {
                Some(order) => return order,
                None => drop(changes.recv().await),
            }
        }
    }

    /// Gives back what was reserved for an allowed call, which someone else will settle.
    pub async fn withdraw(&self, caller: &Caller, call: Event, decision: String) {
        // A reservation is filed under its call as that was stored.
        let admitted = self.admit(caller, vec![call]).await.pop().and_then(Result::ok);
        let Some(call) = admitted.and_then(|admitted| admitted.event) else { return };
        if self.plane.config.load().budgets.over(&call).next().is_some() {
            let reservations = Agenda { calls: vec![&call], ..Agenda::default() }.reservations();
            reservations.ids.into_iter().for_each(|id| self.release(id, decision.clone()));
        }
    }

    pub async fn hurry_recorder(&self) {
        self.plane.hurry_recorder().await;
    }

    /// The id, kind, tool and time of a run's latest events on record, newest first.
    pub async fn latest_events(&self, agent: &str, run: &str) -> Outcome<Vec<Event>> {
        let sql = &self.plane.backends.sql;
        let read = async { sql.read().await?.latest_events(agent, run, LATEST_EVENTS).await };
        Ok(within(SQL_DEADLINE, "the SQL store", read).await?)
    }
}
