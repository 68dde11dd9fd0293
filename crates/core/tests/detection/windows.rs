//! The life of a window: duplicates, resumes, expiry and storage.

use std::collections::BTreeMap;
use std::time::Duration;

use fleetward_core::detect::Windows;
use fleetward_proto::{Event, EventKind, Resumed};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::plane::*;

type Store = BTreeMap<Vec<u8>, Vec<u8>>;

fn save(windows: &mut Windows, store: &mut Store) {
    for (key, window) in windows.take_changes() {
        match window {
            Some(window) => store.insert(key, window),
            None => store.remove(&key),
        };
    }
}

fn stuck(count: usize) -> impl Iterator<Item = Event> {
    rounds(count, |_| [failed("fetch", json!(7), "locked")])
}

fn steps_raised(plane: &Plane) -> Vec<u32> {
    plane.findings.iter().map(|finding| finding.step).collect()
}

#[test]
fn events_sent_again_raise_nothing_even_after_the_run_has_ended() {
    let sent = || {
        let events = stuck(3).chain([event(EventKind::RunEnded)]);
        events.enumerate().map(|(n, event)| Event { id: word(n), ..event })
    };
    assert_left_alone(rounds(10, |_| sent().take(3)));
    assert_left_alone(rounds(10, |_| sent()));
}

#[test]
fn a_call_and_its_result_may_share_an_id() {
    let pair = |n| {
        let result = Event { args: None, ..failed("fetch", json!(7), "locked") };
        [call("fetch", json!(7)), result].map(|event| Event { id: word(n), ..event })
    };
    let twice = rounds(7, |n| [pair(n), pair(n)].concat());
    assert_eq!(Plane::after("", twice).story(), "steer@4 escalate@7");
}

#[test]
fn events_that_share_an_id_raise_findings_that_do_not() {
    let events = [response(9), edit(0)].map(|event| Event { id: "same".into(), ..event });
    let ids = events.map(|event| {
        let plane = Plane::after("detectors: { custom: { mine: { when: 'true' } } }", [event]);
        plane.findings[0].id.clone()
    });
    assert_ne!(ids[0], ids[1]);
}

#[test]
fn an_id_is_remembered_for_1024_events() {
    let named = |n: usize| Event { id: n.to_string(), ..response(1000) };
    let mut plane = Plane::new("detectors: { cost: { model_calls: 1024 } }");
    plane.pace = Duration::from_millis(1);
    plane.emit_all((0..1024).chain(0..1024).map(named));
    assert_eq!(plane.findings, []);
    plane.emit_all([named(1024)]);
    assert_eq!(plane.findings.len(), 1);
}

#[test]
fn a_resume_is_a_fresh_start_and_steps_carry_on() {
    let mut plane = Plane::after("", stuck(7).chain([response(9_000_000)]));
    plane.windows.resume(&Resumed { agent: "agent".into(), run: "run".into(), ..<_>::default() });
    plane.emit_all(stuck(4).chain([response(9_000_000)]));
    assert_eq!(steps_raised(&plane), [4, 7, 11]);
}

#[test]
fn a_quiet_run_starts_afresh_whether_or_not_it_was_expired() {
    for expire in [false, true] {
        let mut plane = Plane::after("", stuck(3));
        plane.now = plane.now + plane.config.limits.idle_run.0;
        if expire {
            plane.windows.expire(plane.now, &plane.config);
            assert_eq!(plane.windows.runs(), 0);
        }
        plane.emit_all(stuck(4));
        assert_eq!(plane.findings.iter().map(|it| &*it.event).collect::<Vec<_>>(), ["e7"]);
        assert_eq!(steps_raised(&plane), [4]);
    }
}

