//! What the tasks stand on. The fault suite starts its services with it too.

pub mod command;
pub mod folders;
pub mod interrupt;
pub mod lock;
pub mod services;
pub mod tools;
pub mod wait;
