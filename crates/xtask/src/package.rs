//! `cargo xtask package`: an archive for machines that have no Rust.

use std::env::consts::{ARCH, OS};
use std::process::Command;

use anyhow::Result;

use crate::command::{Run, cargo};
use crate::folders;

pub fn run() -> Result<()> {
    let (workspace, target) = (folders::workspace(), folders::target());
    cargo()
        .args(["build", "--release", "--locked", "--package=fleetward-cli", "--target-dir"])
        .arg(&target)
        .run_on_stderr()?;
    let archive =
        target.join(format!("fleetward-{}-{ARCH}-{OS}.tar.gz", env!("CARGO_PKG_VERSION")));
    let mut tar = Command::new("tar");
    tar.arg("-czf").arg(&archive);
    tar.arg("-C").arg(target.join("release")).arg("fleetward");
    tar.arg("-C").arg(workspace).args(["LICENSE", "README.md", "CHANGELOG.md", "docs"]);
    tar.run_on_stderr()?;
    println!("{}", archive.display());
    Ok(())
}
