//! Chores that mostly wait, on downloads or on servers, share the machine.

use std::thread;

use anyhow::{Result, anyhow};

/// Both run to their end, so that neither leaves a process behind.
pub fn side_by_side(
    one: impl FnOnce() -> Result<()> + Send,
    other: impl FnOnce() -> Result<()>,
) -> Result<()> {
    thread::scope(|scope| {
        let (one, other) = (scope.spawn(one), other());
        one.join().unwrap_or_else(|_| Err(anyhow!("a chore panicked"))).and(other)
    })
}
