//! Everything that Fleetward decides, with no I/O and no clock.
//!
//! An event goes through [`admit`], then [`detect::Windows`], whose findings go to [`gate`], whose
//! orders land in [`Restrictions`], by which [`check`] answers. The server drives these over a log
//! and a database; `replay` drives them in a plain loop.

pub mod admit;
mod backdate;
pub mod budget;
mod cel;
pub mod check;
pub mod config;
mod content;
pub mod detect;
pub mod digest;
pub mod fleet;
pub mod gate;
pub mod hold;
pub mod ids;
pub mod json;
pub mod judge;
pub mod ledger;
pub mod memory;
pub mod notify;
pub mod policy;
pub mod prices;
pub mod quality;
pub mod redact;
mod refusal;
pub mod replay;
mod restrictions;
pub mod retention;
pub mod severity;
pub mod spans;
mod subject;
pub mod text;
pub mod values;

pub use backdate::backdate;
pub use config::Config;
pub use refusal::Refusal;
pub use restrictions::Restrictions;
pub use subject::Subject;
