//! Fingerprints of an event's content.

use fleetward_proto::{Digest, Event};
use serde_json::Value;

/// `args` and `result` are whole and redacted.
pub fn of(_event: &Event, _args: Option<&Value>, _result: Option<&Value>) -> Digest {
    Digest::default()
}
