//! One call to a tool: asking, waiting for a person, forwarding and recording.

use std::future::pending;
use std::time::{Duration, Instant};

use fleetward::{Refusal, Run};
use fleetward_core::{admit::MAX_NAME_BYTES, ids};
use fleetward_proto::{Event, EventKind, Json};
use http::StatusCode;
use uuid::Uuid;

use super::catalog::Tool;
use super::message::Message;
use super::relay::Exchange;
use super::upstream::Cut;
use super::{outcome, reply};
use crate::json;

/// The id under which the caller checks this call and reports its result itself.
const CALL_KEY: &str = "fleetward/call";
const PROGRESS_EVERY: Duration = Duration::from_secs(5);
/// How often, and for how long, a server may send one permitted call back for more input.
const MAX_ROUNDS: u32 = 10;
const PERMIT_LASTS: Duration = Duration::from_mins(15);

/// A call that has its permit.
#[derive(Clone)]
pub struct Step {
    call_id: String,
    granted: Instant,
    rounds: u32,
}

impl Exchange {
    pub async fn call(&self) -> Option<String> {
        let (request, guard) = (&self.request, &self.peer.guard);
        let run = self.peer.run(request);
        let name = request.string("name").unwrap_or_default();
        let tool = guard.catalog.tool(&name);
        let step = match self.unfinished_step(&run) {
            Some(step) => run.stopped().map_or(Ok(step), |stop| Err(Cut::Stopped(stop))),
            None => self.ask(&run, self.describe(&name, &tool)).await,
        };
        let step = match step {
            Ok(step) => step,
            Err(cut) => return self.refuse(&run, &cut, false),
        };

        let forwarded = self.forward(Some(&run)).await;
        let outcome = match &forwarded {
            Ok(response) if asks_for_input(response) && step.rounds < MAX_ROUNDS => {
                let step = Step { rounds: step.rounds + 1, ..step };
                guard.unfinished.insert(self.repeat_key(&run, response), step);
                return forwarded.ok().map(|response| response.text);
            }
            Ok(response) => {
                outcome::of(response, (!guard.options.ignore_schemas).then_some(&*tool))
            }
            Err(cut) => Event {
                ok: matches!(cut, Cut::Failed(_)).then_some(false),
                result: Some(Json::string(&cut.to_string())),
                ..Event::default()
            },
        };
        let known = self.known_of(&name);
        // What the caller reports too goes on the record, but is not a second step.
        let kind = if known.relayed() { EventKind::Custom } else { EventKind::ToolResult };
        run.emit(Event {
            kind: kind.into(),
            call_id: step.call_id,
            duration_ms: step.granted.elapsed().as_millis().try_into().unwrap_or(u32::MAX),
            ok: outcome.ok.filter(|_| !known.relayed()),
            result: outcome.result,
            schema_violation: outcome.schema_violation,
            ..known
        });
        match forwarded {
            Ok(response) => Some(reply::steered(response, || run.take_steers())),
            Err(cut) => self.refuse(&run, &cut, true),
        }
    }

    fn arguments(&self) -> &str {
        self.request.field("arguments").unwrap_or("{}")
    }

    /// On a caller's word alone, a result could be kept from the detectors and the memory firewall.
    fn callers_id(&self) -> Option<&str> {
        self.request.meta_string(CALL_KEY).filter(|_| self.peer.guard.options.callers_report)
    }

    /// What a call and its outcome have in common.
    fn known_of(&self, name: &str) -> Event {
        let trace = self.request.meta_string("traceparent").filter(|it| it.len() <= MAX_NAME_BYTES);
        Event {
            tool: name.to_owned(),
            read_only: self.peer.guard.options.read_only.iter().any(|tool| tool == name),
            traceparent: trace.unwrap_or_default().to_owned(),
            relayed: self.callers_id().map(|_| true),
            ..Event::default()
        }
    }

    fn describe(&self, name: &str, tool: &Tool) -> Event {
        let (options, arguments) = (&self.peer.guard.options, self.arguments());
        let by_schema = || (!options.ignore_schemas).then(|| tool.input_violation(arguments))?;
        Event {
            kind: EventKind::ToolCall.into(),
            call_id: self.callers_id().map_or_else(|| Uuid::now_v7().to_string(), str::to_owned),
            args: Some(Json { text: arguments.to_owned() }),
            working_folder: options.working_folder.clone(),
            contract: tool.hints(),
            schema_violation: tool
                .misread_argument(arguments)
                .or_else(by_schema)
                .unwrap_or_default(),
            ..self.known_of(name)
        }
    }

    /// A check is always seen through, so that a permit is never left without an outcome.
    async fn ask(&self, run: &Run, mut call: Event) -> Result<Step, Cut> {
        loop {
            match run.check(call.clone()).await {
                Ok(_) => {
                    return Ok(Step { call_id: call.call_id, granted: Instant::now(), rounds: 0 });
                }
                Err(Refusal::Held { hold, reason }) => {
                    self.await_person(run, &hold, reason).await?;
                    call.hold = hold;
                }
                Err(refusal) => return Err(Cut::Stopped(refusal)),
            }
        }
    }

    /// The hold outlives a client that gives up, and the same call made again takes it up.
    async fn await_person(&self, run: &Run, hold: &str, reason: String) -> Result<(), Cut> {
        tracing::info!("a call waits for approval: `fleetward approvals show {hold}`");
        let waiting = format!("Waiting for a person to approve {hold}: {reason}");
        let report_progress = async {
            for beat in 1.. {
                let Some(progress) = reply::progress(&self.request, beat, &waiting) else { break };
                self.peer.send(progress).await;
                tokio::time::sleep(PROGRESS_EVERY).await;
            }
            pending().await
        };
        let patience = self.peer.guard.options.wait.unwrap_or(Duration::MAX);
        tokio::select! {
            biased;
            cut = self.abandoned(self.peer.gone.cancelled()) => Err(cut),
            answered = run.answered(hold) => answered.map_err(Cut::Stopped),
            () = tokio::time::sleep(patience) => {
                Err(Cut::Stopped(Refusal::Held { hold: hold.to_owned(), reason }))
            }
            never = report_progress => never,
        }
    }

    fn refuse(&self, run: &Run, cut: &Cut, was_sent: bool) -> Option<String> {
        let Cut::Stopped(refusal) = cut else { return self.error(cut) };
        if self.request.id().is_none() {
            tracing::warn!("a call that expects no answer was refused: {refusal}");
            self.peer.answer_with(StatusCode::FORBIDDEN);
            return None;
        }
        Some(reply::refusal(&self.request, refusal, was_sent, &run.take_steers()))
    }

    /// A call that comes back with the input that the server asked for is still the same step, and
    /// needs no second approval. Its permit is good for one repeat of exactly that call.
    fn unfinished_step(&self, run: &Run) -> Option<Step> {
        self.request.field("inputResponses").or(self.request.field("requestState"))?;
        let (_, step) = self.peer.guard.unfinished.remove(&self.repeat_key(run, &self.request))?;
        Some(step).filter(|step| step.granted.elapsed() < PERMIT_LASTS)
    }

    /// `stateful` is the response that asks for input, or the request that brings it.
    fn repeat_key(&self, run: &Run, stateful: &Message) -> String {
        let state = stateful.field("requestState").and_then(json::string).unwrap_or_default();
        let name = self.request.field("name").unwrap_or_default();
        ids::derive("step", &[run.id(), name, self.arguments(), &state])
    }
}

fn asks_for_input(response: &Message) -> bool {
    response.string("resultType").is_some_and(|kind| kind == "input_required")
}
