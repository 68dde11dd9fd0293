//! The policy, from the text of a configuration to a verdict. Commands here are only ever data.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail as the test does")]

mod contracts;
mod corpus;
mod defaults;
mod identity;
mod rules;
mod safeguards;
mod support;
