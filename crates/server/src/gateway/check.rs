//! Answering a check.

use fleetward_backends::state::Slot;
use fleetward_core::{Refusal, admit, check};
use fleetward_proto::record::Entry;
use fleetward_proto::{Admitted, CheckRequest, CheckResponse, Decision, Event, Named, Timestamp};
use tokio::time::{Instant, timeout_at};

use super::{Gateway, sort_out};
use crate::api::Outcome;
use crate::append::STATE_DEADLINE;
use crate::auth::Caller;
use crate::orders::fresh_id;
use crate::plane::within;

/// Who verdicts are from.
pub(crate) const GATEWAY: &str = "gateway";

impl Gateway {
    pub(crate) async fn check(
        &self,
        caller: &Caller,
        request: CheckRequest,
    ) -> Outcome<CheckResponse> {
        let started = Instant::now();
        let CheckRequest { event, pending: mut events } = request;
        self.throttle(caller, events.len().max(1))?;
        events.push(admit::as_call(event.unwrap_or_default())?);
        let mut outcomes = self.admit(caller, events).await;
        let call =
            outcomes.pop().unwrap_or_else(|| Err(Refusal::invalid("a check needs an event")))?;
        let (pending, rejected) = sort_out(outcomes);

        let answer = self.answer(call, pending).await;
        let metrics = &self.plane.metrics;
        metrics.decisions.add(answer.verdict().name(), 1);
        metrics.unrecorded.inc_by(answer.unrecorded.into());
        metrics.detectors_behind.inc_by(answer.detectors_behind.into());
        metrics.check_seconds.observe(started.elapsed().as_secs_f64());
        Ok(CheckResponse { rejected, ..answer })
    }

    async fn answer(&self, admitted: Admitted, pending: Vec<Admitted>) -> CheckResponse {
        let plane = &self.plane;
        // Kept aside for the outage rule, since the record itself goes to the log.
        let call = admitted.event.as_ref().map(without_content).unwrap_or_default();
        let config = plane.config.load_full();
        let decide = || check::decide(&call, plane.orders.on((&call).into(), call.ancestors()));
        let by_outage_rule = || {
            let settings = config.settings((&call).into());
            check::during_outage(decide(), &call, settings.outage, settings.mode)
        };
        let unrecorded = |error| {
            tracing::warn!(%error, "a check is answered unrecorded");
            CheckResponse { unrecorded: true, ..by_outage_rule() }
        };

        if let Err(error) = plane.append(pending.into_iter().map(Entry::Admitted)).await {
            return unrecorded(error);
        }
        let detectors_behind = !self.catch_up(&call).await;
        let answer = if plane.orders.are_fresh() { decide() } else { by_outage_rule() };
        let answer = CheckResponse { decision: fresh_id("dec"), detectors_behind, ..answer };
        let decision = Some(record_of(&answer, &call, &config.version));
        match plane.append([Entry::Admitted(Admitted { decision, ..admitted })]).await {
            Ok(_) => answer,
            Err(error) => unrecorded(error),
        }
    }

    /// Waits until people's latest orders and whatever the run's earlier events led to are in
    /// force here. Returns false if that cannot be known in time.
    async fn catch_up(&self, call: &Event) -> bool {
        let (backends, deadline) = (&self.plane.backends, self.detector_deadline());
        let slot = Slot::new(backends.log.partition_of(call.root()), &call.run);
        let Ok(marks) =
            within(STATE_DEADLINE, "the state store", backends.state.marked(slot)).await
        else {
            return false;
        };
        // An order also comes by the bus, so a slow SQL store is no reason to hold the check.
        let _ = timeout_at(Instant::now() + STATE_DEADLINE, self.plane.orders.reach(marks.orders))
            .await;
        self.watermarks.reach(slot.partition, marks.next_offset, deadline).await
    }
}

fn without_content(event: &Event) -> Event {
    Event {
        id: event.id.clone(),
        kind: event.kind,
        agent: event.agent.clone(),
        version: event.version.clone(),
        labels: event.labels.clone(),
        run: event.run.clone(),
        lineage: event.lineage.clone(),
        tool: event.tool.clone(),
        read_only: event.read_only,
        ..Event::default()
    }
}

fn record_of(answer: &CheckResponse, call: &Event, policy_version: &str) -> Decision {
    let stop = answer.restrictions.first().filter(|strictest| strictest.stops());
    Decision {
        id: answer.decision.clone(),
        verdict: answer.verdict,
        reason: answer.reason.clone(),
        rule: answer.rule.clone(),
        decided_by: GATEWAY.into(),
        decided_at: Some(Timestamp::now()),
        agent: call.agent.clone(),
        run: call.run.clone(),
        event: call.id.clone(),
        tool: call.tool.clone(),
        measure: stop.map(|order| order.measure).unwrap_or_default(),
        restriction: stop.map(|order| order.id.clone()).unwrap_or_default(),
        policy_version: policy_version.to_owned(),
        detectors_behind: answer.detectors_behind,
        ..Decision::default()
    }
}
