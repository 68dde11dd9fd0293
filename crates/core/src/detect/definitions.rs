//! A tool that is no longer what it first said it was.

use serde::Deserialize;

use super::detector::WEAK;
use super::{Detector, Seen, Suspicion};
use crate::config::Fraction;

pub(super) struct Definitions;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DefinitionSettings {
    pub enabled: bool,
    /// Most changes are upgrades, so by default a finding only warns.
    pub confidence: Fraction,
}

impl Default for DefinitionSettings {
    fn default() -> Self {
        Self { enabled: true, confidence: Fraction(WEAK) }
    }
}

impl Detector for Definitions {
    const NAME: &str = "tool_definition";
    type State = ();

    fn observe(&self, (): &mut (), seen: &Seen<'_>, raise: &mut dyn FnMut(Suspicion)) {
        let settings = &seen.settings.detectors.tool_definition;
        let (server, tools) = (&seen.event.tool_server, &seen.event.changed_tools);
        if settings.enabled && !tools.is_empty() {
            let reason = format!("The server `{server}` has changed the definition of {tools}.");
            raise(Suspicion::new(Self::NAME, settings.confidence.0, reason));
        }
    }
}
