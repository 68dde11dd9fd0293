//! The four roles.

mod options;

pub use fleetward_backends::{Cluster, Location};
pub use options::{Options, Role};
