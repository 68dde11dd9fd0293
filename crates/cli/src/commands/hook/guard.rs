//! Asking the plane about one event, and answering for it when it is silent.

use std::io;
use std::time::Duration;

use fleetward::Gateway;
use fleetward_core::check::{self, Content, Situation};
use fleetward_core::config::Capture;
use fleetward_core::{Config, ids};
use fleetward_proto::{
    AcknowledgeRequest, Acknowledgement, AwaitHoldRequest, CheckRequest, CheckResponse, Code,
    EmitRequest, Event, EventKind, HoldState, MAX_REQUEST_BYTES, Measure, OutageRule, Restriction,
    Timestamp, Verdict,
};
use prost::Message;
use serde_json::json;
use tokio::time::{Instant, timeout_at};
use tonic::Status;

use super::backlog::{Backlog, Carried};
use super::memory::Memory;
use super::{Action, Answer, content};
use crate::context::Context;
use crate::error::{Error, explain};

/// An agent that cannot be killed must not go on for ever.
const LONGEST_SILENCE: Duration = Duration::from_mins(5);

pub struct Guard<'a> {
    cx: &'a Context,
    gateway: Result<Gateway, String>,
    memory: Memory,
    backlog: Backlog,
    deadline: Instant,
}

/// Why there is no verdict.
enum Trouble {
    Outage(String),
    /// The request or its token is at fault, so the outage rule is no way round.
    TurnedAway(String),
}

impl<'a> Guard<'a> {
    pub fn new(cx: &'a Context, event: &Event, deadline: Instant) -> Self {
        let labels = event.labels.iter().flat_map(|(key, value)| [&**key, value]);
        let identity: Vec<_> = [cx.url(), &event.agent].into_iter().chain(labels).collect();
        let folder = cx.data_folder.join("hook").join(ids::derive("agent", &identity));
        let gateway = cx.gateway().map_err(|error| match error {
            Error::Other(report) => report.to_string(),
            other => format!("{other:?}"),
        });
        let (memory, backlog) = (Memory::read(&folder, event), Backlog::new(&folder, &event.run));
        Self { cx, gateway, memory, backlog, deadline }
    }

    /// Before a tool. If the call goes to the inbox, it waits up to `patience` for an answer.
    pub async fn check(mut self, mut call: Event, patience: Duration) -> Answer {
        let mut verdict = self.ask(&call).await;
        if let Ok(held) = &verdict
            && held.verdict() == Verdict::Hold
            && self.is_decided_within(patience, &held.hold).await
        {
            call.hold.clone_from(&held.hold);
            verdict = self.ask(&call).await;
        }

        let recorded = verdict.as_ref().is_ok_and(|verdict| !verdict.unrecorded);
        let steers = verdict.as_ref().map(|it| self.memory.take_steers(&it.restrictions));
        let steers = steers.unwrap_or_default();
        let action = match (self.memory.stop(), verdict) {
            (Some(stop), _) => stopped_by(stop),
            (None, Ok(verdict)) => action_for(verdict),
            (None, Err(Trouble::Outage(cause))) => self.by_the_outage_rule(&call, &cause),
            (None, Err(Trouble::TurnedAway(reason))) => Action::Refuse(reason),
        };
        if !recorded {
            self.keep(record_of(call.clone(), &action));
        }
        self.finish(&call, recorded).await;
        Answer { action, steers }
    }

    /// After anything else. It waits for the detectors, so a steer comes before the model's turn.
    pub async fn report(mut self, event: Event) -> Answer {
        let event = content::shrunk(event);
        let in_force = self.observe(&event).await;
        let model_listens = !matches!(event.kind(), EventKind::RunStarted | EventKind::RunEnded);
        let steers = match &in_force {
            Ok(in_force) if model_listens => self.memory.take_steers(in_force),
            _ => Vec::new(),
        };
        let recorded = in_force.is_ok();
        let action = match (self.memory.stop(), in_force) {
            (Some(stop), _) => stopped_by(stop),
            (None, Err(Trouble::TurnedAway(reason))) => Action::Refuse(reason),
            (None, Ok(_) | Err(Trouble::Outage(_))) => Action::Proceed,
        };
        if !recorded {
            self.keep(event.clone());
        }
        self.finish(&event, recorded).await;
        Answer { action, steers }
    }

    fn keep(&self, event: Event) {
        let fit = if self.memory.keeps_content() { content::shrunk } else { content::removed };
        self.tell_if_failed(self.backlog.keep(fit(event)));
    }

    async fn ask(&mut self, call: &Event) -> Result<CheckResponse, Trouble> {
        if call.encoded_len() > MAX_REQUEST_BYTES - 1024 {
            let reason = format!("a call can be checked only up to {MAX_REQUEST_BYTES} bytes");
            return Err(Trouble::TurnedAway(reason));
        }
        let Carried { events: pending, gap, files } = self.backlog.carried_with(call);
        let event = Some(Event { dropped_before: gap, ..call.clone() });
        let request = CheckRequest { event, pending };
        let response = self.call(async |mut gateway| gateway.check(request).await).await?;
        self.memory.learn_capture(response.metadata().contains_key(Capture::HEADER));
        let verdict = response.into_inner();
        self.memory.learn_outage_rule(verdict.outage());
        if verdict.unrecorded {
            self.memory.add_stops(&verdict.restrictions);
        } else {
            self.memory.replace_stops(&verdict.restrictions);
            self.tell_if_failed(files.delivered());
        }
        Ok(verdict)
    }

