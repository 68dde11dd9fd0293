//! Timelines of what opens and closes, with the messages that they should make.

#![allow(clippy::unwrap_used, reason = "tests")]

mod desk;
mod formats;
mod grouping;
mod settings;
