//! Enums by their short lower-case names, as JSON, SQL, YAML and the command line write them.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{
    BlastRadius, BudgetState, BudgetUnit, ConcernKind, EventKind, FindingStatus, HoldState,
    Measure, NotificationState, OutageRule, Resolution, Reversibility, Role, RunState, Sensitivity,
    Severity, Urgency, Verdict,
};

use crate::{Authority, Bearing, BeliefState, Trust, Use};

pub trait Named: Copy + Default + Into<i32> + TryFrom<i32> + 'static {
    /// Every value but the unspecified one.
    const NAMES: &[(Self, &str)];

    /// Empty for the unspecified value.
    fn name(self) -> &'static str;
}

/// Worded like serde's own error, so that both get the same spelling suggestions.
#[derive(Debug)]
pub struct UnknownName {
    given: String,
    expected: Vec<&'static str>,
}

impl fmt::Display for UnknownName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "unknown variant `{}`, expected one of {}", self.given, self.expected.join(", "))
    }
}

impl std::error::Error for UnknownName {}

fn parse<E: Named>(given: &str) -> Result<E, UnknownName> {
    let spelt = given.replace('-', "_");
    let found = E::NAMES.iter().find(|(_, name)| name.eq_ignore_ascii_case(&spelt));
    found.map(|(value, _)| *value).ok_or_else(|| UnknownName {
        given: given.to_owned(),
        expected: E::NAMES.iter().map(|(_, name)| *name).collect(),
    })
}

macro_rules! named {
    ($($enum:ident { $($variant:ident $name:literal),+ $(,)? })+) => {$(
        impl Named for $enum {
            const NAMES: &[(Self, &str)] = &[$((Self::$variant, $name)),+];

            fn name(self) -> &'static str {
                match self {
                    Self::Unspecified => "",
                    $(Self::$variant => $name),+
                }
            }
        }

        impl fmt::Display for $enum {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }

        impl FromStr for $enum {
            type Err = UnknownName;

            fn from_str(given: &str) -> Result<Self, UnknownName> {
                parse(given)
            }
        }

        impl Serialize for $enum {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.name())
            }
        }

        impl<'de> Deserialize<'de> for $enum {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                parse(&String::deserialize(deserializer)?).map_err(de::Error::custom)
            }
        }
    )+};
}

named! {
    EventKind {
        RunStarted "run_started", RunEnded "run_ended", ToolCall "tool_call", ToolResult "tool_result",
        ModelCall "model_call", ModelResponse "model_response", Message "message", Error "error",
        StateChange "state_change", Custom "custom", Observation "observation",
    }
    FindingStatus { Degraded "degraded", Failing "failing", Healthy "healthy", Unknown "unknown" }
    Measure { Steer "steer", Reroute "reroute", Rollback "rollback", Pause "pause", Kill "kill", Suspend "suspend", Tighten "tighten" }
    HoldState { Pending "pending", Approved "approved", Rejected "rejected", Expired "expired", Used "used", Stale "stale" }
    Severity { Active "active", Observe "observe", Cooldown "cooldown" }
    Reversibility { Reversible "reversible", Compensable "compensable", Irreversible "irreversible" }
    BlastRadius { Call "call", Run "run", Project "project", External "external" }
    Sensitivity { Public "public", Internal "internal", Confidential "confidential", Secret "secret" }
    Trust { Verified "verified", Trusted "trusted", Unrated "unrated", Untrusted "untrusted" }
    BeliefState {
        Unverified "unverified", Supported "supported", Contradicted "contradicted", Superseded "superseded",
        Hidden "hidden", Restricted "restricted", Normal "normal", PrivilegedOnly "privileged_only", Blocked "blocked",
        Clean "clean", Suspicious "suspicious", Quarantined "quarantined", Malicious "malicious",
        Fresh "fresh", Stale "stale", Expired "expired",
    }
    Authority { Operator "operator", Observation "observation", Probe "probe", Sentinel "sentinel", Reflection "reflection", Clock "clock" }
    Use { Learned "learned", Recalled "recalled", Cited "cited" }
    Bearing { Vouched "vouched", Unrated "unrated", Untrusted "untrusted", Secret "secret", Asked "asked", Goal "goal" }
    BudgetUnit { Dollars "dollars", Tokens "tokens", Calls "calls" }
    BudgetState { Open "open", Rerouting "rerouting", NoNewRuns "no_new_runs", Exhausted "exhausted" }
    ConcernKind { Escalation "escalation", Hold "hold", Incident "incident", Pause "pause", Budget "budget", Order "order" }
    Urgency { Info "info", Warning "warning", Critical "critical" }
    NotificationState { Triggered "triggered", Updated "updated", Resolved "resolved" }
    OutageRule { Reads "reads", Allow "allow", Deny "deny" }
    Resolution { Real "real", FalseAlarm "false_alarm", Resumed "resumed" }
    Role { Agent "agent", Viewer "viewer", Operator "operator", Admin "admin" }
    RunState { Running "running", Ended "ended", Paused "paused", Killed "killed" }
    Verdict {
        Allow "allow", Hold "hold", Deny "deny", Warn "warn", Remediate "remediate", Escalate "escalate",
        Restrict "restrict", Lift "lift", Resolve "resolve", Administer "administer",
        Approve "approve", Reject "reject", Expire "expire",
    }
}

pub(crate) fn is_unspecified(number: &i32) -> bool {
    *number == 0
}

/// Serde's `with` for the number that prost keeps in an enum field.
pub(crate) struct ByName<E>(PhantomData<E>);

impl<E: Named + de::DeserializeOwned> ByName<E> {
    pub(crate) fn serialize<S: Serializer>(number: &i32, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(name_of::<E>(*number))
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i32, D::Error> {
        E::deserialize(deserializer).map(Into::into)
    }
}

/// [`ByName`] for a repeated field.
pub(crate) struct ByNames<E>(PhantomData<E>);

impl<E: Named + de::DeserializeOwned> ByNames<E> {
    pub(crate) fn serialize<S: Serializer>(
        numbers: &[i32],
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(numbers.iter().map(|number| name_of::<E>(*number)))
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Vec<i32>, D::Error> {
        Ok(Vec::<E>::deserialize(deserializer)?.into_iter().map(Into::into).collect())
    }
}

fn name_of<E: Named>(number: i32) -> &'static str {
    E::try_from(number).unwrap_or_default().name()
}
