//! The stretch of time over which a budget counts.

use fleetward_proto::Timestamp;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, ToSpan};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Per {
    Run,
    Hour,
    Day,
    Month,
}

/// In microseconds since 1970. The end belongs to the next one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span {
    pub start: i64,
    pub end: i64,
}

impl Span {
    const ENDLESS: Self = Self { start: 0, end: i64::MAX };

    pub fn ends_at(self) -> Option<Timestamp> {
        (self != Self::ENDLESS).then(|| Timestamp::from_micros(self.end))
    }
}

impl Per {
    pub(super) fn span_at(self, now: Timestamp, zone: &TimeZone) -> Span {
        // The calendar only fails at the ends of its years, -9999 and 9999.
        self.on_the_calendar(now, zone).unwrap_or(Span::ENDLESS)
    }

    fn on_the_calendar(self, now: Timestamp, zone: &TimeZone) -> Result<Span, jiff::Error> {
        let now = jiff::Timestamp::from(now).to_zoned_datetime(zone.clone());
        let (today, midnight) =
            (now.date(), |day: jiff::civil::Date| day.to_zoned_datetime(zone.clone()));
        let (start, end) = match self {
            Self::Run => return Ok(Span::ENDLESS),
            Self::Hour => {
                let seconds = i64::from(now.minute()) * 60 + i64::from(now.second());
                let start =
                    now.checked_sub(SignedDuration::new(seconds, now.subsec_nanosecond()))?;
                let end = start.checked_add(SignedDuration::from_hours(1))?;
                (start, end)
            }
            Self::Day => (midnight(today)?, midnight(today.tomorrow()?)?),
            Self::Month => {
                let first = today.first_of_month();
                (midnight(first)?, midnight(first.checked_add(1.month())?)?)
            }
        };
        let [start, end] = [start, end].map(|edge| edge.timestamp().as_microsecond());
        Ok(Span { start, end })
    }
}
