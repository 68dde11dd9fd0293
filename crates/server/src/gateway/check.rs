//! Answering a check: the core decides, and this gathers what it needs and stores what follows.

use std::sync::Arc;

use fleetward_backends::state::Slot;
use fleetward_backends::{Error, Result};
use fleetward_core::check::{self, Content, Situation};
use fleetward_core::{Config, Refusal, admit};
use fleetward_proto::record::Entry;
use fleetward_proto::{
    Admitted, CheckRequest, CheckResponse, Decision, Event, Named, Timestamp, Verdict,
};
use tokio::time::{Instant, timeout_at};

use super::budgets::Grant;
use super::{Gateway, sort_out};
use crate::acts::fresh_id;
use crate::api::Outcome;
use crate::append::STATE_DEADLINE;
use crate::auth::Caller;
use crate::plane::within;

/// Larger arguments are judged off the threads that serve other calls, a kill among them.
const INLINE_ARGS_BYTES: usize = 16 << 10;
const SQL_DEADLINE: std::time::Duration = std::time::Duration::from_secs(5);

/// One check, from its admission to its answer.
pub(super) struct Asked {
    /// As it is stored.
    pub(super) call: Event,
    pub(super) content: Content,
    pub(super) by: String,
    /// The id of its decision.
    pub(super) decision: String,
    pub(super) config: Arc<Config>,
    is_large: bool,
}

impl Asked {
    /// Does work that grows with the arguments. `None` if the plane is stopping.
    pub(super) async fn work_out<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> Option<T> {
        if !self.is_large {
            return Some(work(self));
        }
        let asked = Arc::clone(self);
        tokio::task::spawn_blocking(move || work(&asked)).await.ok()
    }

    async fn decide(self: &Arc<Self>, situation: Situation) -> CheckResponse {
        let decide = move |it: &Self| check::decide(&it.call, &it.content, &situation, &it.config);
        let answer = self.work_out(decide).await;
        CheckResponse {
            decision: self.decision.clone(),
            ..answer.unwrap_or_else(|| check::unavailable(CheckResponse::default()))
        }
    }

    fn record_of(&self, answer: &CheckResponse) -> Decision {
        check::record_of(answer, &self.call, &self.content, &self.by, Timestamp::now())
    }

    fn during_outage(&self, answer: CheckResponse) -> CheckResponse {
        let settings = self.config.settings((&self.call).into());
        check::during_outage(answer, &self.call, settings.outage, settings.mode)
    }

    /// The outage rule, once a store has failed. A hold that was never opened is nothing to wait for.
    fn after_failure(&self, answer: CheckResponse) -> CheckResponse {
        if answer.verdict() == Verdict::Hold && answer.hold.is_empty() {
            return check::unavailable(answer);
        }
        self.during_outage(answer)
    }

    fn unrecorded(&self, answer: CheckResponse, error: &Error) -> CheckResponse {
        tracing::warn!(%error, "a check is answered unrecorded");
        CheckResponse { unrecorded: true, decision: String::new(), ..self.after_failure(answer) }
    }
}

fn conclude(mut answer: CheckResponse, grant: Option<Grant>) -> CheckResponse {
    if let Some(grant) = grant {
        grant.conclude(&mut answer);
    }
    answer
}

impl Gateway {
    pub async fn check(&self, caller: &Caller, request: CheckRequest) -> Outcome<CheckResponse> {
        let started = Instant::now();
        let CheckRequest { event, pending: mut events } = request;
        self.throttle(caller, if events.is_empty() { event.as_slice() } else { &events })?;
        let event = admit::as_call(event.unwrap_or_default())?;
        let is_large = event.args.as_ref().is_some_and(|args| args.text.len() > INLINE_ARGS_BYTES);
        let content = Content::of(&event)?;
        events.push(event);
        let mut outcomes = self.admit(caller, events).await;
        let admitted =
            outcomes.pop().unwrap_or_else(|| Err(Refusal::invalid("a check needs an event")));
        let admitted = Box::new(admitted?);
        let (pending, rejected) = sort_out(outcomes);

        let (mut call, by) = (admitted.event.clone().unwrap_or_default(), caller.name().to_owned());
        // The sender reports these as a gap only with its next event, too late for this verdict.
        call.dropped_before = call.dropped_before.saturating_add(rejected.len() as u32);
        let asked = Asked {
            call,
            content,
            by,
            decision: fresh_id("dec"),
            config: self.plane.config.load_full(),
            is_large,
        };
        let asked = Arc::new(asked);
        let answer = self.answer(&asked, admitted, pending).await;
        if answer.unrecorded {
            self.plane.traces.unrecorded(&asked.call, &asked.record_of(&answer));
        }

        let metrics = &self.plane.metrics;
        metrics.decisions.add(answer.verdict().name(), 1);
        metrics.unrecorded.inc_by(answer.unrecorded.into());
        metrics.detectors_behind.inc_by(answer.detectors_behind.into());
        metrics.check_seconds.observe(started.elapsed().as_secs_f64());
        Ok(CheckResponse { rejected, ..answer })
    }

