//! Counts and money.

use fleetward_core::budget;
use fleetward_proto::BudgetUnit;

pub trait Amount {
    /// Such as `12,345`.
    fn grouped(&self) -> String;
    /// Of millionths of a dollar.
    fn dollars(&self) -> String;
    /// Such as `1 run` or `3 runs`.
    fn of(&self, noun: &str) -> String;
    fn in_unit(&self, unit: BudgetUnit) -> String;
}

impl Amount for u64 {
    fn grouped(&self) -> String {
        match self / 1000 {
            0 => self.to_string(),
            thousands => format!("{},{:03}", thousands.grouped(), self % 1000),
        }
    }

    fn dollars(&self) -> String {
        match *self {
            // Cents no longer matter.
            1_000_000_000.. => format!("${}", (self / 1_000_000).grouped()),
            100..10_000 => budget::show(self - self % 100, BudgetUnit::Dollars),
            micros => budget::show(micros, BudgetUnit::Dollars),
        }
    }

    fn of(&self, noun: &str) -> String {
        format!("{} {noun}{}", self.grouped(), if *self == 1 { "" } else { "s" })
    }

    fn in_unit(&self, unit: BudgetUnit) -> String {
        match unit {
            BudgetUnit::Dollars | BudgetUnit::Unspecified => self.dollars(),
            BudgetUnit::Tokens => self.of("token"),
            BudgetUnit::Calls => self.of("call"),
        }
    }
}

pub fn error_rate(failures: u64, calls: u64) -> String {
    match failures as f64 * 100.0 / calls.max(1) as f64 {
        0.0 => "0%".to_owned(),
        ..0.1 => "<0.1%".to_owned(),
        percent @ ..10.0 => format!("{percent:.1}%"),
        percent => format!("{percent:.0}%"),
    }
}
