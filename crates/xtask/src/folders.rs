//! Where things are kept.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::process::geteuid;

pub fn workspace() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.ancestors().nth(2).unwrap_or(xtask)
}

/// Where cargo builds.
pub fn target() -> PathBuf {
    workspace().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// Holds what should outlive `cargo clean`: downloads, and the services that `up` left running.
pub fn cache() -> Result<PathBuf> {
    let base = match env::var_os("XDG_CACHE_HOME").map(PathBuf::from) {
        Some(folder) if folder.is_absolute() => folder,
        // Postgres then runs as another user, who cannot see into root's home.
        _ if geteuid().is_root() => PathBuf::from("/var/cache"),
        _ => env::home_dir().context("neither HOME nor XDG_CACHE_HOME is set")?.join(".cache"),
    };
    Ok(base.join("fleetward-xtask"))
}
