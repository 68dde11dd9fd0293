//! The SDK against the real plane.

#![allow(clippy::unwrap_used, reason = "the tests' helpers fail as the tests do")]

mod checks;
mod conformance;
mod delivery;
mod kills;
mod moving;
mod outage;
mod remediator;
mod support;
