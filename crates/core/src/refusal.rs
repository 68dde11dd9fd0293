use fleetward_proto::{Code, Rejection};

/// A request that is not carried out: a code for programs and a reason for people.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Refusal {
    pub code: Code,
    pub reason: String,
}

impl Refusal {
    pub fn new(code: Code, reason: impl Into<String>) -> Self {
        Self { code, reason: reason.into() }
    }

    pub fn invalid(reason: impl Into<String>) -> Self {
        Self::new(Code::Invalid, reason)
    }

    pub fn too_large(reason: impl Into<String>) -> Self {
        Self::new(Code::TooLarge, reason)
    }

    /// As the answer about one event of a batch.
    pub fn at(self, index: usize) -> Rejection {
        Rejection { index: index as u32, code: self.code.to_string(), reason: self.reason }
    }
}
