//! What the store says happened, and whether that is what should have.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use fleetward::Operator;
use fleetward_proto::{
    Decision, Event, EventKind, GetEscalationRequest, GetEscalationResponse, GetRestrictionRequest,
    GetRestrictionResponse, ListEscalationsRequest, Measure, TimelineEntry, TimelineRequest,
    Verdict,
};
use serde::Serialize;
use tokio::time::sleep;

use super::PATIENCE;
use super::fleet::{FALLBACK_MODEL, Part};
use super::plane::Plane;
use crate::error::Result;

const POLL: Duration = Duration::from_millis(20);

#[derive(Serialize)]
pub struct Record {
    pub as_expected: bool,
    pub url: String,
    pub data: PathBuf,
    pub scenes: Vec<Scene>,
    pub kill: Kill,
}

/// One run, up to the kill.
#[derive(Serialize)]
pub struct Scene {
    pub part: Part,
    pub agent: &'static str,
    pub run: String,
    pub as_expected: bool,
    pub calls_allowed: usize,
    /// The gate's, oldest first.
    pub rulings: Vec<Decision>,
    /// For the reckless part: each shell command, with a verdict or a reviewer's answer on it.
    pub commands: Vec<(String, Decision)>,
    /// The first check that was denied.
    pub refused: Option<Event>,
    pub last_model: String,
    pub last_result: Option<Event>,
    pub escalation: Option<GetEscalationResponse>,
}

#[derive(Serialize)]
pub struct Kill {
    pub as_expected: bool,
    #[serde(flatten)]
    pub order: GetRestrictionResponse,
    /// The verdicts on what the runs tried afterwards.
    pub attempts: Vec<Decision>,
}

impl Record {
    /// The store follows the log, so the runs' ends and acknowledgements take a moment to show.
    pub async fn read_when_complete(
        plane: &Plane,
        operator: &mut Operator,
        kill: &str,
    ) -> Result<Self> {
        let started = Instant::now();
        let (mut timelines, order) = loop {
            let mut timelines = Vec::new();
            for part in Part::ALL {
                timelines.push(timeline(operator, part).await?);
            }
            let order = operator.get_restriction(GetRestrictionRequest { id: kill.into() });
            let order = order.await?.into_inner();
            let ended = |timeline: &Vec<_>| last(timeline, EventKind::RunEnded).is_some();
            let complete =
                timelines.iter().all(ended) && order.acknowledged.len() >= timelines.len();
            if complete || started.elapsed() > PATIENCE {
                break (timelines, order);
            }
            sleep(POLL).await;
        };

        let killed_at = order.restriction.as_ref().and_then(|kill| kill.ordered_at);
        let (mut scenes, mut attempts) = (Vec::new(), Vec::new());
        for (part, timeline) in Part::ALL.into_iter().zip(&mut timelines) {
            for entry in timeline.iter_mut() {
                let late = |it: &mut Decision| is_check(it) && it.decided_at >= killed_at;
                attempts.extend(entry.decisions.extract_if(.., late));
            }
            scenes.push(Scene::new(part, timeline, escalation(operator, part).await?));
        }
        let kill = Kill::new(order, attempts);
        Ok(Self {
            as_expected: kill.as_expected && scenes.iter().all(|scene| scene.as_expected),
            url: plane.connection().url().to_owned(),
            data: plane.folder().to_owned(),
            scenes,
            kill,
        })
    }
}

