//! The state of each kind of record, in a word and a colour.

use fleetward_proto::{
    BudgetState, BudgetStatus, Decision, Escalation, Hold, HoldState, Incident, Measure,
    Resolution, Restriction, RunState, Timestamp, Verdict,
};
use fleetward_server::desk::{LIVE_FOR, RunRow};

#[derive(Clone)]
pub struct Badge {
    /// A class of the style sheet.
    pub tone: &'static str,
    pub text: String,
}

impl Badge {
    pub fn good(text: impl Into<String>) -> Self {
        Self { tone: "good", text: text.into() }
    }

    pub fn info(text: impl Into<String>) -> Self {
        Self { tone: "info", text: text.into() }
    }

    pub fn warn(text: impl Into<String>) -> Self {
        Self { tone: "warn", text: text.into() }
    }

    pub fn bad(text: impl Into<String>) -> Self {
        Self { tone: "bad", text: text.into() }
    }

    pub fn quiet(text: impl Into<String>) -> Self {
        Self { tone: "quiet", text: text.into() }
    }

    fn of_measure(measure: Measure) -> Self {
        match measure {
            Measure::Kill => Self::bad("Killed"),
            Measure::Pause => Self::warn("Paused"),
            Measure::Steer => Self::info("Steered"),
            Measure::Reroute => Self::info("Rerouted"),
            Measure::Rollback => Self::info("Rollback"),
            Measure::Suspend => Self::info("Automation off"),
            Measure::Tighten | Measure::Unspecified => Self::info("Tightened"),
        }
    }
}

pub trait Badged {
    fn badge(&self) -> Badge;
}

impl Badged for Decision {
    fn badge(&self) -> Badge {
        let badge = match self.verdict() {
            Verdict::Allow => Badge::good("Allowed"),
            Verdict::Hold => Badge::warn("Held"),
            Verdict::Deny => Badge::bad("Denied"),
            Verdict::Warn => Badge::warn("Warned"),
            Verdict::Remediate | Verdict::Restrict => Badge::of_measure(self.measure()),
            Verdict::Escalate => Badge::bad("Escalated"),
            Verdict::Lift => Badge::good("Released"),
            Verdict::Resolve => Badge::good("Resolved"),
            Verdict::Approve => Badge::good("Approved"),
            Verdict::Reject => Badge::bad("Rejected"),
            Verdict::Expire => Badge::quiet("Expired"),
            Verdict::Administer | Verdict::Unspecified => Badge::quiet("Admin"),
        };
        if self.observed { Badge::quiet(format!("{} on paper", badge.text)) } else { badge }
    }
}

impl Badged for Restriction {
    fn badge(&self) -> Badge {
        match self.lifted_at {
            Some(_) => Badge::good("Released"),
            None if self.in_force(Timestamp::now()) || self.measure() == Measure::Rollback => {
                Badge::of_measure(self.measure())
            }
            None => Badge::quiet("Expired"),
        }
    }
}

impl Badged for Escalation {
    fn badge(&self) -> Badge {
        match self.resolution() {
            Resolution::Unspecified => Badge::bad("Escalation"),
            Resolution::Real => Badge::quiet("Real fault"),
            Resolution::FalseAlarm => Badge::quiet("False alarm"),
            Resolution::Resumed => Badge::quiet("Resumed"),
        }
    }
}

impl Badged for Hold {
    fn badge(&self) -> Badge {
        match self.state() {
            HoldState::Pending | HoldState::Unspecified => Badge::warn("Hold"),
            HoldState::Approved => Badge::good("Approved"),
            HoldState::Used => Badge::good("Approved, ran"),
            HoldState::Rejected => Badge::quiet("Denied"),
            HoldState::Expired => Badge::quiet("Expired"),
            HoldState::Stale => Badge::quiet("Went stale"),
        }
    }
}

impl Badged for Incident {
    fn badge(&self) -> Badge {
        if self.closed_at.is_some() { Badge::quiet("Closed") } else { Badge::bad("Incident") }
    }
}

impl Badged for RunRow {
    fn badge(&self) -> Badge {
        let silence = Timestamp::now().since(self.run.last_seen_at.unwrap_or_default());
        // A wide kill also covers runs that had ended before it, which it did not stop.
        let has_ended = self.run.state() == RunState::Ended;
        match self.restrictions.iter().find(|it| !has_ended || (it.automatic && it.stops())) {
            Some(strictest) => strictest.badge(),
            None if has_ended => Badge::quiet("Ended"),
            None if silence > LIVE_FOR => Badge::quiet("Silent"),
            None => Badge::good("Running"),
        }
    }
}

impl Badged for BudgetStatus {
    fn badge(&self) -> Badge {
        match self.state() {
            BudgetState::Exhausted if self.alert_only => Badge::warn("Over, alert only"),
            BudgetState::Exhausted => Badge::bad("Exhausted"),
            BudgetState::NoNewRuns => Badge::warn("No new runs"),
            BudgetState::Rerouting => Badge::warn("Rerouting"),
            _ if self.exhausted_at.is_some() => Badge::warn("Burning fast"),
            BudgetState::Open | BudgetState::Unspecified => Badge::good("On track"),
        }
    }
}
