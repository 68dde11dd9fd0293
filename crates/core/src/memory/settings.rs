//! The `memory` key of the policy.

use std::time::Duration;

use fleetward_proto::Sensitivity;
use serde::Deserialize;

use crate::config::Period;
use crate::policy::Outcome;

/// As written.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SettingsSection {
    untrusted_destinations: Option<Outcome>,
    secrets_outward: Option<Outcome>,
    doubtful_beliefs: Option<Outcome>,
    recall_up_to: Option<Sensitivity>,
    stale_after: Option<Period>,
    expire_after: Option<Period>,
}

#[derive(Debug)]
pub struct Settings {
    pub(super) untrusted_destinations: Outcome,
    pub(super) secrets_outward: Outcome,
    pub(super) doubtful_beliefs: Outcome,
    pub recall_up_to: Sensitivity,
    pub(super) stale_after: Duration,
    pub(super) expire_after: Duration,
}

impl SettingsSection {
    /// `None` if both leave something out.
    pub(crate) fn or(self, default: &Self) -> Option<Settings> {
        let expire_after = self.expire_after.or(default.expire_after)?.0;
        Some(Settings {
            untrusted_destinations: self
                .untrusted_destinations
                .or(default.untrusted_destinations)?,
            secrets_outward: self.secrets_outward.or(default.secrets_outward)?,
            doubtful_beliefs: self.doubtful_beliefs.or(default.doubtful_beliefs)?,
            recall_up_to: self.recall_up_to.or(default.recall_up_to)?,
            stale_after: self.stale_after.or(default.stale_after)?.0.min(expire_after),
            expire_after,
        })
    }
}
