//! The roles, written once against [`fleetward_backends`].
//!
//! The gateway admits events to the log and answers checks. Detector workers read the log and
//! publish findings. The gate rules on them. The recorder copies the log into SQL.

mod acts;
mod api;
mod append;
mod auth;
mod detector;
pub mod doctor;
mod gate;
mod gateway;
mod intake;
mod judges;
mod jwt;
mod lift;
mod listener;
mod litellm;
mod memory;
mod metrics;
mod operator;
mod options;
mod orders;
mod otlp;
mod plane;
mod recorder;
mod recorder_pace;
mod reloading;
mod replica;
mod retention;
mod secrets;
mod server;
mod severity;
mod shutdown;
mod stage;
mod telemetry;
mod tls;
mod vitals;
mod watermarks;

pub use api::{Failure, Outcome};
pub use auth::Caller;
pub use fleetward_backends::sql::{Bookmark, schema};
pub use fleetward_backends::{Cluster, Location, connect, keys};
pub use gateway::Gateway;
pub use judges::JudgeClient;
pub use operator::{Operator, desk};
pub use options::{Options, Role, Security};
pub use server::{Server, StartError, TaskDied};
