//! A belief's claim and states.

use fleetward_proto::{Belief, BeliefState, Trust};

use super::{Badge, Badged, Text};

pub trait Believed {
    fn statement(&self) -> String;
    /// By axis.
    fn states(&self) -> [(&'static str, Badge); 4];
}

impl Believed for Belief {
    fn statement(&self) -> String {
        self.claim.as_ref().map(ToString::to_string).unwrap_or_default()
    }

    fn states(&self) -> [(&'static str, Badge); 4] {
        [
            ("Truth", self.truth().badge()),
            ("Retrieval", self.retrieval().badge()),
            ("Security", self.security().badge()),
            ("Freshness", self.freshness().badge()),
        ]
    }
}

/// The state that matters most to someone who would act on it.
impl Badged for Belief {
    fn badge(&self) -> Badge {
        use BeliefState::{Clean, Fresh, Normal, Restricted, Supported};
        let states = [self.security(), self.truth(), self.retrieval(), self.freshness()];
        let is_usual = |it: &_| matches!(it, Clean | Supported | Normal | Restricted | Fresh);
        states.into_iter().find(|state| !is_usual(state)).unwrap_or(Supported).badge()
    }
}

impl Badged for BeliefState {
    fn badge(&self) -> Badge {
        use BeliefState::*;
        let name = self.to_string().replace('_', " ").capitalised();
        match self {
            Supported | Normal | Clean | Fresh => Badge::good(name),
            Unverified | Suspicious | Stale => Badge::warn(name),
            Contradicted | Blocked | Quarantined | Malicious => Badge::bad(name),
            Superseded | Hidden | Restricted | PrivilegedOnly | Expired | Unspecified => {
                Badge::quiet(name)
            }
        }
    }
}

impl Badged for Trust {
    fn badge(&self) -> Badge {
        let name = self.to_string().capitalised();
        match self {
            Self::Verified | Self::Trusted => Badge::good(name),
            Self::Untrusted => Badge::warn(name),
            Self::Unrated | Self::Unspecified => Badge::quiet(name),
        }
    }
}
