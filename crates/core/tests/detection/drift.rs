//! Quality over a run.

use fleetward_core::detect::{Direction, Trend};
use fleetward_proto::{Event, Measure};

use crate::plane::*;

const REROUTE: &str = "gate: { reroute_to: stronger }";

fn scored(scores: impl IntoIterator<Item = f64>) -> impl Iterator<Item = Event> {
    scores.into_iter().map(|score| Event { quality: Some(score), ..response(100) })
}

fn direction(scores: impl IntoIterator<Item = f64>) -> Direction {
    let mut trend = Trend::default();
    scores.into_iter().for_each(|score| trend.add(score));
    trend.direction(0.15)
}

fn levels(first: f64, then: f64, count: usize) -> impl Iterator<Item = f64> {
    [first; 10].into_iter().chain(vec![then; count])
}

#[test]
fn a_trend_has_a_direction_once_it_has_eight_scores() {
    assert_eq!(direction([0.9; 7]), Direction::Unknown);
    assert_eq!(direction([0.9; 8]), Direction::Stable);
    assert_eq!(direction(levels(0.9, 0.6, 5)), Direction::Degrading);
    assert_eq!(direction(levels(0.4, 0.8, 5)), Direction::Improving);
}

#[test]
fn unknown_quality_is_never_good() {
    assert_eq!(direction([f64::NAN; 20]), Direction::Unknown);
    let diluted = scored([0.1; 20]).flat_map(|low| [low, response(100)]);
    assert!(Plane::after("", diluted).stopped_at().is_some());
}

#[test]
fn quality_that_was_always_low_gets_a_stronger_model() {
    assert_eq!(Plane::after(REROUTE, scored([0.1; 20])).story(), "reroute@7 escalate@13");
    assert_eq!(Plane::after("", scored([0.1; 20])).story(), "escalate@7");
}

#[test]
fn a_reroute_that_helps_is_the_end_of_it() {
    let plane = Plane::after(REROUTE, scored(levels(0.9, 0.2, 4).chain([0.9; 30])));
    assert_eq!(plane.rulings.last().unwrap().measure(), Measure::Reroute, "{}", plane.story());
}

#[test]
fn a_slide_is_seen_however_slow() {
    for length in [20, 200, 2000] {
        let slide = (0..length).map(|n| 1.0 - f64::from(n) / f64::from(length));
        let plane = Plane::after(REROUTE, scored(slide));
        let reroute = plane.ordered(Measure::Reroute).next().unwrap();
        assert!(plane.story().starts_with("warn@"), "{}", plane.story());
        assert!(reroute.step <= length * 3 / 4, "{}", plane.story());
    }
}

#[test]
fn a_fall_that_stays_above_the_floor_only_warns() {
    assert_eq!(Plane::after("", scored(levels(0.95, 0.7, 40))).story(), "warn@13");
}

#[test]
fn noisy_but_steady_scores_stop_nothing() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..20 {
        let graded: Vec<_> =
            (0..200).map(|_| (0.75 + 0.15 * normal(&mut rng)).clamp(0.0, 1.0)).collect();
        let pass_or_fail: Vec<_> = (0..200).map(|_| f64::from(rng.f64() < 0.9)).collect();
        assert_eq!(Plane::after("", scored(graded)).stopped_at(), None);
        assert_eq!(Plane::after("", scored(pass_or_fail)).stopped_at(), None);
    }
}
