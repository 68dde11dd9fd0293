//! A run's history as lines: a call and its answer together, with what was found and decided.

use std::collections::HashSet;

use fleetward_core::check::GATEWAY;
use fleetward_core::detect::Reading;
use fleetward_core::gate::GATE;
use fleetward_core::hold::CLOCK;
use fleetward_proto::{
    Decision, Event, EventKind, Finding, FindingStatus, Sensitivity, TimelineEntry, Timestamp,
    Trust, Verdict,
};
use fleetward_server::desk::{RunRow, Story};

use super::{Amount, Badge, Badged, Content, Link, Opinion, Text};

#[derive(Default)]
pub struct Line {
    /// The ids of its events. A person's act has none.
    pub events: Vec<String>,
    pub at: Option<Timestamp>,
    pub reading: Reading,
    /// A finding rests on this step.
    pub is_evidence: bool,
    /// The page was opened to show this line.
    pub is_sought: bool,
    pub name: String,
    pub icon: &'static str,
    pub args: Option<Content>,
    pub result: Option<Content>,
    pub cost_micros: u64,
    pub quality: Option<f64>,
    pub facts: Vec<(&'static str, String)>,
    pub notes: Vec<Note>,
    pub opinions: Vec<Opinion>,
    /// Strangers can have written its result.
    pub is_untrusted: bool,
    pub is_secret: bool,
    /// The ids of the beliefs on which its call relies.
    pub cites: Vec<String>,
    /// Checks that were allowed, which show only when the line is opened.
    pub allowed: Vec<Note>,
    /// There were arguments or a result, but they are no longer stored, or never were.
    pub lacks_content: bool,
    /// Set on a line that only says that this child run started.
    pub child: Option<RunRow>,
}

/// A finding or a decision.
#[derive(Clone)]
pub struct Note {
    /// `finding` is evidence. `rule`, `gate` and `person` say who decided.
    pub kind: &'static str,
    pub source: String,
    pub badge: Badge,
    pub reason: String,
    pub aside: String,
    /// A decision's page, with its proof.
    pub link: String,
}

impl From<&Finding> for Note {
    fn from(finding: &Finding) -> Self {
        let state = format!("{}: {}", finding.dimension.capitalised(), finding.status());
        let is_failing = finding.status() == FindingStatus::Failing;
        Self {
            kind: "finding",
            source: finding.source.clone(),
            badge: if is_failing { Badge::bad(state) } else { Badge::warn(state) },
            reason: finding.reason.clone(),
            aside: format!("{:.0}% sure", finding.confidence * 100.0),
            link: String::new(),
        }
    }
}

impl From<&Decision> for Note {
    fn from(decision: &Decision) -> Self {
        let (kind, source) = match decision.decided_by.as_str() {
            GATEWAY | CLOCK => ("rule", &decision.rule),
            GATE => ("gate", &decision.rule),
            _ => ("person", &decision.decided_by),
        };
        Self {
            kind,
            source: source.clone(),
            badge: decision.badge(),
            reason: decision.reason.clone(),
            aside: String::new(),
            link: decision.link(),
        }
    }
}

/// `sought` is the id of an event to point out, or empty.
pub fn lines(story: &Story, sought: &str) -> Vec<Line> {
    let evidence = evidence(story);
    let mut step = story.iter().find_map(|(_, reading)| reading.step).unwrap_or(1);
    let (mut lines, mut previous) = (Vec::<Line>::new(), None);
    for (entry, reading) in story {
        let is_answer =
            previous.zip(entry.event.as_ref()).is_some_and(|(call, it)| answers(it, call));
        let mut line = lines.pop_if(|_| is_answer).unwrap_or_default();
        line.add(entry);
        // A call that was refused is a failed step to the detectors, but it never ran.
        let is_call = entry.event.as_ref().is_some_and(Event::is_call);
        line.reading = Reading { failed: reading.failed && !is_call, ..*reading };
        line.lacks_content |= reading.lacks_content;
        line.is_evidence = (reading.step.is_some() && evidence.contains(&(step, false)))
            || (is_from_a_model(entry) && evidence.contains(&(step, true)));
        step = reading.step.map_or(step, |completed| completed.saturating_add(1));
        line.is_sought = line.events.iter().any(|id| id == sought);
        previous = entry.event.as_ref().filter(|_| reading.step.is_none());
        lines.push(line);
    }
    lines
}

/// The steps that findings rest on, and whether it is the model's answer within that step which
/// counts, as for quality and cost.
fn evidence(story: &Story) -> HashSet<(u32, bool)> {
    let steps = story.iter().flat_map(|(entry, _)| {
        let faults = entry.findings.iter().filter(|it| it.status() != FindingStatus::Healthy);
        let steps = faults.flat_map(|finding| &finding.evidence);
        steps.map(|step| (*step, is_from_a_model(entry)))
    });
    steps.collect()
}

fn is_from_a_model(entry: &TimelineEntry) -> bool {
    entry.event.as_ref().is_some_and(|event| event.kind() == EventKind::ModelResponse)
}

fn answers(event: &Event, call: &Event) -> bool {
    let agree = |one: &str, other: &str| one.is_empty() || other.is_empty() || one == other;
    let kinds = matches!(
        (call.kind(), event.kind()),
        (EventKind::ToolCall, EventKind::ToolResult)
            | (EventKind::ModelCall, EventKind::ModelResponse)
    );
    kinds && agree(&call.call_id, &event.call_id) && agree(&call.tool, &event.tool)
}

impl Line {
    /// Whether a finding or an intervention is on it.
    pub fn matters(&self) -> bool {
        self.is_evidence || !self.notes.is_empty() || self.opinions.iter().any(|it| it.objects)
    }

