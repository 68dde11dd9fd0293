//! Extending the knowledge.

use fleetward_risk::{Assessor, Hints, Knowledge};
use serde_json::json;

#[test]
fn the_example_in_the_manual_raises_and_lowers_scores() {
    let manual = include_str!("../../../../docs/risk.md");
    let example = manual.split("```yaml").nth(1).unwrap().split("```").next().unwrap();
    let assessor = Assessor::new(serde_saphyr::from_str(example).unwrap());
    let call = |tool, args| assessor.assess(tool, &args, &Hints::default()).risk;
    let shell = |command: &str| call("bash", json!({ "command": command }));

    assert_eq!(shell("sudo acmectl --region eu tenant retire 7"), 90);
    assert_eq!(shell("acmectl shell web-1 rm -rf /"), 100);
    assert_eq!(shell("git push -f origin agent/fix"), 30);
    assert_eq!(shell("git push -f origin main"), 80);
    assert_eq!(shell("rm -rf /mnt/scratch/job"), 20);
    assert_eq!(call("refund", json!({ "amount": 250 })), 60);
    assert_eq!(call("sandbox", json!({ "line": "rm -rf /" })), 100);
}

#[test]
fn mistakes_are_errors() {
    for (yaml, message) in [
        ("program: []", "unknown field"),
        ("programs: [{ names: a, rules: [{ wen: b }] }]", "unknown field"),
        ("programs: [{ names: a, rules: [{ score: [101, write, b] }] }]", "from 0 to 100"),
        ("programs: [{ names: a, rules: [{ takes: { delete: first } }] }]", "picks no argument"),
    ] {
        let error = serde_saphyr::from_str::<Knowledge>(yaml).unwrap_err().to_string();
        assert!(error.contains(message), "{yaml}: {error}");
    }
}
