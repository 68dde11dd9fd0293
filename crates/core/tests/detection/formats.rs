//! Reading recorded runs, and what a replay reports.

use std::time::Duration;

use fleetward_core::Config;
use fleetward_core::replay::{self, NOMINAL_PACE, Recording, Report, Spend, Summary};
use fleetward_proto::{Event, EventKind};
use serde_json::{Value, json};

use crate::plane::*;

fn only(text: impl ToString) -> Recording {
    let mut read: Vec<_> = replay::read(text.to_string().as_bytes()).map(Result::unwrap).collect();
    assert_eq!(read.len(), 1);
    read.remove(0)
}

fn report(text: impl ToString) -> Report {
    replay::run(&only(text), &Config::default())
}

fn outline(report: &Report) -> (u32, Option<u32>, Option<u32>) {
    (report.steps, report.steered_at, report.stopped_at)
}

/// What ten identical failures come to, in every format.
const STUCK: (u32, Option<u32>, Option<u32>) = (10, Some(4), Some(7));

fn stuck_run(id: &str, outcome: &str) -> Value {
    let step =
        json!({"tool": "pay", "args": {"to": "x"}, "result": "Error: no", "input_tokens": 50});
    json!({"id": id, "source": "shop", "goal": "Pay.", "outcome": outcome, "steps": vec![step; 10]})
}

#[test]
fn a_report_says_where_a_run_stops_and_what_that_saves() {
    let report = report(stuck_run("r", "failed"));
    assert_eq!(outline(&report), STUCK);
    // The goal and the call are 5 characters, and each earlier step adds 10.
    assert_eq!(
        report.saved,
        Spend { steps: 3, context_chars: 75 + 85 + 95, tokens: 150, cost_micros: 0 }
    );
    let written = serde_json::to_value(&report).unwrap();
    assert_eq!(
        (&written["run"], &written["steps"], &written["stopped_at"]),
        (&json!("r"), &json!(10), &json!(7))
    );
}

#[test]
fn a_summary_counts_false_stops_and_savings_by_outcome() {
    let mut summary = Summary::default();
    assert_eq!(summary.all.false_stop_share(), None);
    let mut ends_at_its_stop = stuck_run("c", "solved");
    ends_at_its_stop["steps"].as_array_mut().unwrap().truncate(7);
    for run in [stuck_run("a", "limit"), stuck_run("b", "solved"), ends_at_its_stop] {
        summary.add(&report(run));
    }
    assert_eq!(summary.all.false_stop_share(), Some(0.5));
    assert_eq!(summary.all.steps_saved_share(), Some(0.3));
    assert_eq!(summary.by_source["shop"], summary.all);
}

#[test]
fn sending_a_recording_gives_the_stops_of_its_replay() {
    let recording = only(stuck_run("r", "failed"));
    let ages: Vec<_> = recording.events().map(|event| u128::from(event.buffered_ms)).collect();
    assert_eq!((ages[0], ages[ages.len() - 1]), (10 * NOMINAL_PACE.as_millis(), 0));

    let mut plane = Plane::new("");
    plane.pace = Duration::from_micros(50);
    plane.emit_all(recording.events());
    assert_eq!(Report::new(&recording, &plane.rulings), replay::run(&recording, &plane.config));
}

#[test]
fn one_bad_line_does_not_end_the_rest() {
    let run = stuck_run("r", "failed").to_string();
    let mut file = format!(
        "\u{feff}{run}\r\n\r\n{{\"steps\": [\n{run}\n{{\"a\": 1}}\n{{\"steps\": [{{}}]}}\n"
    )
    .into_bytes();
    file.extend(b"\xff\xfe\n");
    file.extend(run.as_bytes());
    let read: Vec<_> = replay::read(&file[..])
        .map(|it| it.map_or_else(|error| error.to_string(), |run| run.id))
        .collect();
    let expected = [
        "r",
        "line 3: not JSON",
        "r",
        "line 5: not a recorded run",
        "line 6: missing field `tool`",
        "line 7: it is not UTF-8",
        "r",
    ];
    assert_eq!(read.len(), expected.len(), "{read:?}");
    assert!(read.iter().zip(expected).all(|(read, start)| read.starts_with(start)), "{read:?}");
}

#[test]
fn a_count_may_be_a_whole_float_and_a_bad_one_is_named() {
    let run = |count: Value| json!({"steps": [{"tool": "ls", "output_tokens": count}]});
    assert_eq!(report(run(json!(1200.0))).spent.tokens, 1200);
    assert_eq!(report(run(Value::Null)).spent.tokens, 0);
    for bad in [json!(1.5), json!(-1), json!("many")] {
        let error = replay::read(run(bad.clone()).to_string().as_bytes()).next().unwrap();
        assert_eq!(error.unwrap_err().cause, format!("`output_tokens` is not a count: {bad}"));
    }
}

#[test]
fn documents_may_be_indented_or_listed() {
    let run = stuck_run("r [ \" {", "failed");
    for file in [format!("{run:#}\n{run:#}"), format!("{:#}", json!([run, run]))] {
        assert_eq!(
            replay::read(file.as_bytes()).map(|it| it.unwrap().steps()).collect::<Vec<_>>(),
            [10, 10]
        );
    }
    let error = replay::read(&b"{\n  \"steps\": [\n    7\n  ]\n}"[..]).next().unwrap().unwrap_err();
    assert_eq!(error.line, 3);
}

