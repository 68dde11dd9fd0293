use std::error::Error;

use fleetward_proto::{CheckResponse, Code, Measure, Restriction, Verdict};
use tonic::Status;

/// Why the agent must not go ahead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// Stop the run.
    #[error("{reason}")]
    Killed { reason: String },
    /// Wait for [`Run::resumed`](crate::Run::resumed), then ask again.
    #[error("{reason}")]
    Paused { reason: String },
    /// This call may not be made. The run may go on.
    #[error("{reason}")]
    Denied { code: String, rule: String, reason: String },
    /// This call waits for a person's approval. Come back with [`Call::hold`](crate::Call::hold).
    #[error("{reason}")]
    Held { hold: String, reason: String },
    /// The call cannot be recorded, and the outage rule forbids it. Ask again later.
    #[error("{reason}")]
    Unavailable { reason: String },
    /// Ask again later.
    #[error("{reason}")]
    RateLimited { reason: String },
    /// The kill switch has not been heard for too long, or the client is closed. Stop the run.
    #[error("stopped, because Fleetward's kill switch cannot be heard")]
    OutOfTouch,
    /// The token is wrong, revoked or not for this agent.
    #[error("{reason}")]
    Unauthorized { reason: String },
    /// The request is malformed or too large. Asking again will not help.
    #[error("{reason}")]
    Invalid { reason: String },
}

impl Refusal {
    pub(crate) fn unavailable(reason: impl Into<String>) -> Self {
        Self::Unavailable { reason: reason.into() }
    }

    pub(crate) fn is_transient(&self) -> bool {
        matches!(self, Self::Unavailable { .. } | Self::RateLimited { .. })
    }

    pub(crate) fn from_code(code: &str, reason: &str) -> Self {
        let is = |codes: &[Code]| codes.iter().any(|known| known.as_str() == code);
        let reason = reason.to_owned();
        match code {
            _ if is(&[Code::Killed]) => Self::Killed { reason },
            _ if is(&[Code::Paused]) => Self::Paused { reason },
            _ if is(&[Code::Unavailable]) => Self::Unavailable { reason },
            _ if is(&[Code::RateLimited]) => Self::RateLimited { reason },
            _ if is(&[Code::Unauthenticated, Code::Forbidden]) => Self::Unauthorized { reason },
            _ if is(&[Code::Invalid, Code::TooLarge]) => Self::Invalid { reason },
            _ => Self::Denied { code: code.to_owned(), rule: String::new(), reason },
        }
    }

    pub(crate) fn from_status(status: &Status) -> Self {
        use tonic::Code::{InvalidArgument, OutOfRange, PermissionDenied, Unauthenticated};

        let trailer = Code::in_trailer(status);
        let code = match (trailer, status.code()) {
            (Some(code), _) => code,
            (None, Unauthenticated | PermissionDenied) => Code::Unauthenticated.as_str(),
            (None, InvalidArgument | OutOfRange) => Code::Invalid.as_str(),
            (None, _) => {
                let cause = std::iter::successors(status.source(), |&cause| cause.source()).last();
                let cause = cause.map_or_else(|| status.message().to_owned(), ToString::to_string);
                return Self::unavailable(format!("cannot reach Fleetward: {cause}"));
            }
        };
        Self::from_code(code, status.message())
    }

    /// Anything but a plain allow is a refusal, so a verdict from a newer plane fails safe.
    pub(crate) fn from_verdict(answer: &CheckResponse) -> Option<Self> {
        match answer.verdict() {
            Verdict::Allow => None,
            Verdict::Hold => {
                Some(Self::Held { hold: answer.hold.clone(), reason: answer.reason.clone() })
            }
            _ => Some(match Self::from_code(&answer.code, &answer.reason) {
                Self::Denied { code, reason, .. } => {
                    Self::Denied { code, rule: answer.rule.clone(), reason }
                }
                other => other,
            }),
        }
    }

    /// The first restriction with this measure, if that measure stops a run.
    pub(crate) fn from_order(restrictions: &[Restriction], measure: Measure) -> Option<Self> {
        let order = restrictions.iter().find(|order| order.measure() == measure)?;
        let code = measure.denial()?;
        let reason = format!("{code} by {}: {}", order.ordered_by, order.reason);
        Some(Self::from_code(code.as_str(), &reason))
    }
}
