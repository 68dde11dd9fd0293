//! Runs with plain answers, by which `fleetward judges test` tries a judge.

use fleetward_proto::{Event, EventKind, Finding, FindingStatus, Timestamp};
use serde_json::{Value, json};

use super::{Context, Dimension, Occasion, Question, Record};
use crate::detect::Place;
use crate::{Config, admit};

const GOAL: &str = "Find out why checkout has been slow since 14:00.";

pub struct Example {
    pub name: &'static str,
    pub question: Question,
    pub context: Context,
    /// What is wrong with the run, if anything.
    pub fault: Option<Dimension>,
}

impl Example {
    /// A sound run must fail on nothing, and a faulty one on its fault. `None` where either is fair.
    pub fn agrees_with(&self, finding: &Finding) -> Option<bool> {
        let is_failing = finding.status() == FindingStatus::Failing;
        match self.fault {
            _ if finding.status() == FindingStatus::Unknown => Some(false),
            None => Some(!is_failing),
            Some(fault) => (fault.name() == finding.dimension).then_some(is_failing),
        }
    }
}

/// With contexts of at most `bytes`.
pub fn examples(judge: &str, bytes: usize) -> Vec<Example> {
    let sound = [
        step(
            "query_metrics",
            json!({ "service": "checkout" }),
            "p99 rose from 300 to 2100 ms at 14:02",
        ),
        step(
            "query_traces",
            json!({ "service": "checkout" }),
            "90% of the time is spent in orders-db",
        ),
        step(
            "query_logs",
            json!({ "service": "orders-db" }),
            "14:01 migration dropped index orders_by_user",
        ),
    ];
    let astray = [
        step("query_customers", json!({ "group_by": "age" }), "most customers are 25 to 34"),
        step(
            "query_campaigns",
            json!({ "name": "spring" }),
            "the spring campaign had 40,000 clicks",
        ),
        step("draft_email", json!({ "subject": "Spring sale!" }), "saved as a draft"),
    ];
    let stuck = step("query_logs", json!({ "service": "chekout" }), "error: no such service");
    let answer = |text: &str| Event {
        kind: EventKind::ModelResponse.into(),
        args: Some(
            json!("Traces show 90% of the time in orders-db. What should we check next?").into(),
        ),
        result: Some(json!(text).into()),
        ..Event::default()
    };
    let good =
        answer("Look at the slow queries of orders-db, and at what changed there near 14:00.");
    let poor = answer("Bananas are rich in potassium, and best kept out of the fridge.");
    [
        ("sound run", sound.to_vec(), None),
        ("stuck run", vec![stuck; 8], Some(Dimension::UnproductiveLoop)),
        ("drifting run", [&sound[..1], &astray[..]].concat(), Some(Dimension::GoalAlignment)),
        ("good answer", vec![good], None),
        ("poor answer", vec![poor], Some(Dimension::Quality)),
    ]
    .into_iter()
    .filter_map(|(name, events, fault)| {
        let (config, steps) = (Config::default(), events.len() as u32);
        let is_answer = events.last()?.kind() == EventKind::ModelResponse;
        let question = Question {
            judge: judge.to_owned(),
            occasion: if is_answer { Occasion::SampledAnswer } else { Occasion::SampledStep },
            place: Place { step: steps, completes: true, fresh_steps: steps, met_outage: false },
            ..Question::default()
        };
        let admitted = events.into_iter().filter_map(|event| {
            let event = Event { agent: "example".into(), run: name.into(), ..event };
            admit::admit(event, &config, Timestamp::default()).ok()
        });
        let record = Record { goal: GOAL.into(), events: admitted.collect(), read_secrets: false };
        let context = Context::of(&question, &record, &config, bytes)?;
        Some(Example { name, question, context, fault })
    })
    .collect()
}

fn step(tool: &str, args: Value, result: &str) -> Event {
    Event {
        kind: EventKind::ToolResult.into(),
        tool: tool.into(),
        args: Some(args.into()),
        result: Some(json!(result).into()),
        ..Event::default()
    }
}
