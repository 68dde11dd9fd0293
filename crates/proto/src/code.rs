use std::fmt;

/// Why something was refused, for programs. `docs/api.md` says what to do about each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Code {
    Killed,
    Paused,
    Held,
    Denied,
    Rejected,
    Expired,
    ApprovalUsed,
    PreconditionFailed,
    OverBudget,
    Unavailable,
    RateLimited,
    Invalid,
    TooLarge,
    Unauthenticated,
    Forbidden,
    NotFound,
    Conflict,
}

impl Code {
    /// The gRPC trailer that carries the code of a failed call.
    pub const TRAILER: &str = "fleetward-code";

    /// `None` if the call failed on the way, since only the plane sets the trailer.
    pub fn in_trailer(status: &tonic::Status) -> Option<&str> {
        status.metadata().get(Self::TRAILER)?.to_str().ok()
    }

    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Killed => "killed",
            Self::Paused => "paused",
            Self::Held => "held",
            Self::Denied => "denied",
            Self::Rejected => "rejected",
            Self::Expired => "expired",
            Self::ApprovalUsed => "approval_used",
            Self::PreconditionFailed => "precondition_failed",
            Self::OverBudget => "over_budget",
            Self::Unavailable => "unavailable",
            Self::RateLimited => "rate_limited",
            Self::Invalid => "invalid",
            Self::TooLarge => "too_large",
            Self::Unauthenticated => "unauthenticated",
            Self::Forbidden => "forbidden",
            Self::NotFound => "not_found",
            Self::Conflict => "conflict",
        }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl PartialEq<Code> for String {
    fn eq(&self, code: &Code) -> bool {
        self == code.as_str()
    }
}
