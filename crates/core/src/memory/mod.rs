//! The memory firewall: what a run tree has read, what an agent believes, and what follows for a call.
//!
//! The gateway takes marks and claims from an event's whole content. The recorder folds the marks
//! into [`Sightings`] and the claims into a [`Topic`]. A check's [`Inquiry`] says what to look up,
//! and turns what was found into a concern. `docs/memory.md` is the user's view.

mod claims;
mod inquiry;
pub(crate) mod marks;
mod moves;
mod owner;
mod recall;
mod settings;
mod sightings;
mod tokens;
mod topic;

pub(crate) use self::claims::{Extractor, testimony, validate};
pub use self::claims::{topic_of, topic_of_belief};
pub use self::inquiry::{Concern, Inquiry};
pub use self::marks::Mark;
pub use self::moves::{Mover, as_of, next_ageing};
pub use self::owner::{UNDER_RUN, owner};
pub use self::recall::{recalled, without_evidence};
pub use self::settings::Settings;
pub(crate) use self::settings::SettingsSection;
pub use self::sightings::Sightings;
pub use self::topic::Topic;

/// The form in which subjects and relations are compared.
pub fn fold(text: &str) -> String {
    text.trim().to_lowercase()
}
