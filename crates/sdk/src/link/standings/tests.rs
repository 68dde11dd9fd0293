use fleetward_proto::{Code, Identity, Lineage, Measure, Rejection};

use super::*;

const AGENT: Key = 1;
const PARENT: Key = 2;
const CHILD: Key = 3;

fn follow(all: &mut Standings, key: Key, elders: &[Key]) -> watch::Receiver<Standing> {
    let run = if key == AGENT { String::new() } else { key.to_string() };
    let identity = Identity { agent: "a".into(), run, ..Identity::default() };
    let source = Source::new(key, identity, Lineage::default(), String::new());
    all.follow(Arc::new(source), elders.to_vec())
}

fn order(measure: Measure) -> Restriction {
    Restriction { id: measure.to_string(), measure: measure.into(), ..Restriction::default() }
}

/// What the plane would say about `key`, once it has had every request.
fn word(all: &mut Standings, key: Key, measures: &[Measure]) -> proto::Standing {
    all.next_request();
    proto::Standing {
        handle: all.subscriptions[&key].handle.unwrap(),
        restrictions: measures.iter().copied().map(order).collect(),
        ..proto::Standing::default()
    }
}

fn tell(all: &mut Standings, key: Key, measures: &[Measure]) {
    all.hear_heartbeat();
    let word = word(all, key, measures);
    all.hear(vec![word]);
}

fn cancelled(standing: &watch::Receiver<Standing>) -> bool {
    standing.borrow().cancellation.is_cancelled()
}

fn owed(all: &Standings) -> Vec<String> {
    all.owed.iter().map(|it| format!("{} {}", it.restriction, it.run)).collect()
}

#[test]
fn a_kill_cancels_a_pause_does_not_and_each_is_acknowledged_once() {
    let mut all = Standings::default();
    let run = follow(&mut all, PARENT, &[]);

    tell(&mut all, PARENT, &[Measure::Pause, Measure::Steer]);
    assert!(matches!(run.borrow().stop(), Some(Refusal::Paused { .. })));
    assert!(!cancelled(&run));

    tell(&mut all, PARENT, &[Measure::Kill, Measure::Pause]);
    all.disconnect();
    assert!(cancelled(&run));
    tell(&mut all, PARENT, &[Measure::Kill, Measure::Pause]);
    assert_eq!(owed(&all), ["pause 2", "kill 2"]);

    tell(&mut all, PARENT, &[]);
    assert!(!cancelled(&run));
}

#[test]
fn stops_reach_descendants_and_new_runs_without_the_plane() {
    let mut all = Standings::default();
    follow(&mut all, AGENT, &[]);
    follow(&mut all, PARENT, &[AGENT]);
    let child = follow(&mut all, CHILD, &[AGENT, PARENT]);
    let grandchild = follow(&mut all, 4, &[AGENT, CHILD]);

    tell(&mut all, PARENT, &[Measure::Kill]);
    assert!(cancelled(&child) && cancelled(&grandchild));
    assert!(cancelled(&follow(&mut all, 5, &[AGENT, PARENT])));
    assert!(!cancelled(&follow(&mut all, 6, &[AGENT])));

    tell(&mut all, AGENT, &[Measure::Kill]);
    assert!(cancelled(&follow(&mut all, 7, &[AGENT])));
}

#[test]
fn an_answer_that_was_already_on_its_way_does_not_undo_a_newer_stop() {
    let mut all = Standings::default();
    let run = follow(&mut all, PARENT, &[]);
    let stale = word(&mut all, PARENT, &[]);

    all.learn(PARENT, &[order(Measure::Kill)]);
    all.hear(vec![stale]);
    assert!(cancelled(&run));

    tell(&mut all, PARENT, &[]);
    assert_eq!(run.borrow().stop(), None);
}

#[test]
fn a_gateway_with_no_heartbeat_can_stop_a_run_but_not_release_it() {
    let mut all = Standings::default();
    let run = follow(&mut all, PARENT, &[]);
    tell(&mut all, PARENT, &[Measure::Pause]);
    all.disconnect();

    for stale in [&[][..], &[Measure::Kill], &[]] {
        let word = word(&mut all, PARENT, stale);
        all.hear(vec![word]);
        assert!(run.borrow().stop().is_some());
    }
    assert!(cancelled(&run));
    tell(&mut all, PARENT, &[]);
    assert_eq!(run.borrow().stop(), None);
}

#[test]
fn after_a_silence_a_run_waits_for_its_own_standing() {
    let mut all = Standings::default();
    let run = follow(&mut all, PARENT, &[]);
    all.fall_silent();
    assert!(cancelled(&run) && cancelled(&follow(&mut all, CHILD, &[])));

    all.hear_heartbeat();
    assert_eq!(run.borrow().stop(), Some(Refusal::OutOfTouch));
    tell(&mut all, PARENT, &[]);
    assert_eq!(run.borrow().stop(), None);
}

#[test]
fn a_run_that_could_not_be_watched_keeps_its_kill_and_is_added_again() {
    let mut all = Standings::default();
    let run = follow(&mut all, PARENT, &[]);
    all.learn(PARENT, &[order(Measure::Kill)]);
    let rejected = Some(Rejection { code: Code::Unavailable.to_string(), ..Rejection::default() });
    let answer = proto::Standing { rejected, ..word(&mut all, PARENT, &[]) };

    all.hear(vec![answer]);
    assert!(cancelled(&run));
    assert!(all.next_request().add.is_empty());
    all.hear_heartbeat();
    assert_eq!(all.next_request().add.len(), 1);
}

#[test]
fn runs_that_are_gone_leave_nothing_behind() {
    let mut all = Standings::default();
    follow(&mut all, PARENT, &[]);
    follow(&mut all, CHILD, &[PARENT]);
    all.next_request();
    all.unfollow(PARENT);
    all.unfollow(CHILD);

    assert_eq!(all.next_request().remove.len(), 2);
    assert!(all.subscriptions.is_empty() && all.children.is_empty() && all.by_handle.is_empty());
    assert!(!all.has_request());
}
