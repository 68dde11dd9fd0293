use std::time::Duration;

use serde::Deserialize;

use super::{Fraction, Period};

/// How the LLM proxy behaves.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProxySettings {
    /// How long an answer with a held tool call waits for a person.
    pub hold_wait: Period,
    /// The quality under which an unstreamed answer of a rerouted call is asked of the original model.
    pub redo_below: Option<Fraction>,
    /// Pass requests whose cost or tool calls the proxy cannot see.
    pub allow_unguarded: bool,
    /// How long calls in flight get to finish when the proxy stops.
    pub drain: Period,
}

impl Default for ProxySettings {
    fn default() -> Self {
        Self {
            // Load balancers tend to drop a connection that is silent for a minute.
            hold_wait: Period(Duration::from_secs(50)),
            redo_below: None,
            allow_unguarded: false,
            // The providers' SDKs give up after this long.
            drain: Period(Duration::from_mins(10)),
        }
    }
}
