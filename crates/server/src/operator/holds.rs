//! The reviewer's side of a hold.

use fleetward_core::{admit, hold};
use fleetward_proto::{
    DecideHoldRequest, GetHoldRequest, Hold, ListHoldsRequest, ListHoldsResponse, Timestamp,
};

use super::{Operator, check_filters, no_such};
use crate::api::Outcome;
use crate::auth::Caller;

impl Operator {
    pub(crate) async fn list_holds(
        &self,
        _: &Caller,
        request: ListHoldsRequest,
    ) -> Outcome<ListHoldsResponse> {
        check_filters(&request.agent, &request.run)?;
        let now = Timestamp::now();
        let holds = self.read().await?.holds(&request, now).await?;
        Ok(ListHoldsResponse {
            holds: holds.into_iter().map(|found| hold::as_of(found, now)).collect(),
        })
    }

    pub(crate) async fn get_hold(&self, _: &Caller, request: GetHoldRequest) -> Outcome<Hold> {
        admit::required("id", &request.id)?;
        let found = self
            .read()
            .await?
            .hold(&request.id)
            .await?
            .ok_or_else(|| no_such("hold", &request.id))?;
        Ok(hold::as_of(found, Timestamp::now()))
    }

    pub(crate) async fn decide_hold(
        &self,
        caller: &Caller,
        request: DecideHoldRequest,
    ) -> Outcome<Hold> {
        admit::required("id", &request.id)?;
        let (config, state) = (self.plane.config.load_full(), request.state());
        let mut control = self.plane.backends.sql.control().await?;
        let found = control.hold(&request.id).await?.ok_or_else(|| no_such("hold", &request.id))?;
        let decided = hold::decide(
            found,
            state,
            caller.name(),
            admit::note(request.note),
            config.policy.hold_deadline(),
            Timestamp::now(),
        )?;
        control.put_holds(std::slice::from_ref(&decided)).await?;
        control.decide(&[hold::record_of(&decided, &config.version)]).await?;
        self.plane.announce(control.commit().await?, None).await;
        Ok(decided)
    }
}
