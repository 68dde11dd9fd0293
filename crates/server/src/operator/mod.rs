//! What people and their scripts can ask of a gateway. Roles are checked before these are called.

mod beliefs;
mod budgets;
pub mod desk;
mod escalations;
mod export;
mod fleet;
mod history;
mod holds;
mod ledger;
mod notifications;
mod restrictions;
mod rollback;
mod status;
mod store;
mod tokens;

use std::sync::Arc;

use axum::extract::FromRef;
use fleetward_backends::sql::Session;
use fleetward_core::{Refusal, admit};
use fleetward_proto::Code;

use crate::api::{Failure, Outcome};
use crate::gateway::Gateway;
use crate::plane::Plane;

#[derive(Clone)]
pub struct Operator {
    pub gateway: Arc<Gateway>,
    plane: Arc<Plane>,
    sessions: desk::KnownSessions,
}

impl Operator {
    pub(crate) fn new(gateway: Arc<Gateway>) -> Self {
        Self { plane: Arc::clone(&gateway.plane), gateway, sessions: Default::default() }
    }

    async fn read(&self) -> Outcome<Session> {
        Ok(self.plane.backends.sql.read().await?)
    }
}

impl FromRef<Operator> for Arc<Gateway> {
    fn from_ref(operator: &Operator) -> Self {
        Self::clone(&operator.gateway)
    }
}

fn no_such(what: &str, name: &str) -> Failure {
    Failure::new(Code::NotFound, format!("there is no {what} `{name}`"))
}

fn check_filters(agent: &str, run: &str) -> Result<(), Refusal> {
    admit::name("agent", agent).and(admit::name("run", run))
}
