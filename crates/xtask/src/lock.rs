//! Advisory file locks, which the kernel releases however their holder ends.

use std::fs::{File, TryLockError};

use anyhow::{Context, Result};

/// Locks `file` until it is closed, or returns false if someone else holds it.
pub fn try_acquire(file: &File) -> Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error).context("cannot lock a file"),
    }
}
