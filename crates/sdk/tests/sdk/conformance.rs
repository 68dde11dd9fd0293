//! The suite that every SDK passes. `tests/conformance/README.md` has its format.

use std::cell::Cell;
use std::collections::HashMap;

use fleetward::proto::{self, Usage};
use fleetward::{Agent, Call, Client, Event, Guidance, Recall, Refusal, Run, RunBuilder};
use serde_json::{Value, json};

use crate::support::{LONG, Plane, eventually};

const CASES: &str = include_str!("../../../../tests/conformance/cases.json");
const PLANE: &str = include_str!("../../../../tests/conformance/plane.yaml");

#[tokio::test]
async fn every_case_passes() {
    let plane = Plane::configured(PLANE).await;
    let client = plane.client();
    let cases: Vec<Value> = serde_json::from_str(CASES).unwrap();
    assert!(!cases.is_empty());
    for (number, case) in cases.iter().enumerate() {
        let name = format!("agent-{number}");
        let agent = client.agent(&name).build();
        let mut runner = Runner {
            plane: &plane,
            client: &client,
            agent,
            runs: HashMap::new(),
            names: [("agent".into(), name)].into(),
        };
        for step in case["steps"].as_array().unwrap() {
            for _ in 0..step["times"].as_u64().unwrap_or(1) {
                let seen = runner.perform(step).await;
                for key in ["outcome", "code", "ran", "used", "steers", "truth", "recalled"]
                    .into_iter()
                    .filter(|key| step.get(key).is_some())
                {
                    assert_eq!(seen[key], step[key], "{key} of {step} in {}", case["name"]);
                }
            }
        }
    }
}

struct Runner<'a> {
    plane: &'a Plane,
    client: &'a Client,
    agent: Agent,
    runs: HashMap<String, Run>,
    /// What each `$NAME` stands for.
    names: HashMap<String, String>,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn event(fields: &Value) -> Event {
    serde_json::from_str::<proto::Event>(&fields.to_string()).unwrap().into()
}

fn refused(refusal: Refusal) -> Value {
    match refusal {
        Refusal::Denied { code, .. } => json!({ "outcome": "denied", "code": code, "ran": 0 }),
        Refusal::Paused { .. } => json!({ "outcome": "paused", "ran": 0 }),
        Refusal::Killed { .. } => json!({ "outcome": "killed", "ran": 0 }),
        other => panic!("{other:?}"),
    }
}

