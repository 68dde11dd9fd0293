//! The configuration file as its author meets it: mistakes, overrides and the version.

use std::sync::Arc;

use fleetward_core::config::{Capture, Mode, Settings};
use fleetward_core::{Config, Subject};
use miette::{GraphicalReportHandler, GraphicalTheme};

fn parse(yaml: &str) -> Config {
    Config::parse("f.yaml", yaml).unwrap_or_else(|error| panic!("{error}"))
}

fn settings(config: &Config, agent: &str, labels: &[(&str, &str)]) -> Arc<Settings> {
    let labels = labels.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    config.settings(Subject { agent, version: "1.10", labels: &labels, run: "r" })
}

#[test]
fn a_mistake_is_named_at_its_place_in_the_authors_words() {
    #[rustfmt::skip]
    let cases = [
        ("default:\n  mode: observe", "1:1: unknown key `default`; did you mean `defaults`?"),
        ("defaults:\n  gate:\n    treshold: 1", "3:5: unknown key `treshold`; did you mean `threshold`?"),
        ("limits:\n  keptBytes: 1", "2:3: unknown key `keptBytes`; did you mean `kept_bytes`?"),
        ("remediation:\n  url: x", "2:3: unknown key `url`; expected one of `deadline`, `attempts`, `backoff`"),
        ("defaults:\n  mode: obsreve", "2:9: unknown value `obsreve`; did you mean `observe`?"),
        ("defaults:\n  mode: off", "2:9: unknown value `off`; expected one of `enforce`, `observe`"),
        ("defaults:\n  outage: denny", "2:11: unknown value `denny`; did you mean `deny`?"),
        ("defaults:\n  gate:\n    allow: [steer, paus]", "3:20: unknown value `paus`; did you mean `pause`?"),
        ("overrides:\n- match: {agnet: a}\n  set: {}", "2:11: unknown key `agnet`; did you mean `agent`?"),
        ("overrides:\n- match: {}\n  set: {mod: observe}", "3:9: unknown key `mod`; did you mean `mode`?"),
        ("overrides:\n- set: {}", "2:3: the key `match` is missing"),
        ("defaults:\n  mode: observe\n  mode: enforce", "3:3: `mode` is given twice"),
        ("defaults:\n\tmode: observe", "2:2: indent with spaces, not tabs"),
        ("defaults:\n  gate:\n    threshold: 80", "3:16: 80 is not between 0 and 1"),
        ("defaults:\n  gate:\n    threshold: 0,8", "3:16: expected a number"),
        ("limits:\n  idle_run: 90", "2:13: `90` is not a length of time, such as 500ms, 90s, 2h or 7d"),
        ("limits:\n  idle_run: -2h", "2:13: `-2h` is not a length of time, such as 500ms, 90s, 2h or 7d"),
        ("limits:\n  idle_run:", "2:11: an empty value is not a length of time, such as 500ms, 90s, 2h or 7d"),
        ("limits:\n  idle_run: [2h]", "2:13: expected a single value"),
        ("limits:\n  kept_bytes: 16k", "2:15: expected a whole number, 0 or more"),
        ("remediation:\n  attempts: 0", "2:3: expected a whole number, 1 or more"),
        ("defaults:\n  gate:\n    allow: steer", "3:12: expected a list, such as `[a, b]` or lines that start with `- `"),
        ("defaults:\n  mode: [observe]", "2:9: expected a single value"),
        ("defaults: observe", "1:11: expected `key: value` pairs"),
        ("defaults:\n  mode:", "2:7: a value is missing; expected one of `enforce`, `observe`"),
        ("limits: {}\n---\nlimits: {}", "3:1: the file may hold only one YAML document"),
        ("\u{feff}# é\r\ndefaults:\r\n  mod: observe\r\n", "3:3: unknown key `mod`; did you mean `mode`?"),
    ];
    let wrong: Vec<_> = cases
        .iter()
        .map(|(yaml, expected)| (Config::parse("f.yaml", yaml).unwrap_err().to_string(), expected))
        .filter(|(actual, expected)| *actual != format!("f.yaml:{expected}"))
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_snippet_underlines_the_mistake() {
    let yaml = "\u{feff}# Zürich, 東京\r\ndefaults:\r\n  mode: obsreve\r\n";
    let error = Config::parse("f.yaml", yaml).unwrap_err();
    let mut report = String::new();
    let handler = GraphicalReportHandler::new_themed(GraphicalTheme::none());
    handler.render_report(&mut report, &error).unwrap();
    assert!(report.contains(" 3 |   mode: obsreve\n   :         ^^^^^^^\n"), "{report}");
}

#[test]
fn a_file_that_says_nothing_is_the_default() {
    for yaml in
        ["", "\n", "# later\n", "\u{feff}", "---\n", "{}", "defaults:\noverrides:\nlimits:\n"]
    {
        assert_eq!(parse(yaml).version, Config::default().version, "{yaml:?}");
    }
}

#[test]
fn the_version_follows_meaning_and_not_layout() {
    let version = parse("defaults:\n  mode: observe\n  gate:\n    threshold: 0.9\n").version;
    for same in [
        "# why\ndefaults:\n\n    gate: {threshold: 0.9} # strict\n    'mode': \"observe\"",
        "\u{feff}defaults:\r\n  mode: observe\r\n  gate:\r\n    threshold: 0.9\r\nlimits:\r\n",
    ] {
        assert_eq!(parse(same).version, version, "{same:?}");
    }
    assert_ne!(parse("defaults: {mode: observe, gate: {threshold: 0.7}}").version, version);

    let matching = |version| {
        parse(&format!("overrides: [{{match: {{labels: {{version: {version}}}}}, set: {{}}}}]"))
    };
    assert_ne!(matching("1.1").version, matching("1.10").version);
}

#[test]
fn overrides_apply_in_order_and_change_only_what_they_name() {
    let config = parse(
        "
defaults:
  remediator: ops
  gate: {threshold: 0.9, warn_below: 0.3, allow: [steer, pause]}
overrides:
  - match: {labels: {team: payments}}
    set: {capture: none, gate: {threshold: 0.7, allow: [pause]}}
  - match: {agent: billing}
    set: {mode: observe, remediator: null, gate: {threshold: 0.6}}
",
    );
    let summary = |agent, team| {
        let settings = settings(&config, agent, &[("team", team)]);
        assert_eq!(settings.gate.warn_below.0, 0.3);
        let gate = (settings.gate.threshold.0, settings.gate.allow.len());
        (settings.mode, settings.capture, settings.remediator.is_some(), gate)
    };
    assert_eq!(summary("search", "web"), (Mode::Enforce, Capture::Content, true, (0.9, 2)));
    assert_eq!(summary("search", "payments"), (Mode::Enforce, Capture::None, true, (0.7, 1)));
    assert_eq!(summary("billing", "web"), (Mode::Observe, Capture::Content, false, (0.6, 2)));
    assert_eq!(summary("billing", "payments"), (Mode::Observe, Capture::None, false, (0.6, 1)));
}

#[test]
fn a_name_that_looks_like_something_else_keeps_its_spelling() {
    for name in ["no", "On", "true", "4", "007", "1.10", "1e3", "0x1F", "1_000", "a, b", "東京"] {
        let config = parse(&format!(
            "
defaults:
  remediator: &name {name}
overrides:
  - match:
      agent: {name}
      labels: {{version: 1.10}}
    set:
      mode: observe
      gate:
        loop: {{advice: *name}}
        reroute_to: {name}
        custom:
          {name}: {{mode: observe}}
"
        ));
        let settings = settings(&config, name, &[]);
        assert_eq!(settings.mode, Mode::Observe, "{name}");
        assert_eq!(settings.remediator.as_deref(), Some(name));
        assert_eq!(settings.gate.reroute_to.as_deref(), Some(name));
        assert_eq!(settings.gate.r#loop.advice.as_deref(), Some(name));
        assert_eq!(settings.gate.custom[name].mode, Mode::Observe);
    }
}

#[test]
fn an_empty_section_changes_nothing() {
    let config = parse(
        "
defaults:
  detectors:
  gate:
    threshold: 0.9
    loop:
      advice: |
        Stop.
        Say \"why\".
overrides:
  - match: {agent: a}
    set:
      mode: observe
      gate:
  - match: {agent: a}
    set:
",
    );
    let settings = settings(&config, "a", &[]);
    assert_eq!((settings.mode, settings.gate.threshold.0), (Mode::Observe, 0.9));
    assert_eq!(settings.gate.r#loop.advice.as_deref(), Some("Stop.\nSay \"why\".\n"));
}

#[test]
fn a_condition_that_nests_too_deeply_is_an_error_and_no_crash() {
    let parse = |depth| {
        let when = format!("{}true{}", "(".repeat(depth), ")".repeat(depth));
        Config::parse(
            "f.yaml",
            &format!("policy: {{ rules: [{{ name: a, then: hold, when: '{when}' }}] }}"),
        )
    };
    assert!(parse(40).is_ok());
    assert!(parse(5000).unwrap_err().to_string().starts_with("f.yaml:1:"));
}