#[test]
fn events_that_a_gateway_would_refuse_are_reported() {
    let report = report(json!({"id": "r", "steps": [{"tool": "x".repeat(300)}]}));
    assert_eq!(report.refused, ["`tool` is longer than 256 bytes"]);
}

#[test]
fn openai_transcripts() {
    let call = |n: usize| json!({"id": word(n), "function": {"name": "pay", "arguments": "{\"to\": \"x\"}"}});
    let result = |n: usize| json!({"role": "tool", "tool_call_id": word(n), "content": [{"type": "text", "text": "Error: no"}]});
    let asks =
        |calls: Vec<Value>| json!({"role": "assistant", "content": null, "tool_calls": calls});
    let goal = json!({"role": "user", "content": "Pay."});

    let one_by_one: Value = [goal.clone()]
        .into_iter()
        .chain((0..10).flat_map(|n| [asks(vec![call(n)]), result(n)]))
        .collect();
    assert_eq!(outline(&report(&one_by_one)), STUCK);
    assert_eq!(outline(&report(json!({"messages": one_by_one}))), STUCK);

    let sorry = json!({"role": "assistant", "content": "Sorry."});
    let at_once: Value = [goal, asks((0..10).map(call).collect())]
        .into_iter()
        .chain((0..10).map(result))
        .chain([sorry])
        .collect();
    assert_eq!(outline(&report(at_once)), (11, None, None));
}

#[test]
fn atif_trajectories() {
    let turn = json!({
        "source": "agent",
        "message": "Trying again.",
        "tool_calls": [{"tool_call_id": "c", "function_name": "pay", "arguments": {}}],
        "observation": {"results": [{"content": "Error: no"}]},
        "metrics": {"prompt_tokens": 90, "completion_tokens": 10, "cost_usd": 0.01},
    });
    let steps = [vec![json!({"source": "user", "message": "Pay."})], vec![turn; 10]].concat();
    let report = report(
        json!({"schema_version": "ATIF-v1.6", "session_id": "s", "agent": {"name": "shop"}, "steps": steps}),
    );
    assert_eq!((&*report.run, &*report.source, outline(&report)), ("s", "shop", STUCK));
    assert_eq!((report.saved.tokens, report.saved.cost_micros), (300, 30_000));
}

#[test]
fn otlp_spans_of_one_trace_may_be_spread_over_lines_in_any_order() {
    let text = |key: &str, value: &str| json!({"key": key, "value": {"stringValue": value}});
    let line = |n: u64| {
        let span = |nanos: u64, code, attributes| json!({"traceId": "ab12", "endTimeUnixNano": nanos.to_string(), "status": {"code": code, "message": "no"}, "attributes": attributes});
        let tokens = json!({"key": "gen_ai.usage.input_tokens", "value": {"intValue": "50"}});
        let spans = [
            span(
                n * 2_000_000_000 + 5000,
                2,
                [text("gen_ai.operation.name", "execute_tool"), text("gen_ai.tool.name", "pay")],
            ),
            span(n * 2_000_000_000, 0, [text("gen_ai.operation.name", "chat"), tokens]),
        ];
        let resource = json!({"attributes": [text("service.name", "shop")]});
        format!(
            "{}\n",
            json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]})
        )
    };
    let report = report((1..=10).rev().map(line).collect::<String>());
    assert_eq!((&*report.run, &*report.source, outline(&report)), ("ab12", "shop", STUCK));
    assert_eq!(report.spent.tokens, 500);
}

#[test]
fn sdk_spans_keep_their_128_bit_ids() {
    let attributes = json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "pay", "gen_ai.output": "Error: no"});
    let span = format!(
        r#"{{"context": {{"trace_id": {}}}, "end_time": 5000, "attributes": {attributes}}}"#,
        u128::MAX
    );
    for file in [format!(r#"{{"spans": [{}]}}"#, [&*span; 10].join(",")), [&*span; 10].join("\n")] {
        let report = report(file);
        assert_eq!((outline(&report), report.run), (STUCK, "f".repeat(32)));
    }
}

#[test]
fn an_export_is_replayed_tree_by_tree_from_its_fingerprints() {
    let mut plane = Plane::new("capture: none");
    let child =
        rounds(9, |_| [by(&[("lead", "one"), ("aide", "child")], failed("pay", json!(1), "no"))]);
    let other = [
        Event { run: "two".into(), ..edit(0) },
        Event { run: "two".into(), ..event(EventKind::RunEnded) },
    ];
    let events = [by(&[("lead", "one")], edit(0))].into_iter().chain(child).chain(other);
    let file: String =
        events.map(|event| serde_json::to_string(&plane.admit(event)).unwrap() + "\n").collect();

    let reports =
        replay::read(file.as_bytes()).map(|run| replay::run(&run.unwrap(), &plane.config));
    let found: Vec<_> = reports.map(|report| (outline(&report), report.run)).collect();
    assert_eq!(found, [((10, Some(5), Some(8)), "one".into()), ((1, None, None), "two".into())]);
}
