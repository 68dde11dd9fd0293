//! What the tests, the benchmark and the fault suite share. It is no part of the product.

mod backend;
mod process;
mod relay;
mod sql;

pub use backend::Backend;
pub use process::{Serve, kilobytes, program};
pub use relay::{Condition, Relay};
pub use sql::Database;