#[test]
fn only_changes_are_given_out_and_ended_runs_go_first() {
    let runs = ["live", "idle", "ended"].map(|run| by(&[("agent", run)], edit(0)));
    let mut plane = Plane::after("", runs);
    plane.emit_all([by(&[("agent", "ended")], event(EventKind::RunEnded))]);
    let mut store = Store::new();
    save(&mut plane.windows, &mut store);
    assert_eq!((store.len(), plane.windows.take_changes()), (6, vec![]));

    for left in [2, 1, 1] {
        plane.now = plane.now + Duration::from_mins(70);
        plane.emit_all([by(&[("agent", "live")], edit(1))]);
        plane.windows.expire(plane.now, &plane.config);
        save(&mut plane.windows, &mut store);
        assert_eq!((plane.windows.runs(), store.len()), (left, 2 * left));
    }
}

#[test]
fn a_window_is_small_and_stops_growing() {
    let stored_after = |steps| {
        let mut plane = Plane::after(
            "",
            rounds(steps, |n| {
                let answer = Event { quality: Some(0.9), ..response(9000) };
                [
                    event(EventKind::ModelCall),
                    answer,
                    call("edit", json!(n)),
                    ok("edit", json!(n), word(n)),
                ]
            }),
        );
        plane
            .windows
            .take_changes()
            .iter()
            .flat_map(|(_, window)| window)
            .map(Vec::len)
            .sum::<usize>()
    };
    let sizes = [50, 300, 1000].map(stored_after);
    println!("bytes stored after 50, 300 and 1,000 steps: {sizes:?}");
    assert!(sizes[0] <= 4096 && sizes[2] <= 8192 && sizes[2] < sizes[1] + 100, "{sizes:?}");
}

#[test]
fn a_window_from_another_version_is_refused() {
    let (key, window) = Plane::after("", [edit(0)]).windows.take_changes().remove(0);
    let window = window.unwrap();
    assert!(Windows::restore([(key.clone(), window.clone())]).is_ok());
    assert!(Windows::restore([(key.clone(), window[..window.len() / 2].to_vec())]).is_err());
    assert!(Windows::restore([(key, [&[0xff], &window[1..]].concat())]).is_err());
}

/// Mostly trouble, from a few runs of two trees, with some events late and some sent twice.
fn any_event(rng: &mut fastrand::Rng) -> Event {
    let paths: [&[_]; 3] = [&[("a", "1")], &[("a", "1"), ("b", "2")], &[("c", "3")]];
    let event = match rng.u8(..60) {
        0 => event(EventKind::RunEnded),
        1..15 => failed("fetch", json!(rng.u8(..2)), "locked"),
        15..25 => shell("ls", "a"),
        25..30 => edit(rng.usize(..9)),
        30..35 => call("fetch", json!(rng.u8(..2))),
        35..45 => model_down(),
        45..52 => message("Thanks!"),
        _ => Event { quality: Some(rng.f64() / 2.0), ..response(rng.u64(..4_000_000)) },
    };
    let buffered_ms = if rng.u8(..20) == 0 { rng.u32(..9_000_000) } else { 0 };
    let id = rng.u16(..2000).to_string();
    by(paths[rng.usize(..paths.len())], Event { id, buffered_ms, ..event })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn storing_restoring_and_expiring_at_any_point_change_no_finding(seed: u64) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut plane = Plane::new("detectors: { custom: { mine: { when: 'recent_failures > 6' } } }");
        let (mut disturbed, mut store) = (Windows::default(), Store::new());
        let mut findings = Vec::new();
        for _ in 0..300 {
            if rng.u8(..100) == 0 {
                plane.now = plane.now + Duration::from_mins(rng.u64(..200));
            }
            match rng.u8(..40) {
                0..4 => disturbed.expire(plane.now, &plane.config),
                4..8 => save(&mut disturbed, &mut store),
                8..12 => {
                    save(&mut disturbed, &mut store);
                    disturbed = Windows::restore(store.clone()).unwrap();
                }
                12 => {
                    let resumed = Resumed { agent: "a".into(), run: "1".into(), ..<_>::default() };
                    plane.windows.resume(&resumed);
                    disturbed.resume(&resumed);
                }
                _ => {}
            }
            let admitted = plane.admit(any_event(&mut rng));
            plane.observe(&admitted);
            findings.extend(disturbed.observe(&admitted, &plane.config));
        }
        prop_assert!(!findings.is_empty());
        prop_assert_eq!(findings, plane.findings);
    }
}
