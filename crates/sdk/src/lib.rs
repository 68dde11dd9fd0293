#![doc = include_str!("../../../docs/rust-sdk.md")]

mod agent;
mod bearer;
mod client;
mod connection;
mod event;
mod link;
mod memory;
mod permit;
mod refusal;
mod remediator;
mod run;
mod settings;

pub use agent::{Agent, AgentBuilder};
pub use bearer::Bearer;
pub use client::{Client, FlushError};
pub use connection::{Connection, ConnectionError, Gateway, Operator, data_folder};
pub use event::{Call, Event};
pub use fleetward_proto as proto;
pub use memory::Recall;
pub use permit::{Guidance, Permit};
pub use refusal::Refusal;
pub use remediator::{
    RemediatorListener, RemedyError, serve_remediator, serve_remediator_with_undo,
};
pub use run::{Run, RunBuilder};
pub use settings::Settings;
pub use tokio_util::sync::CancellationToken;
