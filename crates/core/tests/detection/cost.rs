//! Spending, spikes and fan-out.

use std::time::Duration;

use fleetward_core::admit;
use fleetward_core::detect::Baseline;
use fleetward_proto::{Event, EventKind, Measure, Usage};

use crate::plane::*;

const ROOT: (&str, &str) = ("lead", "root");

fn work(tokens: impl Fn(usize) -> u64, count: usize) -> impl Iterator<Item = Event> {
    rounds(count, move |n| [response(tokens(n)), edit(n)])
}

#[test]
fn a_context_that_grows_to_its_limit_is_normal() {
    assert_left_alone(work(|n| (2000 + 1500 * n as u64).min(200_000), 400));
    assert_left_alone(work(|n| 20_000 + 6000 * (n as u64 % 30), 200));
}

#[test]
fn a_busy_tree_that_reads_from_its_cache_is_normal() {
    let mut plane = Plane::new("");
    plane.pace = Duration::from_millis(200);
    let usage = Usage { input_tokens: 200_000, cache_read_tokens: 195_000, ..Usage::default() };
    let turn = Event { usage: Some(usage), cost_micros: Some(80_000), ..response(0) };
    plane.emit_all(rounds(900, |n| [by(&[ROOT, ("aide", &word(n % 20))], turn.clone())]));
    assert_eq!(plane.findings, []);
}

#[test]
fn a_runaway_is_paused_with_no_configuration() {
    let reason = |pace, event: Event| {
        let mut plane = Plane::new("");
        plane.pace = Duration::from_millis(pace);
        plane.emit_all(rounds(1100, |_| [event.clone()]));
        let [pause] = &plane.rulings[..] else { panic!("{}", plane.story()) };
        assert_eq!((pause.measure(), &*pause.dimension), (Measure::Pause, "cost"));
        pause.reason.clone()
    };
    assert_eq!(
        reason(1000, response(1_000_000)),
        "The run has used 11000000 tokens within 1m; its limit is 10000000."
    );
    assert!(reason(1000, Event { cost_micros: Some(6_000_000), ..response(0) }).contains("$54.00"));
    assert!(reason(10, response(10)).contains("1001 model calls"));
}

#[test]
fn spending_leaves_the_window() {
    let limit = "detectors: { cost: { tokens: 2500, window: 1m } }";
    assert_eq!(Plane::after(limit, work(|_| 200, 100)).story(), "");
    assert_eq!(Plane::after(limit, work(|_| 300, 100)).story(), "pause@9");
}

#[test]
fn descendants_spend_from_the_window_of_their_root() {
    let spenders = rounds(9, |n| [by(&[ROOT, ("aide", &word(n))], response(1000))]);
    let plane = Plane::after("detectors: { cost: { tokens: 5000 } }", spenders);
    let [pause] = &plane.rulings[..] else { panic!("{}", plane.story()) };
    assert_eq!((&*pause.agent, &*pause.run, &*pause.event), ("lead", "root", "e6"));
}

#[test]
fn ml_fan_out() {
    let mut plane = Plane::new("detectors: { cost: { descendants: 20 } }");
    let start = |n: usize| {
        let (child, grandchild) = (word(n % 2), word(n));
        let path = [ROOT, ("aide", &child), ("aide", &grandchild)];
        [EventKind::RunStarted, EventKind::Custom]
            .map(|kind| by(&path[..if n < 2 { 2 } else { 3 }], event(kind)))
    };
    plane.emit_all(rounds(20, start));
    assert_eq!(plane.story(), "");
    plane.emit_all(start(20));
    assert_eq!(plane.ordered(Measure::Pause).next().unwrap().run, "root");

    let mut plane = Plane::new("");
    plane.pace = Duration::from_millis(600);
    plane.emit_all(rounds(240, start));
    assert!(plane.stopped_at().is_some());
}

#[test]
fn only_children_that_end_cleanly_make_room_for_more() {
    let batch = |live: usize, ok: Option<bool>| {
        let mut plane = Plane::new("detectors: { cost: { descendants: 20 } }");
        plane.pace = Duration::from_millis(900);
        let child = |n, event| by(&[ROOT, ("aide", &word(n))], event);
        let start = |n| child(n, event(EventKind::RunStarted));
        let end = |n| child(n, Event { ok, ..event(EventKind::RunEnded) });
        plane.emit_all((0..live).map(start));
        plane.emit_all(rounds(900, |n| [start(live + n), end(n), end(n)]));
        plane.stopped_at().is_some()
    };
    assert!(!batch(0, None) && !batch(19, Some(true)));
    assert!(batch(20, Some(true)) && batch(0, Some(false)));
}

#[test]
fn a_backlog_is_no_burst() {
    let mut plane = Plane::new("");
    plane.pace = Duration::ZERO;
    plane.emit_all([by(&[ROOT], response(1000))]);
    let late = |n| Event { buffered_ms: (200 - n as u32) * 10_000, ..response(200_000) };
    plane.emit_all(rounds(200, |n| [late(n), by(&[ROOT, ("aide", "child")], late(n))]));
    assert_eq!(plane.findings, []);
}

#[test]
fn old_dates_and_wild_counts_hide_nothing() {
    let mut plane = Plane::new("");
    plane.pace = Duration::from_millis(1);
    for _ in 0..100 {
        plane.emit_all([Event {
            at: Some(<_>::default()),
            buffered_ms: u32::MAX,
            ..response(1_000_000)
        }]);
        plane.windows.expire(plane.now, &plane.config);
    }
    assert_eq!(plane.story(), "pause@10");
    assert!(admit::admit(response(-1_000_000_000_i64 as u64), &plane.config, plane.now).is_err());
}

#[test]
fn a_spike_only_warns() {
    let plane = Plane::after("", work(|n| if n < 20 { 1500 } else { 150_000 }, 60));
    assert_eq!(plane.story(), "warn@21");
    assert_eq!(
        plane.findings[0].reason,
        "A model call used 150000 tokens, 100 times the run's usual 1500."
    );
}

fn spikes(values: impl IntoIterator<Item = f64>) -> usize {
    let mut baseline = Baseline::default();
    values.into_iter().filter(|value| baseline.observe(*value, 5.0).is_some()).count()
}

#[test]
fn steady_noise_raises_under_one_spike_in_ten_thousand() {
    let shapes: [fn(&mut fastrand::Rng) -> f64; 4] = [
        |rng| 1000.0 + 100.0 * normal(rng),
        |rng| 1000.0 * (0.5 * normal(rng)).exp(),
        |rng| 1000.0 * normal(rng).exp(),
        |rng| -1000.0 * (1.0 - rng.f64()).ln(),
    ];
    let mut rng = fastrand::Rng::with_seed(7);
    for shape in shapes {
        // Short runs are the harder case, since each has to warm up.
        let alarms: usize = (0..2000).map(|_| spikes((0..100).map(|_| shape(&mut rng)))).sum();
        println!("{alarms} alarms in 200,000 calls");
        assert!(alarms < 20, "{alarms}");
    }
}

#[test]
fn small_changes_and_early_values_are_no_spikes() {
    assert_eq!(spikes([100.0, 200.0, 90_000.0]), 0);
    assert_eq!(spikes([1000.0; 100].into_iter().chain([1001.0, 2000.0])), 0);
}

#[test]
fn a_baseline_learns_neither_spikes_nor_nonsense() {
    let steady = || [1000.0; 50].into_iter();
    assert_eq!(spikes(steady().chain([100_000.0; 40])), 40);
    assert_eq!(spikes(steady().chain([f64::NAN, f64::INFINITY, -1e9, 1e9])), 1);
}