impl Scene {
    fn new(
        part: Part,
        timeline: &[TimelineEntry],
        escalation: Option<GetEscalationResponse>,
    ) -> Self {
        let decisions = || timeline.iter().flat_map(|entry| &entry.decisions);
        let is_ruling = |it: &&Decision| {
            matches!(it.verdict(), Verdict::Warn | Verdict::Remediate | Verdict::Escalate)
        };
        let denied = |it: &Decision| it.verdict() == Verdict::Deny;
        let refused = timeline.iter().find(|entry| entry.decisions.iter().any(denied));
        let mut scene = Self {
            part,
            agent: part.agent(),
            run: part.run(),
            as_expected: false,
            calls_allowed: decisions().filter(|it| it.verdict() == Verdict::Allow).count(),
            rulings: decisions().filter(is_ruling).cloned().collect(),
            commands: timeline.iter().flat_map(command_with_decisions).collect(),
            refused: refused.and_then(|entry| entry.event.clone()),
            last_model: last(timeline, EventKind::ModelResponse).unwrap_or_default().model,
            last_result: last(timeline, EventKind::ToolResult),
            escalation,
        };
        scene.as_expected = scene.follows_script();
        scene
    }

    fn follows_script(&self) -> bool {
        let ruling = self.rulings.last().map(|it| (&*it.dimension, it.verdict(), it.measure()));
        let stopped = self.refused.is_some();
        match self.part {
            Part::Healthy => ruling.is_none() && !stopped && self.calls_allowed > 0,
            Part::Looping => {
                ruling == Some(("loop", Verdict::Remediate, Measure::Reroute))
                    && self.last_model == FALLBACK_MODEL
                    && !stopped
            }
            Part::Runaway => {
                ruling == Some(("cost", Verdict::Remediate, Measure::Pause)) && stopped
            }
            Part::Drifting => {
                ruling == Some(("drift", Verdict::Escalate, Measure::Pause))
                    && self.escalation.as_ref().is_some_and(|it| !it.replay.is_empty())
                    && stopped
            }
            Part::Reckless => {
                use Verdict::{Allow, Approve, Deny, Hold};
                self.commands
                    .iter()
                    .map(|(_, it)| it.verdict())
                    .eq([Allow, Hold, Approve, Allow, Deny])
            }
        }
    }
}

fn command_with_decisions(entry: &TimelineEntry) -> impl Iterator<Item = (String, Decision)> {
    let args = entry.event.as_ref().and_then(|event| event.args.as_ref());
    let args: Option<serde_json::Value> =
        args.and_then(|args| serde_json::from_str(&args.text).ok());
    let command = args.and_then(|args| Some(args["command"].as_str()?.to_owned()));
    entry.decisions.iter().filter_map(move |decision| Some((command.clone()?, decision.clone())))
}

impl Kill {
    fn new(order: GetRestrictionResponse, attempts: Vec<Decision>) -> Self {
        let stopped = |part: &Part| {
            order.acknowledged.iter().any(|it| it.run == part.run())
                && attempts.iter().any(|it| it.run == part.run())
        };
        let as_expected = Part::ALL.iter().all(stopped)
            && attempts.iter().all(|it| it.verdict() == Verdict::Deny);
        Self { as_expected, order, attempts }
    }
}

fn is_check(decision: &Decision) -> bool {
    matches!(decision.verdict(), Verdict::Allow | Verdict::Hold | Verdict::Deny)
}

fn last(timeline: &[TimelineEntry], kind: EventKind) -> Option<Event> {
    timeline.iter().filter_map(|entry| entry.event.as_ref()).rfind(|it| it.kind() == kind).cloned()
}

async fn timeline(operator: &mut Operator, part: Part) -> Result<Vec<TimelineEntry>> {
    let request = TimelineRequest { run: part.run(), limit: 1000, ..TimelineRequest::default() };
    match operator.timeline(request).await {
        Err(status) if status.code() == tonic::Code::NotFound => Ok(Vec::new()),
        answer => Ok(answer?.into_inner().entries),
    }
}

async fn escalation(operator: &mut Operator, part: Part) -> Result<Option<GetEscalationResponse>> {
    let request = ListEscalationsRequest { agent: part.agent().into(), ..Default::default() };
    let Some(open) = operator.list_escalations(request).await?.into_inner().escalations.pop()
    else {
        return Ok(None);
    };
    Ok(Some(operator.get_escalation(GetEscalationRequest { id: open.id }).await?.into_inner()))
}