    pub fn tags(&self) -> Vec<Badge> {
        let tags = [
            self.reading.repeats.map(|step| Badge::warn(format!("repeats {step}"))),
            self.is_untrusted.then(|| Badge::warn("untrusted")),
            self.is_secret.then(|| Badge::info("secret")),
            (!self.cites.is_empty())
                .then(|| Badge::quiet(format!("cites {}", (self.cites.len() as u64).of("belief")))),
            self.reading.failed.then(|| Badge::bad("failed")),
        ];
        tags.into_iter().flatten().collect()
    }

    fn add(&mut self, entry: &TimelineEntry) {
        let (detected, judged): (Vec<_>, Vec<_>) =
            entry.findings.iter().partition(|finding| finding.judge.is_empty());
        self.notes.extend(detected.into_iter().map(Note::from));
        self.opinions.extend(judged.into_iter().map(Opinion::from));
        for decision in &entry.decisions {
            let mut note = Note::from(decision);
            // A ruling repeats its finding's sentence, which stands just above it.
            let mut findings = entry.findings.iter().filter(|it| it.judge.is_empty());
            if let Some(rest) = findings.find_map(|it| decision.reason.strip_prefix(&it.reason)) {
                note.reason = rest.trim().to_owned();
            }
            let is_routine = decision.verdict() == Verdict::Allow && decision.hold.is_empty();
            if is_routine { &mut self.allowed } else { &mut self.notes }.push(note);
            self.at = self.at.or(entry.event.is_none().then_some(decision.decided_at).flatten());
        }
        if let Some(event) = &entry.event {
            self.describe(event);
        }
    }

    fn describe(&mut self, event: &Event) {
        let (icon, own_name, otherwise) = match event.kind() {
            EventKind::ToolCall | EventKind::ToolResult => ("tool", &*event.tool, "Tool"),
            EventKind::ModelCall | EventKind::ModelResponse => ("model", &*event.model, "Model"),
            EventKind::Message => ("message", "", "Message"),
            EventKind::Error => ("alert", &*event.tool, "Error"),
            EventKind::RunStarted => ("flag", "", "Run started"),
            EventKind::RunEnded => ("flag", "", "Run ended"),
            EventKind::StateChange => ("flag", &*event.state, "State"),
            EventKind::Observation => ("Inbox", event.source(), "Observation"),
            EventKind::Custom | EventKind::Unspecified => ("flag", &*event.tool, "Event"),
        };
        if self.events.is_empty() || !own_name.is_empty() {
            (self.icon, self.name) =
                (icon, if own_name.is_empty() { otherwise } else { own_name }.to_owned());
        }
        self.events.push(event.id.clone());
        self.cites.extend_from_slice(&event.beliefs);
        self.is_untrusted = event.origin.iter().any(|it| it.trust() == Trust::Untrusted);
        self.is_secret = event.origin.iter().any(|it| it.sensitivity() == Sensitivity::Secret);
        self.at = self.at.or(event.at);
        self.args = self.args.take().or(event.args.as_ref().map(Content::of));
        self.result = event.result.as_ref().map(Content::of);
        self.quality = event.quality;
        let spent = !event.is_call();
        self.cost_micros = event.cost_micros.filter(|_| spent).unwrap_or(0);
        let facts = [
            ("Tokens", event.usage.filter(|_| spent).map(|_| event.tokens().grouped())),
            (
                "Took",
                (event.duration_ms > 0)
                    .then(|| format!("{} ms", u64::from(event.duration_ms).grouped())),
            ),
            ("Broke its output schema", Some(event.output_violation.clone())),
            (
                "Lost just before",
                (event.dropped_before > 0).then(|| u64::from(event.dropped_before).of("event")),
            ),
            ("Result", event.result_incomplete.then(|| "not sent whole".to_owned())),
            ("Trace", event.traceparent.split('-').nth(1).map(str::to_owned)),
            ("Event", Some(event.id.clone())),
        ];
        let known = facts.into_iter().filter_map(|(name, value)| Some((name, value?)));
        self.facts.extend(known.filter(|(_, value)| !value.is_empty()));
    }
}
