//! Times, money and counts, as people read them.

use std::fmt::Display;
use std::time::Duration;

use fleetward_core::budget;
use fleetward_proto::{BudgetUnit, Labels, Restriction, Timestamp};

/// Such as `42s ago` or `3h ago`.
pub fn ago(time: Option<Timestamp>) -> String {
    time.map_or_else(String::new, |time| format!("{} ago", roughly(Timestamp::now().since(time))))
}

/// Such as `in 42s` or `in 3h`.
pub fn ahead(time: Option<Timestamp>) -> String {
    time.map_or_else(String::new, |time| format!("in {}", roughly(time.since(Timestamp::now()))))
}

fn roughly(length: Duration) -> String {
    match length.as_secs() {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7_200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3_600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// In UTC, as logs and dashboards have it.
pub fn time(time: Option<Timestamp>) -> String {
    time.map_or_else(String::new, |time| format!("{:.3}", jiff::Timestamp::from(time)))
}

/// The time, and how long ago that was.
pub fn moment(at: Option<Timestamp>) -> String {
    at.map_or_else(String::new, |_| format!("{} ({})", time(at), ago(at)))
}

pub fn dollars(micros: u64) -> String {
    budget::show(micros, BudgetUnit::Dollars)
}

/// Such as `1 run` or `3 runs`.
pub fn count(number: impl Display, noun: &str) -> String {
    let number = number.to_string();
    let ending = if number == "1" { "" } else { "s" };
    format!("{number} {noun}{ending}")
}

pub fn list(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub fn labels(labels: &Labels) -> String {
    list(labels.iter().map(|(key, value)| format!("{key}={value}")))
}

pub fn scope(restriction: &Restriction) -> String {
    list(&restriction.scope)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_sums_do_not_round_to_nothing() {
        assert_eq!([0, 2_500, 12_340_000].map(dollars), ["$0.00", "$0.0025", "$12.34"]);
    }

    #[test]
    fn ages_take_the_unit_that_fits() {
        let aged = |minutes| ago(Some(Timestamp::now() - Duration::from_mins(minutes)));
        assert_eq!([60, 180, 4_320].map(aged), ["60m ago", "3h ago", "3d ago"]);
    }
}
