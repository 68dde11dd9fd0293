//! What a run asks of its agent's beliefs.

use fleetward_proto::RecallRequest;

/// Which beliefs to recall. Case and surrounding space do not count.
#[derive(Clone, Debug, Default)]
#[must_use = "pass it to `Run::recall`"]
pub struct Recall(pub(crate) RecallRequest);

impl Recall {
    pub fn all() -> Self {
        Self::default()
    }

    pub fn about(subject: impl Into<String>) -> Self {
        Self(RecallRequest { subject: subject.into(), ..RecallRequest::default() })
    }

    pub fn relation(mut self, relation: impl Into<String>) -> Self {
        self.0.relation = relation.into();
        self
    }

    /// 100 otherwise.
    pub fn limit(mut self, limit: u32) -> Self {
        self.0.limit = limit;
        self
    }
}
