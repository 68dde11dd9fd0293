//! Replays a recording through a running plane.

use std::collections::BTreeSet;
use std::time::Duration;

use fleetward::{Gateway, Operator};
use fleetward_core::replay::{Recording, Report};
use fleetward_proto::{
    Code, EmitRequest, Event, ListDecisionsRequest, MAX_BATCH_EVENTS, MAX_REQUEST_BYTES, Rejection,
    Verdict,
};
use miette::miette;
use tokio::time::{Instant, sleep};

use crate::args::MAX_ROWS;
use crate::context::Context;
use crate::error::Result;

pub(super) const RUNS_IN_FLIGHT: usize = 32;
/// How long a plane may stay busy or behind over one batch.
const PATIENCE: Duration = Duration::from_mins(2);
const RETRY_AFTER: Duration = Duration::from_millis(100);
const RULINGS: [Verdict; 3] = [Verdict::Warn, Verdict::Remediate, Verdict::Escalate];

pub(super) struct Sender {
    gateway: Gateway,
    operator: Operator,
}

impl Sender {
    pub(super) fn new(cx: &Context) -> Result<Self> {
        Ok(Self { gateway: cx.gateway()?, operator: cx.operator()? })
    }

    pub(super) async fn replay(&self, recording: &Recording) -> Result<Report> {
        let Batches { batches, mut refused } = Batches::of(recording.events());
        let runs: BTreeSet<_> = batches
            .iter()
            .flatten()
            .map(|event| (event.agent.clone(), event.run.clone()))
            .collect();
        let last = batches.len();
        for (number, batch) in (1..).zip(batches) {
            refused.extend(self.deliver(batch, number == last).await?);
        }
        refused.dedup();

        let mut decisions = Vec::new();
        // A blank name would ask for every run's decisions. The plane has refused those events.
        for (agent, run) in runs.into_iter().filter(|(_, run)| !run.is_empty()) {
            let verdicts = RULINGS.map(Into::into).into();
            let request = ListDecisionsRequest { agent, run, verdicts, limit: MAX_ROWS };
            let listed = self.operator.clone().list_decisions(request).await?;
            decisions.extend(listed.into_inner().decisions.into_iter().rev());
        }
        Ok(Report { refused, ..Report::new(recording, &decisions) })
    }

    /// Gives the reasons why events were refused for good. Events keep their ids, so sending one
    /// again records nothing new.
    async fn deliver(&self, mut events: Vec<Event>, until_ruled: bool) -> Result<Vec<String>> {
        let started = Instant::now();
        let mut refused = Vec::new();
        loop {
            let (rejected, behind) = self.attempt(events.clone(), until_ruled).await?;
            let is_rejected = |index| rejected.iter().any(|it| it.index as usize == index);
            let resend_from = match rejected.iter().find(|it| is_passing(it)) {
                Some(rejection) => Some(rejection.index as usize),
                // One event is enough to wait on, and adds least to what the detectors must read.
                None if behind => (0..events.len()).rfind(|index| !is_rejected(*index)),
                None => None,
            };
            refused.extend(rejected.into_iter().filter(|it| !is_passing(it)).map(|it| it.reason));
            let Some(resend_from) = resend_from else { return Ok(refused) };
            if started.elapsed() > PATIENCE {
                let help = "`fleetward status` shows its lag and its replicas";
                return Err(miette!(help = help, "the plane is not keeping up").into());
            }
            events.drain(..resend_from.min(events.len()));
            sleep(RETRY_AFTER).await;
        }
    }

    /// Gives the rejections, and whether the detectors are still to read the rest.
    async fn attempt(&self, events: Vec<Event>, observe: bool) -> Result<(Vec<Rejection>, bool)> {
        let (mut gateway, request) = (self.gateway.clone(), EmitRequest { events });
        let answer = if observe {
            let observed = gateway.observe(request).await.map(tonic::Response::into_inner);
            observed.map(|it| (it.emitted.unwrap_or_default().rejected, it.detectors_behind))
        } else {
            gateway.emit(request).await.map(|emitted| (emitted.into_inner().rejected, false))
        };
        answer.or_else(|status| {
            let code = Code::in_trailer(&status);
            let whole = Rejection { code: code.unwrap_or_default().into(), ..Rejection::default() };
            if is_passing(&whole) { Ok((vec![whole], false)) } else { Err(status.into()) }
        })
    }
}

fn is_passing(rejection: &Rejection) -> bool {
    rejection.code == Code::RateLimited || rejection.code == Code::Unavailable
}

/// A run's events in order, cut into requests that a gateway accepts.
#[derive(Default)]
struct Batches {
    batches: Vec<Vec<Event>>,
    refused: Vec<String>,
}

impl Batches {
    fn of(events: impl Iterator<Item = Event>) -> Self {
        let mut all = Self::default();
        let mut room = 0;
        for event in events {
            let size = prost::encoding::message::encoded_len(1, &event);
            if size > MAX_REQUEST_BYTES {
                all.refused.push(format!("{} is over {MAX_REQUEST_BYTES} bytes", event.id));
                continue;
            }
            match all.batches.last_mut() {
                Some(batch) if size <= room && batch.len() < MAX_BATCH_EVENTS => batch.push(event),
                _ => {
                    all.batches.push(vec![event]);
                    room = MAX_REQUEST_BYTES;
                }
            }
            room -= size;
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lengths(goal_bytes: impl IntoIterator<Item = usize>) -> (Vec<usize>, usize) {
        let event = |bytes| Event { goal: "x".repeat(bytes), ..Event::default() };
        let Batches { batches, refused } = Batches::of(goal_bytes.into_iter().map(event));
        (batches.iter().map(Vec::len).collect(), refused.len())
    }

    #[test]
    fn batches_keep_within_both_limits() {
        assert_eq!(lengths([1; MAX_BATCH_EVENTS + 1]), (vec![MAX_BATCH_EVENTS, 1], 0));
        assert_eq!(lengths([MAX_REQUEST_BYTES / 4; 5]), (vec![3, 2], 0));
    }

    #[test]
    fn an_event_that_fits_no_request_is_left_out() {
        assert_eq!(lengths([1, MAX_REQUEST_BYTES, 1]), (vec![2], 1));
    }
}
