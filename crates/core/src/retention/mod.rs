//! How long records are kept, and what of them is content.

mod content;
mod owners;

use std::time::Duration;

use fleetward_proto::Timestamp;
use serde::{Deserialize, Deserializer, de};

pub use self::content::{HasContent, REMOVED};
pub use self::owners::end_users;
use crate::config::Period;

const fn days(count: u64) -> Duration {
    Duration::from_hours(24 * count)
}

/// A run's record tells a resent event from a new one, and SDKs resend for a day.
const SHORTEST_RUNS: Duration = days(2);

/// A length of time, or `forever`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Keep {
    For(Duration),
    Forever,
}

impl Keep {
    /// What is older than this has expired.
    pub fn cutoff(self, now: Timestamp) -> Option<Timestamp> {
        match self {
            Self::For(length) => Some(now - length),
            Self::Forever => None,
        }
    }

    /// As [`Self::cutoff`], but for a day or more it moves only at midnight in UTC.
    pub fn daily_cutoff(self, now: Timestamp) -> Option<Timestamp> {
        let cutoff = self.cutoff(now)?;
        Some(if self < Self::For(days(1)) { cutoff } else { midnight_before(cutoff) })
    }
}

/// In UTC.
pub fn midnight_before(time: Timestamp) -> Timestamp {
    let day = days(1).as_micros() as i64;
    Timestamp::from_micros(time.micros().max(0) / day * day)
}

impl<'de> Deserialize<'de> for Keep {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = String::deserialize(deserializer)?;
        if written.eq_ignore_ascii_case("forever") {
            return Ok(Self::Forever);
        }
        // Elsewhere a zero often means no limit, and here it would delete everything.
        match written.parse() {
            Ok(Period(length)) if !length.is_zero() => Ok(Self::For(length)),
            _ => Err(de::Error::custom(format!(
                "`{written}` is neither `forever` nor a length of time above zero, such as 12h or 7d"
            ))),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    /// Events, and what other records quote of them.
    pub events: Keep,
    #[serde(deserialize_with = "outlasting_resends")]
    runs: Keep,
    pub findings: Keep,
    pub holds: Keep,
    pub remediations: Keep,
    pub beliefs: Keep,
    pub incidents: Keep,
    pub spend: Keep,
    pub escalations: Keep,
    pub decisions: Keep,
}

impl Default for Retention {
    fn default() -> Self {
        Self {
            events: Keep::For(days(7)),
            runs: Keep::For(days(30)),
            findings: Keep::For(days(90)),
            holds: Keep::For(days(90)),
            remediations: Keep::For(days(90)),
            beliefs: Keep::For(days(90)),
            incidents: Keep::For(days(400)),
            spend: Keep::For(days(400)),
            escalations: Keep::Forever,
            decisions: Keep::Forever,
        }
    }
}

impl Retention {
    /// How long a quiet run is kept, which is never less than its events are.
    pub fn runs(&self) -> Keep {
        self.runs.max(self.events)
    }

    /// How often to look for what has expired.
    pub fn sweep_every(&self) -> Duration {
        let longest = Duration::from_mins(10);
        match self.events.min(self.decisions) {
            Keep::For(length) => (length / 10).min(longest),
            Keep::Forever => longest,
        }
    }
}

fn outlasting_resends<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Keep, D::Error> {
    let keep = Keep::deserialize(deserializer)?;
    if keep < Keep::For(SHORTEST_RUNS) {
        return Err(de::Error::custom(
            "runs must be kept for 2d or more: their budgets and the ids of their events go with them",
        ));
    }
    Ok(keep)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Config;

    fn parse(settings: &str) -> Option<Retention> {
        Config::parse("test", &format!("retention: {{ {settings} }}")).ok().map(|it| it.retention)
    }

    #[test]
    fn a_setting_that_would_lose_too_much_is_refused() {
        for settings in ["events: 0s", "events: 0", "events: never", "events: -1d", "runs: 47h"] {
            assert!(parse(settings).is_none(), "{settings}");
        }
    }

    #[test]
    fn a_run_outlasts_its_events() {
        assert_eq!(parse("events: 90d").unwrap().runs(), Keep::For(days(90)));
        assert_eq!(parse("events: Forever").unwrap().runs(), Keep::Forever);
    }
}
