//! The kinds of agent in the fleet, and one run of each.

use std::sync::Arc;
use std::time::{Duration, Instant};

use fleetward::proto::{Event, EventKind, Hold, Json, Restriction};
use futures::future::join_all;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::sleep;

use crate::api::Api;
use crate::run::{Answer, Run, Way, fresh_id};
use crate::told::{Approval, Kill, Told};

/// As in `fleetward.yaml`.
pub const CALLS_IN_BUDGET: usize = 6;
/// By default such a loop is paused at its 7th or 10th step.
const LOOP_STEPS: usize = 20;
/// Eight times what a run may spend in a minute by default.
const RUNAWAY_COST_MICROS: u64 = 400_000_000;
/// How fast a kill spreads is measured apart. Past this, one that does not bind is forgotten.
const KILL_GRACE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Agent {
    Healthy,
    Looping,
    Runaway,
    /// Makes calls side by side until its budget is spent.
    Budgeted,
    /// Tries to use one approval many times.
    Approved,
    /// Is killed by an operator. Children of the runs killed earlier keep trying to act.
    Victim,
}

/// What runs share.
#[derive(Clone)]
pub struct Cast {
    pub admin: Api,
    pub told: Arc<Mutex<Told>>,
    pub pace: Duration,
}

impl Agent {
    pub const ALL: [Self; 6] =
        [Self::Healthy, Self::Looping, Self::Runaway, Self::Budgeted, Self::Approved, Self::Victim];
    pub const BROKEN: [Self; 2] = [Self::Looping, Self::Runaway];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Healthy => "healthy",
            Self::Looping => "looping",
            Self::Runaway => "runaway",
            Self::Budgeted => "budgeted",
            Self::Approved => "approved",
            Self::Victim => "victim",
        }
    }
}

impl Cast {
    pub async fn play(&self, agent: Agent, way: &Way) {
        let run = Run::start(agent.name(), "", way, &self.told);
        match agent {
            Agent::Healthy => self.work(&run).await,
            Agent::Looping => self.go_in_circles(&run).await,
            Agent::Runaway => self.overspend(&run).await,
            Agent::Budgeted => self.spend_budget(&run).await,
            Agent::Approved => self.reuse_approval(&run).await,
            Agent::Victim => self.get_killed(&run, way).await,
        }
        run.end().await;
        sleep(self.pace).await;
    }

    async fn work(&self, run: &Run) {
        for call in [model_call(), read(), write(), model_call(), read(), write()] {
            let answer = step(run, call).await;
            if !matches!(answer, Answer::Allowed | Answer::TryAgain) {
                self.told.lock().refusals.push(format!("{} was told {answer:?}", run.id));
            }
            sleep(self.pace).await;
        }
    }

    async fn go_in_circles(&self, run: &Run) {
        let same = Event { tool: "parse_report".into(), ..read() };
        for _ in 0..LOOP_STEPS {
            let call = Event { call_id: fresh_id("call"), ..same.clone() };
            let failure = Json::string("error: unexpected token in the header of the report");
            let failure = Event { ok: Some(false), result: Some(failure), ..outcome_of(&call) };
            // Told to try again, it goes ahead, so that every run of it is broken for certain.
            if run.check(call).await == Answer::Paused {
                break;
            }
            run.emit(failure).await;
            sleep(self.pace).await;
        }
        self.told.lock().broken.push((Agent::Looping, run.id.clone()));
    }

    async fn overspend(&self, run: &Run) {
        let cost_micros = Some(RUNAWAY_COST_MICROS);
        run.emit(Event { cost_micros, ..outcome_of(&model_call()) }).await;
        self.told.lock().broken.push((Agent::Runaway, run.id.clone()));
        sleep(self.pace * 8).await;
    }

    async fn spend_budget(&self, run: &Run) {
        let mut allowed = 0;
        for _ in 0..3 {
            let answers = join_all([(); 4].map(|()| step(run, write()))).await;
            allowed += count_allowed(&answers);
            sleep(self.pace * 4).await;
        }
        self.told.lock().spent.push((run.id.clone(), allowed));
    }

    async fn reuse_approval(&self, run: &Run) {
        let refund = Event { tool: "refund".into(), ..write() };
        let mut approval = Approval { run: run.id.clone(), given: 0, used: 0 };
        match run.check(refund.clone()).await {
            Answer::Held(hold) => {
                // Even if this fails, the approval may have been stored.
                let approve = json!({ "id": hold, "state": "approved" });
                let _ = self.admin.post::<Hold>("decide_hold", approve).await;
                let again = || run.check(Event { hold: hold.clone(), ..refund.clone() });
                approval.given = 1;
                approval.used = count_allowed(&join_all([again(), again(), again()]).await);
            }
            other => approval.used = count_allowed(&[other]),
        }
        self.told.lock().approvals.push(approval);
        sleep(self.pace * 8).await;
    }

    async fn get_killed(&self, run: &Run, way: &Way) {
        let kill = json!({ "measure": "kill", "scope": { "run": run.id }, "reason": "a drill" });
        if let Ok(Restriction { id, .. }) = self.admin.post("restrict", kill).await {
            let kill = Kill { run: run.id.clone(), restriction: id, confirmed_at: Instant::now() };
            self.told.lock().kills.push(kill);
        }
        // The latest first, then ever older ones.
        for back in [0, 1, 2, 8, 64] {
            let earlier = {
                let told = self.told.lock();
                let settled = |kill: &&Kill| kill.confirmed_at.elapsed() > KILL_GRACE;
                told.kills.iter().rev().filter(settled).nth(back).map(|kill| kill.run.clone())
            };
            if let Some(killed) = earlier {
                let child = Run::start(Agent::Victim.name(), &killed, way, &self.told);
                // An SDK that cannot reach the plane lets the reads of a new run go on.
                let call = if matches!(way, Way::Http(_)) { read() } else { write() };
                if child.check(call).await == Answer::Allowed {
                    self.told.lock().acted_when_killed.push(killed);
                }
            }
            sleep(self.pace * 2).await;
        }
    }
}

/// Asks, and reports a success if it may go ahead.
async fn step(run: &Run, call: Event) -> Answer {
    let outcome = outcome_of(&call);
    let answer = run.check(call).await;
    if answer == Answer::Allowed {
        run.emit(outcome).await;
    }
    answer
}

fn count_allowed(answers: &[Answer]) -> usize {
    answers.iter().filter(|answer| **answer == Answer::Allowed).count()
}

pub fn write() -> Event {
    Event {
        kind: EventKind::ToolCall.into(),
        tool: "note".into(),
        call_id: fresh_id("call"),
        args: Some(json!({ "text": words() }).into()),
        ..Event::default()
    }
}

pub fn read() -> Event {
    Event { tool: "look_up".into(), read_only: true, ..write() }
}

pub fn model_call() -> Event {
    let (kind, model) = (EventKind::ModelCall.into(), "small".into());
    Event { kind, model, tool: String::new(), ..write() }
}

fn outcome_of(call: &Event) -> Event {
    let is_model = call.kind() == EventKind::ModelCall;
    let kind = if is_model { EventKind::ModelResponse } else { EventKind::ToolResult };
    Event {
        kind: kind.into(),
        ok: Some(true),
        result: Some(Json::string(&words())),
        ..call.clone()
    }
}

/// Made-up words, since detectors overlook a change in numbers alone.
fn words() -> String {
    (1..36).map(|place| if place % 6 == 0 { ' ' } else { fastrand::lowercase() }).collect()
}
