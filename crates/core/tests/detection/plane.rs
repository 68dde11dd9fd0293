//! The core, wired up as a server wires it, and short ways to write events.

use std::collections::HashMap;
use std::time::Duration;

use fleetward_core::detect::Windows;
use fleetward_core::gate::{Case, Circumstances};
use fleetward_core::{Config, admit};
use fleetward_proto::{
    Admitted, Decision, Event, EventKind, Finding, Identity, Lineage, Measure, Timestamp, Usage,
    Verdict,
};
use serde_json::{Value, json};

pub struct Plane {
    pub config: Config,
    pub windows: Windows,
    pub now: Timestamp,
    /// How far the clock moves with each event.
    pub pace: Duration,
    /// The dependency that the fleet knows to be down.
    pub incident: Option<&'static str>,
    pub findings: Vec<Finding>,
    pub rulings: Vec<Decision>,
    cases: HashMap<(String, String), Case>,
    sent: u64,
}

impl Plane {
    /// `defaults` is the inside of that part of the configuration.
    pub fn new(defaults: &str) -> Self {
        Self {
            config: Config::parse("test", &format!("defaults: {{ {defaults} }}")).unwrap(),
            windows: Windows::default(),
            now: Timestamp::from_micros(1_900_000_000_000_000),
            pace: Duration::from_secs(3),
            incident: None,
            findings: Vec::new(),
            rulings: Vec::new(),
            cases: HashMap::new(),
            sent: 0,
        }
    }

    pub fn after(defaults: &str, events: impl IntoIterator<Item = Event>) -> Self {
        let mut plane = Self::new(defaults);
        plane.emit_all(events);
        plane
    }

    pub fn admit(&mut self, mut event: Event) -> Admitted {
        self.sent += 1;
        self.now = self.now + self.pace;
        if event.id.is_empty() {
            event.id = format!("e{}", self.sent);
        }
        admit::admit(event, &self.config, self.now).unwrap()
    }

    pub fn emit_all(&mut self, events: impl IntoIterator<Item = Event>) {
        for event in events {
            let admitted = self.admit(event);
            self.observe(&admitted);
        }
    }

    /// A check that `rule` denied.
    pub fn deny(&mut self, call: Event, code: &str) {
        let denial =
            Decision { verdict: Verdict::Deny.into(), code: code.into(), ..<_>::default() };
        let admitted = Admitted { decision: Some(denial), ..self.admit(call) };
        self.observe(&admitted);
    }

    pub fn observe(&mut self, admitted: &Admitted) {
        let findings = self.windows.observe(admitted, &self.config);
        for about_one in findings.chunk_by(|a, b| a.subject == b.subject) {
            let subject = about_one[0].subject.clone().unwrap();
            let around = |finding: &Finding| Circumstances {
                incident: self.incident.filter(|down| *down == finding.dependency).map(Into::into),
                ..Circumstances::default()
            };
            let case = self.cases.entry((subject.agent, subject.run)).or_default();
            let ruling = case.rule(about_one, &self.config, around, self.now);
            self.rulings.extend(ruling.map(|ruling| ruling.decision));
        }
        self.findings.extend(findings);
    }

    pub fn ordered(&self, measure: Measure) -> impl Iterator<Item = &Decision> {
        self.rulings.iter().filter(move |ruling| ruling.measure() == measure)
    }

    pub fn stopped_at(&self) -> Option<u32> {
        self.ordered(Measure::Pause).next().map(|pause| pause.step)
    }

    /// The rulings in a line, such as `steer@4 escalate@7`.
    pub fn story(&self) -> String {
        let told = |ruling: &Decision| match ruling.verdict() {
            Verdict::Remediate => format!("{}@{}", ruling.measure(), ruling.step),
            verdict => format!("{verdict}@{}", ruling.step),
        };
        self.rulings.iter().map(told).collect::<Vec<_>>().join(" ")
    }
}

#[track_caller]
pub fn assert_left_alone(events: impl IntoIterator<Item = Event>) {
    let plane = Plane::after("", events);
    assert_eq!(plane.findings.first().map(|finding| (finding.step, &finding.reason)), None);
}

/// Whether or not there is a model to reroute to, and whether or not content is kept.
#[track_caller]
pub fn assert_stopped_by(limit: u32, events: impl IntoIterator<Item = Event>) {
    let events: Vec<_> = events.into_iter().collect();
    for defaults in ["", "gate: { reroute_to: stronger }", "capture: none"] {
        let plane = Plane::after(defaults, events.clone());
        assert!(plane.story().starts_with("steer@"), "{defaults}: {}", plane.story());
        assert!(plane.stopped_at().is_some_and(|at| at <= limit), "{defaults}: {}", plane.story());
    }
}

pub fn event(kind: EventKind) -> Event {
    Event { kind: kind.into(), agent: "agent".into(), run: "run".into(), ..Event::default() }
}

pub fn call(tool: &str, args: Value) -> Event {
    Event { tool: tool.into(), args: Some(args.into()), ..event(EventKind::ToolCall) }
}

pub fn ok(tool: &str, args: Value, result: impl Into<Value>) -> Event {
    let (kind, result) = (EventKind::ToolResult.into(), Some(result.into().into()));
    Event { kind, result, ok: Some(true), ..call(tool, args) }
}

pub fn failed(tool: &str, args: Value, result: impl Into<Value>) -> Event {
    Event { ok: Some(false), ..ok(tool, args, result) }
}

pub fn shell(command: impl Into<String>, output: impl Into<Value>) -> Event {
    ok("shell", json!({ "command": command.into() }), output)
}

pub fn failed_shell(command: impl Into<String>, output: impl Into<Value>) -> Event {
    Event { ok: Some(false), ..shell(command, output) }
}

pub fn edit(number: usize) -> Event {
    ok("edit", json!({ "path": "cart.rs", "text": format!("change {number}") }), "Saved.")
}

pub fn message(text: impl Into<Value>) -> Event {
    Event { result: Some(text.into().into()), ..event(EventKind::Message) }
}

pub fn response(input_tokens: u64) -> Event {
    let usage = Some(Usage { input_tokens, ..Usage::default() });
    Event { model: "small".into(), usage, ..event(EventKind::ModelResponse) }
}

pub fn model_down() -> Event {
    Event { ok: Some(false), result: Some(json!("404 from upstream").into()), ..response(0) }
}

/// `event` as that of the last run of a path that starts at the root.
pub fn by(path: &[(&str, &str)], event: Event) -> Event {
    let identity = |(agent, run): &(&str, &str)| Identity {
        agent: (*agent).into(),
        run: (*run).into(),
        ..Identity::default()
    };
    let mut ancestors: Vec<_> = path.iter().map(identity).collect();
    let Identity { agent, run, .. } = ancestors.pop().unwrap();
    Event { agent, run, lineage: Some(Lineage { ancestors }), ..event }
}

/// The events of `count` rounds, numbered from 0.
pub fn rounds<R: IntoIterator<Item = Event>>(
    count: usize,
    round: impl FnMut(usize) -> R,
) -> impl Iterator<Item = Event> {
    (0..count).flat_map(round)
}

/// A word with no digits that is different for each number.
pub fn word(number: usize) -> String {
    format!("{number:03}").bytes().map(|digit| char::from(digit - b'0' + b'k')).collect()
}

/// A sample of the standard normal distribution.
pub fn normal(rng: &mut fastrand::Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
}
