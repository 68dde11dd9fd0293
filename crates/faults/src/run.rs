//! One run, through the SDK or over HTTP, which notes all that it is told.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use fleetward::proto::{
    CheckResponse, EmitRequest, EmitResponse, Event, EventKind, Identity, Lineage, Verdict,
};
use fleetward::{Client, Refusal};
use parking_lot::Mutex;

use crate::api::Api;
use crate::told::Told;

const RETRY_PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub enum Way {
    Sdk(Client),
    Http(Api),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Answer {
    Allowed,
    Held(String),
    Killed,
    Paused,
    Denied,
    TryAgain,
}

enum Wire {
    Sdk(fleetward::Run),
    Http(Api),
}

pub struct Run {
    pub id: String,
    agent: &'static str,
    parent: String,
    wire: Wire,
    told: Arc<Mutex<Told>>,
}

pub fn fresh_id(kind: &str) -> String {
    static NUMBERS: AtomicU64 = AtomicU64::new(0);
    format!("{kind}-{}", NUMBERS.fetch_add(1, Ordering::Relaxed))
}

impl Run {
    /// `parent` is a run of the same agent, or empty.
    pub fn start(agent: &'static str, parent: &str, way: &Way, told: &Arc<Mutex<Told>>) -> Self {
        let id = fresh_id(agent);
        let wire = match way {
            Way::Http(api) => Wire::Http(api.clone()),
            Way::Sdk(client) => {
                let above = Identity { agent: agent.into(), run: parent.into(), ..<_>::default() };
                let ancestors = if parent.is_empty() { Vec::new() } else { vec![above] };
                let run = client.agent(agent).build().run().id(&id);
                Wire::Sdk(run.lineage(Lineage { ancestors }).start())
            }
        };
        Self { id, agent, parent: parent.into(), wire, told: Arc::clone(told) }
    }

    /// Over HTTP it is sent again until it is acknowledged.
    pub async fn emit(&self, event: Event) {
        let event = Event { id: fresh_id("event"), ..event };
        let id = event.id.clone();
        match &self.wire {
            Wire::Sdk(run) => run.emit(event),
            Wire::Http(api) => {
                let request = EmitRequest { events: vec![self.own(event)] };
                let began = Instant::now();
                while let Err(error) = api.post::<EmitResponse>("emit", &request).await {
                    self.trouble(began, format!("{error:#}"));
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
            }
        }
        self.told.lock().events.push((self.id.clone(), id));
    }

    pub async fn check(&self, call: Event) -> Answer {
        match &self.wire {
            Wire::Sdk(run) => self.check_by_sdk(run, call).await,
            Wire::Http(api) => self.check_by_http(api, call).await,
        }
    }

    /// The SDK says so by itself.
    pub async fn end(self) {
        if matches!(self.wire, Wire::Http(_)) {
            self.emit(Event { kind: EventKind::RunEnded.into(), ..Event::default() }).await;
        }
    }

    async fn check_by_sdk(&self, run: &fleetward::Run, call: Event) -> Answer {
        let args = call.args.clone().unwrap_or_default().text;
        let began = Instant::now();
        match run.check(call).await {
            Ok(permit) if permit.guidance().unrecorded() => {
                self.trouble(began, "an unrecorded permit".into());
                Answer::Allowed
            }
            Ok(_) => {
                self.told.lock().permits.push((self.id.clone(), args));
                Answer::Allowed
            }
            Err(Refusal::Held { hold, .. }) => Answer::Held(hold),
            Err(Refusal::Killed { .. }) => Answer::Killed,
            Err(Refusal::Paused { .. }) => Answer::Paused,
            Err(Refusal::Denied { .. }) => Answer::Denied,
            Err(other) => self.trouble(began, format!("the SDK says {other}")),
        }
    }

    async fn check_by_http(&self, api: &Api, call: Event) -> Answer {
        let began = Instant::now();
        let answer = match api.post::<CheckResponse>("check", self.own(call)).await {
            Ok(answer) => answer,
            Err(error) => return self.trouble(began, format!("{error:#}")),
        };
        if answer.unrecorded {
            self.trouble(began, "an unrecorded verdict".into());
        } else {
            self.told.lock().verdicts.push((answer.decision.clone(), answer.verdict()));
        }
        match (answer.verdict(), answer.code.as_str()) {
            (Verdict::Allow, _) => Answer::Allowed,
            (Verdict::Hold, _) => Answer::Held(answer.hold),
            (_, "killed") => Answer::Killed,
            (_, "paused") => Answer::Paused,
            (_, "unavailable") => self.trouble(began, answer.reason),
            _ => Answer::Denied,
        }
    }

    fn own(&self, event: Event) -> Event {
        let (agent, run, parent) = (self.agent.into(), self.id.clone(), self.parent.clone());
        Event { agent, run, parent, ..event }
    }

    fn trouble(&self, began: Instant, what: String) -> Answer {
        self.told.lock().troubles.push((began, format!("{}: {what}", self.id)));
        Answer::TryAgain
    }
}
