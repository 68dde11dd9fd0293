//! `cargo xtask up` and `down`: one set of services per checkout, which outlives the command.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::services::{self, Services};
use crate::{folders, interrupt, lock, wait};

pub fn up() -> Result<()> {
    let (folder, _turn) = claim_folder()?;
    let exports_file = folder.join("exports");

    let exports = if exports_file.exists() && services::all_running(&folder)? {
        eprintln!("Already running");
        fs::read_to_string(&exports_file)?
    } else {
        services::remove(&folder)?;
        let services = Services::start_detached(folder.clone())?;
        let exports: String = services
            .urls()
            .variables("FLEETWARD")
            .map(|(name, value)| format!("export {name}={value}\n"))
            .collect();
        fs::write(&exports_file, &exports)?;
        services.leave_running();
        exports
    };

    eprintln!("Data and logs are in {}; stop with `cargo xtask down`", folder.display());
    print!("{exports}");
    Ok(())
}

pub fn down() -> Result<()> {
    let (folder, _turn) = claim_folder()?;
    if folder.exists() {
        services::remove(&folder)?;
        eprintln!("Stopped the services and removed their data");
    } else {
        eprintln!("Nothing is running");
    }
    Ok(())
}

/// This checkout's folder, and a lock that makes concurrent commands take turns.
fn claim_folder() -> Result<(PathBuf, File)> {
    let parent = folders::cache()?.join("services");
    fs::create_dir_all(&parent).with_context(|| format!("cannot create {}", parent.display()))?;

    let turn = File::create(parent.join("lock"))?;
    wait::until(Duration::MAX, || {
        interrupt::check()?;
        lock::try_acquire(&turn)
    })?;

    let checkout = folders::workspace().to_string_lossy().replace('/', "+");
    Ok((parent.join(checkout), turn))
}
