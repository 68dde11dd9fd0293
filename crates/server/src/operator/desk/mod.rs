//! One person's way to the plane from within this process, as the console needs it.
//!
//! A [`Desk`] has every call of the API, under the role that the API's table gives it, and some
//! reads of its own. Only a viewer or above can have one.

mod agents;
mod reach;
mod runs;
mod sign_in;

use std::sync::Arc;
use std::time::Duration;

pub use fleetward_backends::sql::{
    Activity, BUCKET, DecisionFilter, Delivery, Ranking, Stretch, WHOLE_FLEET, start_of_last,
};
use fleetward_core::admit;
use fleetward_proto::{Decision, Incident, Restriction, Role};

pub use self::agents::{AGENTS_A_PAGE, AgentRow};
pub use self::reach::Reach;
pub use self::runs::{Bookmark, RunPage, RunRow, Story};
pub(crate) use self::sign_in::KnownSessions;
pub use self::sign_in::{LINK_LASTS, SESSION_LASTS};
pub use super::status::LIVE_FOR;
use super::{Operator, check_filters, no_such};
use crate::api::Outcome;
use crate::auth::Caller;

/// For reads that a page can do without. The kill switch must open while SQL is down.
const BRIEFLY: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Desk {
    pub(crate) operator: Operator,
    pub(crate) caller: Arc<Caller>,
}

impl Desk {
    fn new(operator: &Operator, caller: Arc<Caller>) -> Outcome<Self> {
        caller.needs(Role::Viewer)?;
        Ok(Self { operator: operator.clone(), caller })
    }

    pub fn name(&self) -> &str {
        self.caller.name()
    }

    pub fn role(&self) -> Role {
        self.caller.token.role()
    }

    /// Whether to offer buttons. Each call checks for itself.
    pub fn may_act(&self) -> bool {
        self.caller.needs(Role::Operator).is_ok()
    }

    /// Those in force that pass `wanted`, newest first. It needs no store.
    pub fn restrictions(&self, wanted: impl Fn(&Restriction) -> bool) -> Vec<Restriction> {
        self.operator.plane.orders.select(wanted)
    }

    /// How many escalations, holds and incidents are open, unless SQL is slow to say.
    pub async fn waiting(&self) -> Option<[u64; 3]> {
        let count = async {
            let mut session = self.operator.read().await?;
            Ok([
                session.count_open_escalations().await?,
                session.count_pending_holds(None).await?,
                session.open_incidents().await?.len() as u64,
            ])
        };
        briefly(count).await
    }

    pub async fn incident(&self, id: &str) -> Outcome<Incident> {
        self.operator.incident(id).await?.ok_or_else(|| no_such("incident", id))
    }

    /// Agent, run and number of failures, the latest first.
    pub async fn runs_failed_in(&self, incident: &Incident) -> Outcome<Vec<(String, String, u64)>> {
        Ok(self.operator.read().await?.runs_failed_by(&incident.dependencies, 20).await?)
    }

    pub async fn decision(&self, id: &str) -> Outcome<Decision> {
        admit::required("id", id)?;
        self.operator.read().await?.decision(id).await?.ok_or_else(|| no_such("decision", id))
    }

    /// An export asks again and again, and must end when its token is revoked.
    pub async fn find_decisions(
        &self,
        filter: &DecisionFilter,
        limit: u32,
    ) -> Outcome<Vec<Decision>> {
        self.operator.gateway.tokens.still_valid(&self.caller)?;
        check_filters(&filter.agent, &filter.run)?;
        admit::name("detector", &filter.dimension)?;
        filter.after.iter().try_for_each(|(_, id)| admit::name("after", id))?;
        Ok(self.operator.read().await?.find_decisions(filter, limit).await?)
    }

    /// The call to a remediator that a restriction has led to, if any.
    pub async fn delivery_of(&self, restriction: &Restriction) -> Option<Delivery> {
        briefly(async { Ok(self.operator.read().await?.delivery_of(&restriction.id).await?) })
            .await?
    }
}

async fn briefly<T>(read: impl Future<Output = Outcome<T>>) -> Option<T> {
    tokio::time::timeout(BRIEFLY, read).await.ok()?.ok()
}
