//! Dates the events of senders that state times by their own clock, and not how long ago.
//!
//! The gaps between a run's events are believed, so a flushed backlog is no burst. The clock's
//! reading is believed only if it is a little behind ours, so a wrong one hides nothing.

use std::collections::BTreeMap;
use std::time::Duration;

use fleetward_proto::{Event, Timestamp};

/// Exporters give up on a batch in about this time. Anything later is taken for a wrong clock.
const LONGEST_DELAY: Duration = Duration::from_mins(5);
/// Under the default for `idle_run`, so that one wild time cannot make a run start afresh.
const OLDEST: Duration = Duration::from_hours(1);

/// Turns each event's `at` into `buffered_ms`.
pub fn backdate(events: &mut [Event], now: Timestamp) {
    let mut newest = BTreeMap::<String, Option<Timestamp>>::new();
    for event in &*events {
        let so_far = newest.entry(event.run.clone()).or_default();
        *so_far = event.at.max(*so_far);
    }
    for event in events {
        let (Some(at), Some(newest)) = (event.at.take(), newest[&event.run]) else { continue };
        let delay = Some(now.since(newest)).filter(|delay| *delay <= LONGEST_DELAY);
        let age = newest.since(at) + delay.unwrap_or_default();
        event.buffered_ms = age.min(OLDEST).as_millis() as u32;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The ages, in seconds, given to events that say that they are this old.
    fn ages<const N: usize>(stated: [i64; N]) -> [u32; N] {
        let ago = |seconds: i64| Timestamp::from_micros((1_800_000_000 - seconds) * 1_000_000);
        let mut events = stated.map(|age| Event { at: Some(ago(age)), ..Event::default() });
        backdate(&mut events, ago(0));
        events.map(|event| event.buffered_ms / 1000)
    }

    #[test]
    fn a_backlog_keeps_its_pace_and_a_wrong_clock_counts_for_nothing() {
        assert_eq!(ages([100, 40]), [100, 40]);
        assert_eq!(ages([86_460, 86_400]), [60, 0]);
        assert_eq!(ages([-86_400, -86_460]), [60, 0]);
        assert_eq!(ages([1_000_000_000, 2]), [3600, 2]);
    }
}
