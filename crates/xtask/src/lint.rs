//! `cargo xtask lint`.

use std::process::Command;

use anyhow::Result;

use crate::command::{Run, cargo};
use crate::side_by_side::side_by_side;
use crate::{clients, folders, tools};

/// The quick checks come first.
pub fn run() -> Result<()> {
    cargo().args(["fmt", "--all", "--check"]).run()?;

    let buf = tools::BUF.find_or_install()?;
    let proto = folders::workspace().join("proto");
    Command::new(&buf).arg("lint").arg(&proto).run()?;
    Command::new(&buf).args(["format", "--diff", "--exit-code"]).arg(&proto).run()?;

    let clippy = ["clippy", "--workspace", "--all-targets", "--", "--deny", "warnings"];
    side_by_side(|| clients::check("lint"), || cargo().args(clippy).run())
}
