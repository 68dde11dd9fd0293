//! Settings, and detectors that users write.

use fleetward_core::Config;
use fleetward_core::detect::{Detector, Seen, Suspicion, Windows};
use fleetward_proto::Event;
use serde_json::json;

use crate::plane::*;

fn when(condition: &str) -> String {
    format!("detectors: {{ custom: {{ mine: {{ when: '{condition}' }} }} }}")
}

fn error(yaml: &str) -> String {
    Config::parse("fleetward.yaml", yaml).unwrap_err().to_string()
}

#[test]
fn a_condition_raises_findings_under_its_own_name() {
    let plane = Plane::after(&when(r#"steps > 4 && tool == "edit""#), (0..9).map(edit));
    assert_eq!(plane.story(), "pause@5");
    assert_eq!(plane.findings[0].dimension, "mine");
    assert_eq!(plane.findings[0].reason, r#"The condition `steps > 4 && tool == "edit"` holds."#);
}

#[test]
fn every_figure_can_be_asked_about() {
    let events = || {
        rounds(12, |n| {
            let answer = Event { cost_micros: Some(250_000), quality: Some(0.75), ..response(100) };
            [answer, if n % 4 == 3 { failed("put", json!(1), "no") } else { edit(n) }]
        })
    };
    let expected = [
        ("tokens >= 300", 3),
        ("dollars > 1", 5),
        ("window_tokens > 500 && window_dollars > 1.0 && window_calls > 11", 6),
        ("seconds >= 30", 6),
        ("recent_failures == 2 && failed", 8),
        ("recent_repeats > 0", 8),
        ("quality < 0.8", 8),
        (r#"model == "small" && depth == 0"#, 1),
        (r#"["put"].exists(name, name == tool)"#, 4),
    ];
    for (condition, step) in expected {
        assert_eq!(
            Plane::after(&when(condition), events()).stopped_at(),
            Some(step),
            "{condition}"
        );
    }
}

#[test]
fn a_bad_condition_is_refused_with_the_file() {
    let with = |condition| {
        error(&format!(
            "defaults:\n  detectors:\n    custom:\n      mine:\n        when: {condition}\n"
        ))
    };
    assert!(with("steps >").contains("not valid CEL"), "{}", with("steps >"));
    assert!(with("false && stpes > 3").contains("stpes"), "{}", with("false && stpes > 3"));
    assert!(with("steps >").contains("fleetward.yaml:5:15:"), "{}", with("steps >"));
    assert!(with("stpes > 3").contains("did you mean `steps`"), "{}", with("stpes > 3"));
    assert!(with("steps + 1").contains("true or false"));
    assert!(with("tool > 3").contains("cannot be worked out"));
}

#[test]
fn bad_settings_are_refused() {
    assert!(error("defaults: { detectors: { loop: { raise_at: -1 } } }").contains("above zero"));
    assert!(error("defaults: { detectors: { cost: { tokns: 5 } } }").contains("tokns"));
}

#[test]
fn an_override_switches_detectors_off_for_one_agent() {
    let mut plane = Plane::new("");
    let off = "{ enabled: false }";
    let yaml = format!(
        "defaults: {{ {} }}
overrides:
  - match: {{ agent: wild }}
    set:
      detectors: {{ loop: {off}, cost: {off}, errors: {off}, drift: {off}, custom: {{ mine: {{ when: false }} }} }}",
        when("steps > 2")
    );
    plane.config = Config::parse("test", &yaml).unwrap();
    let trouble = || {
        rounds(40, |_| {
            [Event { quality: Some(0.0), ..response(5_000_000) }, failed("put", json!(1), "no")]
        })
    };
    plane.emit_all(trouble().map(|event| by(&[("wild", "run")], event)));
    assert_eq!(plane.findings, []);

    plane.emit_all(trouble());
    let raised = |dimension: &&str| plane.findings.iter().any(|it| it.dimension == *dimension);
    assert!(["loop", "cost", "errors", "drift", "mine"].iter().all(raised));
}

#[test]
fn the_manual_states_the_defaults_and_its_examples_parse() {
    let manual = include_str!("../../../../docs/detectors.md");
    let blocks = manual.split("```yaml").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let detectors = |yaml| {
        let settings = Config::parse("manual", yaml).unwrap().settings((&edit(0)).into());
        format!("{:?}", settings.detectors)
    };
    let [defaults, example] = &blocks.map(detectors).collect::<Vec<_>>()[..] else { panic!() };
    assert_eq!(*defaults, detectors(""));
    assert!(example.contains("marathon"));
}

struct ThirdEdit;

impl Detector for ThirdEdit {
    const NAME: &str = "third_edit";
    type State = u32;

    fn observe(&self, edits: &mut u32, seen: &Seen<'_>, raise: &mut dyn FnMut(Suspicion)) {
        *edits += u32::from(seen.step.is_some_and(|step| step.name == "edit"));
        if *edits == 3 {
            raise(Suspicion::new("edits", 0.9, "It made a third edit."));
        }
    }
}

#[test]
fn a_detector_written_in_rust_keeps_its_state_across_a_restart() {
    let mut plane = Plane::new("");
    plane.windows = Windows::default().with(ThirdEdit);
    plane.emit_all((0..2).map(edit));
    let stored = plane.windows.take_changes().into_iter().map(|(key, value)| (key, value.unwrap()));
    plane.windows = Windows::restore(stored).unwrap().with(ThirdEdit);
    plane.emit_all([edit(2)]);
    assert_eq!((plane.story(), &*plane.findings[0].source), ("pause@3".to_owned(), "third_edit"));
}
