//! Detectors, and the windows they keep.

mod stepper;

use fleetward_proto::{Admitted, Finding, Resumed, Timestamp};
use serde::Deserialize;

pub use self::stepper::StepKind;
pub(crate) use self::stepper::Stepper;
use crate::Config;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DetectorSettings {}

/// The windows of the live runs of one partition.
#[derive(Default)]
pub struct Windows {}

/// A stored window that this version cannot read.
#[derive(Debug, thiserror::Error)]
#[error("a stored window cannot be read: {0}")]
pub struct Unreadable(#[from] postcard::Error);

impl Windows {
    /// Carries on from what [`Self::take_changes`] gave out.
    pub fn restore(
        _stored: impl IntoIterator<Item = (Vec<u8>, Vec<u8>)>,
    ) -> Result<Self, Unreadable> {
        Ok(Self::default())
    }

    /// Reads the partition's next event. The findings depend only on the events so far.
    pub fn observe(&mut self, _admitted: &Admitted, _config: &Config) -> Vec<Finding> {
        Vec::new()
    }

    /// Gives a run a fresh start.
    pub fn resume(&mut self, _resumed: &Resumed) {}

    /// Frees the windows of runs that have been quiet for `limits.idle_run` at `now`.
    pub fn expire(&mut self, _now: Timestamp, _config: &Config) {}

    /// The windows that changed since the last call, by key. `None` says that one is gone.
    pub fn take_changes(&mut self) -> Vec<(Vec<u8>, Option<Vec<u8>>)> {
        Vec::new()
    }
}