    /// Returns the restrictions in force.
    async fn observe(&mut self, event: &Event) -> Result<Vec<Restriction>, Trouble> {
        let Carried { mut events, gap, files } = self.backlog.carried_with(event);
        let own = events.len() as u32;
        events.push(Event { dropped_before: gap, ..event.clone() });
        let request = EmitRequest { events };
        let seen = self.call(async |mut gateway| gateway.observe(request).await).await?;
        let seen = seen.into_inner();
        let rejected = seen.emitted.unwrap_or_default().rejected;
        if let Some(rejection) = rejected.into_iter().find(|it| it.index == own) {
            return Err(Trouble::TurnedAway(rejection.reason));
        }
        self.memory.replace_stops(&seen.restrictions);
        self.tell_if_failed(files.delivered());
        Ok(seen.restrictions)
    }

    /// The time spent here does not count against the deadline.
    async fn is_decided_within(&mut self, patience: Duration, hold: &str) -> bool {
        let until = Instant::now() + patience;
        self.deadline += patience;
        while !hold.is_empty() && Instant::now() < until {
            let wait_ms = (until - Instant::now()).as_millis().try_into().unwrap_or(u32::MAX);
            let request = AwaitHoldRequest { id: hold.to_owned(), wait_ms };
            match self.call(async |mut gateway| gateway.await_hold(request).await).await {
                Ok(hold) if hold.get_ref().state() == HoldState::Pending => {}
                outcome => return outcome.is_ok(),
            }
        }
        false
    }

    /// The plane's own policy is out of reach, so the built-in one stands in for it.
    fn by_the_outage_rule(&mut self, call: &Event, cause: &str) -> Action {
        let rule = self.memory.outage_rule();
        let silence = self.memory.unheard_for(Timestamp::now());
        if silence >= LONGEST_SILENCE && rule != OutageRule::Allow {
            let minutes = silence.as_secs() / 60;
            let reason = format!("the kill switch has not been heard for {minutes} minutes");
            return Action::Stop(format!("{reason}: {cause}"));
        }
        let verdict = match Content::of(call) {
            Ok(content) => check::decide(call, &content, &Situation::default(), &Config::default()),
            Err(refusal) => return Action::Refuse(refusal.reason),
        };
        match verdict.verdict() {
            Verdict::Deny => Action::Refuse(verdict.reason),
            Verdict::Allow if rule.permits(call) => Action::Proceed,
            _ => Action::Refuse(format!("this call cannot be checked; try again later: {cause}")),
        }
    }

    async fn finish(&self, event: &Event, plane_listens: bool) {
        self.tell_if_failed(self.memory.write());
        let Some(stop) = self.memory.stop().filter(|_| plane_listens) else { return };
        let acknowledgements = vec![Acknowledgement {
            restriction: stop.id.clone(),
            agent: event.agent.clone(),
            run: event.run.clone(),
            instance: "hook".into(),
        }];
        let request = AcknowledgeRequest { acknowledgements };
        // The agent stops whether or not the operator hears of it.
        let _ = self.call(async |mut gateway| gateway.acknowledge(request).await).await;
    }

    async fn call<T>(
        &self,
        send: impl AsyncFnOnce(Gateway) -> Result<tonic::Response<T>, Status>,
    ) -> Result<tonic::Response<T>, Trouble> {
        let (gateway, url) = (self.gateway.clone().map_err(Trouble::TurnedAway)?, self.cx.url());
        let Ok(reply) = timeout_at(self.deadline, send(gateway)).await else {
            return Err(Trouble::Outage(format!("the plane at {url} has not answered in time")));
        };
        reply.map_err(|status| {
            let reason = explain(&status, url).to_string();
            match Code::in_trailer(&status) {
                Some(code) if code != Code::Unavailable.as_str() => Trouble::TurnedAway(reason),
                _ => Trouble::Outage(reason),
            }
        })
    }

    fn tell_if_failed(&self, written: io::Result<()>) {
        if let Err(error) = written {
            let folder = self.cx.data_folder.display();
            self.cx.out.note(format_args!("cannot keep the hook's notes in {folder}: {error}"));
        }
    }
}

/// Anything but a plain allow is a refusal, so a verdict from a newer plane fails safe.
fn action_for(verdict: CheckResponse) -> Action {
    let CheckResponse { reason, hold, .. } = &verdict;
    match verdict.verdict() {
        Verdict::Allow => Action::Proceed,
        Verdict::Hold if hold.is_empty() => Action::Ask(verdict.reason),
        Verdict::Hold => Action::Refuse(format!(
            "this call waits for a person's approval as {hold}, and exactly the same call will \
             pass once they have given it: {reason}"
        )),
        _ => Action::Refuse(verdict.reason),
    }
}

fn stopped_by(order: &Restriction) -> Action {
    let Restriction { id, ordered_by, reason, .. } = order;
    let stopped = if order.measure() == Measure::Kill { Code::Killed } else { Code::Paused };
    Action::Stop(format!("{stopped} by {ordered_by} ({id}): {reason}"))
}

/// What the record lacks about a check that the plane did not store.
fn record_of(call: Event, action: &Action) -> Event {
    match action {
        Action::Proceed | Action::Ask(_) => call,
        // The call was never made, so it is no step. The plane may hold it with another answer,
        // so the note has an id of its own.
        Action::Refuse(reason) | Action::Stop(reason) => Event {
            id: ids::derive("evt", &[&call.id, "refused"]),
            kind: EventKind::Custom.into(),
            result: Some(json!({ "refused_by_hook": reason }).into()),
            ..call
        },
    }
}
