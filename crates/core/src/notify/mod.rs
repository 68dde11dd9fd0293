//! Notifications: who is told of what is open, and when.
//!
//! Nothing here reacts to events. [`review`] compares what is [`Open`] now with the [`Group`]s that
//! each receiver has been told of, and returns the messages that make up the difference. So anyone
//! may repeat it at any time, and a crash or the end of a silence needs no code of its own.

mod filter;
pub mod formats;
mod group;
mod open;
mod receiver;
mod review;
mod settings;

pub use self::filter::{check_filter, describe_filter, matches};
pub use self::group::{Group, test_messages};
pub use self::open::Open;
pub use self::receiver::{Address, Receiver, Secret};
pub use self::review::{Changes, review};
pub use self::settings::{Destination, Heartbeat, Notifications};
