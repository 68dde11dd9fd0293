//! `flag`, `escalations`, `detectors` and `incidents`.

use crate::harness::{Plane, assert_says, eventually};

#[test]
fn a_false_alarm_frees_the_run_and_goes_on_the_record() {
    let plane = Plane::start();
    let id = plane.escalate("support", "s1");
    assert_says(&plane.ok("escalations"), &[&id, "open", "It is rude."]);
    assert_says(&plane.ok("status"), &["1 open"]);
    let shown = plane.ok(&format!("escalations --data data show {id}"));
    assert_says(&shown, &["tone failing at 0.60", "Replay", "refund", "--false-alarm"]);
    eventually("the pause", || (plane.denial("support", "s1") == "paused").then_some(()));

    plane.ok(&format!("escalations resolve {id} --false-alarm --note 'only blunt'"));
    assert_eq!(plane.denial("support", "s1"), "");
    assert_says(&plane.ok("escalations list"), &["No open escalations"]);
    assert_eq!(plane.json("escalations --all list")["escalations"][0]["note"], "only blunt");
    assert_eq!(plane.json("detectors")["records"][0]["false_alarms"], 1);
    assert_says(&plane.ok("detectors"), &["tone", "pause"]);
}

#[test]
fn a_real_fault_stays_paused_unless_resumed() {
    let plane = Plane::start();
    let [kept, freed] = ["kept", "freed"].map(|run| plane.escalate("support", run));
    assert_says(&plane.fails(&format!("escalations resolve {kept}")), &["--real"]);

    assert_says(&plane.ok(&format!("escalations resolve {kept} --real")), &["stays paused"]);
    assert_says(&plane.ok(&format!("escalations resolve {freed} --real --resume")), &["lifted"]);
    assert_eq!(["kept", "freed"].map(|run| plane.denial("support", run)), ["paused", ""]);
}

#[test]
fn empty_lists_say_so() {
    let plane = Plane::start();
    for list in ["incidents", "escalations", "restrictions", "runs"] {
        assert!(plane.ok(list).starts_with("No "), "{list}");
        assert_eq!(plane.json(list)[list], serde_json::json!([]));
    }
}
