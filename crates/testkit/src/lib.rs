//! What the tests, the benchmark and the fault suite share. It is no part of the product.

mod process;
mod relay;
mod sql;

pub use process::{Serve, kilobytes};
pub use relay::{Condition, Relay};
pub use sql::Database;
