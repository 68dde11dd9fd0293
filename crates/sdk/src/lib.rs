//! The Rust SDK for agents guarded by Fleetward.

mod connection;

pub use connection::{Bearer, Connection, ConnectionError, Gateway, Operator, data_folder};