impl Runner<'_> {
    async fn perform(&mut self, step: &Value) -> Value {
        let name = text(&step["run"]);
        let run = || &self.runs[name];
        match text(&step["do"]) {
            "start" => {
                let builder = self
                    .runs
                    .get(text(&step["parent"]))
                    .map_or_else(|| self.agent.run(), Run::child);
                let far_parent = self.runs.get(text(&step["lineage_of"])).map(Run::lineage);
                let builder = far_parent.into_iter().fold(builder, RunBuilder::lineage);
                let builder =
                    step["end_user"].as_str().into_iter().fold(builder, RunBuilder::end_user);
                let run = builder.goal(text(&step["goal"])).start();
                self.names.insert(name.into(), run.id().into());
                self.runs.insert(name.into(), run);
            }
            "end" => self.runs.remove(name).unwrap().end(),
            "emit" => run().emit(event(&step["event"])),
            "observe" => {
                let guided = |guidance: Guidance| json!({ "outcome": "ok", "steers": guidance.take_steers().len() });
                return run().observe(event(&step["event"])).await.map_or_else(refused, guided);
            }
            "tool" => {
                let cited = self.names.get("belief").filter(|_| step["cites"] == true);
                return tokio::join!(tool(run(), step, cited), self.review(run(), step))
                    .0
                    .unwrap_or_else(refused);
            }
            "model" => return model(run(), step).await.unwrap_or_else(refused),
            "learn" => {
                let claim: proto::Claim = serde_json::from_value(step["claim"].clone()).unwrap();
                let input = Event::observation(text(&step["source"]), &step["evidence"]);
                let belief = run().learn(input.claims([claim])).await.unwrap().remove(0);
                self.names.insert("belief".into(), belief.id.clone());
                return json!({ "truth": belief.truth().to_string() });
            }
            "recall" => {
                let object = |belief: &proto::Belief| belief.claim.clone().unwrap().object;
                let recalled = run().recall(Recall::about(text(&step["subject"]))).await.unwrap();
                let seen = recalled.iter().map(|it| {
                    let against: Vec<_> = it.contradictions.iter().map(object).collect();
                    json!({ "object": it.belief.as_ref().map(object), "contradictions": against })
                });
                return json!({ "recalled": seen.collect::<Vec<_>>() });
            }
            "flush" => self.client.flush(LONG).await.unwrap(),
            "operator" => {
                let fill = |body: String, (name, value): (&String, &String)| {
                    body.replace(&format!("\"${name}\""), &json!(value).to_string())
                };
                let body =
                    serde_json::from_str(&self.names.iter().fold(step["body"].to_string(), fill))
                        .unwrap();
                let answer = self.plane.post(text(&step["call"]), body).await;
                if step["call"] == "restrict" {
                    self.names.insert("restriction".into(), text(&answer["id"]).into());
                }
            }
            "standing" => {
                eventually(async || stands_as(run(), text(&step["is"])).then_some(())).await
            }
            "acknowledged" => {
                let mut expected: Vec<_> = step["runs"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|run| self.names[text(run)].clone())
                    .collect();
                expected.sort();
                let given =
                    self.plane.acknowledgements(&self.names["restriction"], expected.len()).await;
                assert_eq!(given.into_iter().map(|it| it.run).collect::<Vec<_>>(), expected);
            }
            "timeline" => {
                self.expect_timeline(&self.names[name], step["events"].as_array().unwrap()).await
            }
            unknown => panic!("there is no step `{unknown}`"),
        }
        Value::Null
    }

    async fn review(&self, run: &Run, step: &Value) {
        let state = &step["decide"];
        if !state.is_null() {
            let pending = async || {
                self.plane.post("list_holds", json!({ "run": run.id() })).await["holds"]
                    .get(0)
                    .cloned()
            };
            let hold = eventually(pending).await;
            assert!(text(&hold["reason"]).contains(text(&step["because"])), "{hold}");
            self.plane.post("decide_hold", json!({ "id": hold["id"], "state": state })).await;
        }
    }

    async fn expect_timeline(&self, run: &str, expected: &[Value]) {
        let stored = eventually(async || {
            let timeline = self.plane.post("timeline", json!({ "run": run })).await;
            let events = timeline["entries"]
                .as_array()?
                .iter()
                .filter_map(|entry| entry.get("event").cloned());
            Some(events.collect::<Vec<_>>()).filter(|events| events.len() >= expected.len())
        })
        .await;
        assert_eq!(stored.len(), expected.len(), "{stored:?}");
        let mut call_id = "";
        for (stored, expected) in stored.iter().zip(expected) {
            assert!(has(stored, expected), "{stored} lacks {expected}");
            match text(&stored["kind"]) {
                "tool_call" | "model_call" => call_id = text(&stored["call_id"]),
                "tool_result" | "model_response" => {
                    assert!(!call_id.is_empty() && stored["call_id"] == call_id, "{stored}")
                }
                _ => {}
            }
        }
    }
}

fn stands_as(run: &Run, expected: &str) -> bool {
    let standing =
        run.stopped().map_or(json!("running"), |refusal| refused(refusal)["outcome"].clone());
    standing == expected && run.cancellation().is_cancelled() == (expected == "killed")
}

async fn tool(run: &Run, step: &Value, cited: Option<&String>) -> Result<Value, Refusal> {
    let readings = Cell::new(0);
    let call = async || {
        let call = Call::tool(text(&step["tool"]), &step["args"]).beliefs(cited);
        step["preconditions"].get(readings.replace(1)).into_iter().fold(call, Call::preconditions)
    };
    let permit = run.check_and_wait(call).await?;
    let padding = step["padding"].as_u64().unwrap_or(0) as usize;
    let (outcome, event) = match step["throws"].as_str() {
        Some(error) => ("threw", permit.failed(error)),
        None if padding > 0 => {
            ("ok", permit.succeeded(text(&step["returns"]).to_owned() + &" ".repeat(padding)))
        }
        None => ("ok", permit.succeeded(&step["returns"])),
    };
    run.emit(event);
    Ok(json!({ "outcome": outcome, "ran": 1 }))
}

async fn model(run: &Run, step: &Value) -> Result<Value, Refusal> {
    let permit = run.check(Call::model(text(&step["model"]))).await?;
    let seen =
        json!({ "outcome": "ok", "used": permit.model(), "steers": permit.take_steers().len() });
    let usage: Option<Usage> = serde_json::from_value(step["usage"].clone()).unwrap();
    let logprobs: Option<Vec<f32>> = serde_json::from_value(step["logprobs"].clone()).unwrap();
    let response = permit.succeeded(&step["returns"]).logprobs(logprobs.unwrap_or_default());
    let response = usage.into_iter().fold(response, Event::usage);
    run.emit(step["quality"].as_f64().into_iter().fold(response, Event::quality));
    Ok(seen)
}

fn has(stored: &Value, expected: &Value) -> bool {
    match expected {
        Value::Object(fields) => fields.iter().all(|(field, value)| has(&stored[field], value)),
        Value::Number(number) => stored.as_f64() == number.as_f64(),
        other => stored == other,
    }
}
