//! The kill switch, and its way back.

use std::sync::Arc;
use std::time::Duration;

use fleetward_core::{Refusal, Subject, admit, fleet};
use fleetward_proto::{
    Code, GetRestrictionRequest, GetRestrictionResponse, ListRestrictionsRequest,
    ListRestrictionsResponse, Measure, RestrictRequest, Restriction, ResumeRequest, ResumeResponse,
    Scope, SetSeverityRequest, Signal, Timestamp,
};
use futures::FutureExt;

use super::{Operator, no_such};
use crate::acts::fresh_id;
use crate::api::{Failure, Outcome};
use crate::auth::Caller;
use crate::lift::Lift;

/// How long an order waits for SQL before it goes to the state store as well.
const SQL_PATIENCE: Duration = Duration::from_millis(500);
const MOST_LIFTED: usize = 1000;

impl Operator {
    pub(crate) async fn restrict(
        &self,
        caller: &Caller,
        request: RestrictRequest,
    ) -> Outcome<Restriction> {
        if !matches!(
            request.measure(),
            Measure::Kill | Measure::Pause | Measure::Suspend | Measure::Rollback
        ) {
            return Err(
                Refusal::invalid("`measure` must be kill, pause, suspend or rollback").into()
            );
        }

        let scope = admit::scope(request.scope.unwrap_or_default())?;
        let named = scope.to_string();
        let order = Restriction {
            id: fresh_id("res"),
            measure: request.measure,
            scope: Some(scope),
            reason: admit::reason(request.reason)?,
            ordered_by: caller.name().to_owned(),
            ordered_at: Some(Timestamp::now()),
            provisional: true,
            ..Restriction::default()
        };
        tracing::warn!(by = order.ordered_by, scope = ?named, reason = ?order.reason, "{} ordered", order.measure());
        if order.measure() == Measure::Rollback {
            return self.roll_back(order).await;
        }

        // A task of its own, so that the order goes through even if its caller hangs up.
        let (plane, copy) = (Arc::clone(&self.plane), order.clone());
        let in_sql = tokio::spawn(async move {
            plane.store_order(&copy).await.map_err(|error| error.to_string())
        });
        let in_sql =
            in_sql.map(|joined| joined.unwrap_or_else(|error| Err(error.to_string()))).shared();
        if let Ok(Ok(stored)) = tokio::time::timeout(SQL_PATIENCE, in_sql.clone()).await {
            return Ok(stored);
        }
        // Even if no store takes it, it binds here, and is copied once SQL is back.
        self.plane.orders.hear(order.clone(), 0);
        let in_state = async {
            self.plane.backends.state.add_provisional(&order).await.map_err(|it| it.to_string())?;
            self.plane.signal(Signal { order: Some(order.clone()), ..Signal::default() }).await;
            Ok(order.clone())
        };
        let either = futures::future::select_ok([in_sql.boxed(), in_state.boxed()]).await;
        either.map(|(stored, _)| stored).map_err(|why| {
            let reason = format!(
                "the order is NOT stored. It binds only at the replica that you reached, until \
                 that restarts or can store it: {why}"
            );
            Failure::new(Code::Unavailable, reason)
        })
    }

    pub(crate) async fn set_severity(
        &self,
        caller: &Caller,
        request: SetSeverityRequest,
    ) -> Outcome<Restriction> {
        self.plane.set_severity(caller, request).await
    }

    pub(crate) async fn resume(
        &self,
        caller: &Caller,
        request: ResumeRequest,
    ) -> Outcome<ResumeResponse> {
        self.plane.orders.refresh().await?;
        let mut chosen = self.choose(&request).await?;
        if request.dry_run {
            return Ok(ResumeResponse { lifted: chosen });
        }
        chosen.truncate(MOST_LIFTED);
        let lift =
            Lift::prepare(&self.plane, chosen, caller.name(), admit::note(request.reason)).await?;
        Ok(ResumeResponse {
            lifted: lift.carry_out(self.plane.backends.sql.control().await?).await?,
        })
    }

    async fn choose(&self, request: &ResumeRequest) -> Outcome<Vec<Restriction>> {
        let orders = &self.plane.orders;
        if !request.restriction.is_empty() {
            let found = orders.select(|order| order.id == request.restriction);
            return if found.is_empty() {
                Err(no_such("restriction in force with the id", &request.restriction))
            } else {
                Ok(found)
            };
        }
        let only_the_gates =
            request.remedies || !(request.dimension.is_empty() && request.incident.is_empty());
        let scope = match request.scope.clone().filter(|scope| *scope != Scope::default()) {
            None if only_the_gates => Scope::fleet(),
            scope => admit::scope(scope.unwrap_or_default())?,
        };
        let incident = self.incident(&request.incident).await?;
        let of_measure = |order: &Restriction| match request.measure() {
            Measure::Unspecified => !matches!(order.measure(), Measure::Suspend | Measure::Tighten),
            measure => order.measure() == measure,
        };
        let mut chosen = orders.select(|order| {
            let same_run = |own: &Scope| {
                !scope.run.is_empty()
                    && scope.agent.is_empty()
                    && *own == Scope { agent: own.agent.clone(), ..scope.clone() }
            };
            !only_the_gates
                && !order.automatic
                && of_measure(order)
                && order.scope.as_ref().is_some_and(|own| *own == scope || same_run(own))
        });
        // Undoing a wide kill must not also let loose every run that the gate had stopped.
        if only_the_gates || !scope.run.is_empty() {
            chosen.extend(orders.select(|order| {
                order.subject.as_ref().is_some_and(|subject| Subject::from(subject).is_in(&scope))
                    && of_measure(order)
                    && (request.dimension.is_empty() || request.dimension == order.dimension)
                    && incident.as_ref().is_none_or(|incident| fleet::led_to(incident, order))
            }));
        }
        Ok(chosen)
    }

    pub(crate) async fn list_restrictions(
        &self,
        _: &Caller,
        request: ListRestrictionsRequest,
    ) -> Outcome<ListRestrictionsResponse> {
        // With SQL down, what this gateway enforces is still worth seeing.
        let _ = self.plane.orders.refresh().await;
        let mut restrictions = self.plane.orders.select(|_| true);
        // People's orders first, so that no number of remedies can push a kill off the page.
        restrictions.sort_by_key(|restriction| restriction.automatic);
        restrictions.truncate(fleetward_backends::sql::page_size(request.limit) as usize);
        Ok(ListRestrictionsResponse { restrictions })
    }

    pub(crate) async fn get_restriction(
        &self,
        _: &Caller,
        request: GetRestrictionRequest,
    ) -> Outcome<GetRestrictionResponse> {
        admit::required("id", &request.id)?;
        if let Some(provisional) =
            self.plane.orders.select(|order| order.provisional && order.id == request.id).pop()
        {
            return Ok(GetRestrictionResponse {
                restriction: Some(provisional),
                acknowledged: Vec::new(),
            });
        }
        let mut session = self.read().await?;
        let restriction = session
            .restriction(&request.id)
            .await?
            .ok_or_else(|| no_such("restriction", &request.id))?;
        Ok(GetRestrictionResponse {
            restriction: Some(restriction),
            acknowledged: session.acknowledgements(&request.id).await?,
        })
    }
}