    async fn answer(
        &self,
        asked: &Arc<Asked>,
        mut admitted: Box<Admitted>,
        pending: Vec<Admitted>,
    ) -> CheckResponse {
        let call = &asked.call;
        let recorded = if pending.is_empty() { Ok(Vec::new()) } else { self.record(pending).await };
        let partition = self.plane.backends.log.partition_of(call.root());
        let can_record = recorded.is_ok() && !self.plane.intake.is_down(partition);
        let detectors_behind = !(can_record && self.catch_up(asked).await);
        let weighing = within(SQL_DEADLINE, "the SQL store", self.weigh(asked, can_record));
        let (answer, grant) = match weighing.await {
            Ok(weighed) => weighed,
            Err(error) => {
                tracing::warn!(%error, "a check that needs the SQL store follows the outage rule");
                let mut answer = asked.decide(self.situation(call)).await;
                // A person may have said no to this very call.
                if answer.verdict() == Verdict::Allow && self.concerns_a_hold(asked, &answer) {
                    answer = check::as_mode_says(check::unavailable(answer), asked.mode());
                }
                (asked.unreserved(asked.after_failure(answer)), None)
            }
        };
        // A kill may have come in while the stores were asked.
        let answer = check::under(
            &self.plane.orders.on(call.into(), call.ancestors()),
            CheckResponse { detectors_behind, ..answer },
        );
        if let Err(error) = recorded {
            return conclude(asked.unrecorded(answer, &error), grant);
        }

        admitted.decision = Some(self.plane.traces.checked(call, asked.record_of(&answer)));
        match self.plane.append(vec![Entry::Admitted(*admitted)]).await {
            Ok(_) => conclude(answer, grant),
            Err(error) => conclude(asked.unrecorded(answer, &error), grant),
        }
    }

    /// The verdict. Most checks reach it with no call to a store, so the steps that make one are boxed.
    async fn weigh(
        &self,
        asked: &Arc<Asked>,
        can_record: bool,
    ) -> Result<(CheckResponse, Option<Grant>)> {
        let (call, sql) = (&asked.call, &self.plane.backends.sql);
        let needs_memory = asked.config.policy.needs_memory(call);
        let mut situation =
            Situation { concern: self.concern(asked).await?, ..self.situation(call) };
        if needs_memory {
            situation.memory = sql.read().await?.run_memory(&call.agent, &call.run).await?;
        }
        let mut answer = asked.decide(situation).await;
        let mut spent_hold = None;
        if self.concerns_a_hold(asked, &answer) {
            (answer, spent_hold) = Box::pin(self.consult_holds(asked, answer)).await?;
        }
        let before_limits = answer.verdict();
        if !(can_record && self.plane.orders.are_fresh()) {
            answer = asked.during_outage(answer);
        }
        let (mut answer, grant) = self.reserve(asked, answer).await;
        // An approval is not spent on a call that an outage or a budget has stopped.
        if let Some(hold) = spent_hold.filter(|_| answer.verdict() == before_limits) {
            answer = Box::pin(self.spend_approval(asked, answer, &hold)).await?;
        }
        if needs_memory && answer.verdict() == Verdict::Allow {
            answer = Box::pin(self.remember_call(asked, answer)).await?;
        }
        Ok((answer, grant))
    }

    fn situation(&self, call: &Event) -> Situation {
        let now = Timestamp::now();
        self.plane.orders.look(|all| Situation {
            restrictions: all.on(call.into(), call.ancestors(), now),
            severity: all.severity(call.into(), call.ancestors(), now),
            ..Situation::default()
        })
    }

    /// Judges again under a lock, since a sibling call may have moved the run on.
    async fn remember_call(
        &self,
        asked: &Arc<Asked>,
        answer: CheckResponse,
    ) -> Result<CheckResponse> {
        let call = &asked.call;
        let mut session = self.plane.backends.sql.transaction().await?;
        let mut memory = session.lock_run_memory(&call.agent, &call.run).await?;
        let again =
            asked.decide(Situation { memory: memory.clone(), ..self.situation(call) }).await;
        if again.verdict() == Verdict::Deny {
            return Ok(again);
        }
        asked.config.policy.remember(&mut memory, call, &asked.content.args);
        session.put_run_memory(&call.agent, &call.run, &memory).await?;
        session.commit().await.map(|()| answer)
    }

    /// Waits until people's latest orders and whatever the run's earlier events led to are in
    /// force here. Returns false if that cannot be known in time.
    async fn catch_up(&self, asked: &Asked) -> bool {
        let call = &asked.call;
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
        if asked.is_budgeted() {
            // So a run never outruns its own spend. Past the deadline, the estimates stand in for it.
            let settled = self.plane.await_recorder(slot.partition, marks.next_offset);
            let _ = timeout_at(deadline, settled).await;
        }
        self.watermarks.reach(slot.partition, marks.next_offset, deadline).await
    }
}
