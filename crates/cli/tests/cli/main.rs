//! The real binary, against a real `fleetward serve`.

#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "a test's helpers fail as the test does")]

mod demo;
mod docs;
mod errors;
mod escalations;
mod harness;
mod history;
mod hook;
mod ledger;
mod litellm;
mod orders;
mod otlp;
mod policy;
mod replay;
mod report;
mod samples;
mod serve;
mod tokens;
