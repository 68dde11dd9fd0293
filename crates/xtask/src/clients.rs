//! The Python and TypeScript code. Each folder has a `check` script that installs what it needs.

use std::env;
use std::process::Command;

use anyhow::Result;

use crate::command::Run;
use crate::{folders, tools};

const FOLDERS: [&str; 5] =
    ["sdks/python", "sdks/typescript", "tests/console", "tests/integrations", "tests/mcp"];

/// `task` is `lint` or `test`. Tests run against the debug binary, which must be built.
pub fn check(task: &str) -> Result<()> {
    let mut programs = vec![tools::PYTHON.find_or_install()?, tools::NODE.find_or_install()?];
    if task == "test" && env::var_os("CHROMIUM").is_none() {
        programs.push(tools::CHROMIUM.find_or_install()?);
    }
    let theirs = programs.iter().filter_map(|program| Some(program.parent()?.to_owned()));
    let path = env::join_paths(theirs.chain(tools::path_folders()))?;
    FOLDERS.iter().map(|folder| folders::workspace().join(folder)).try_for_each(|folder| {
        Command::new(folder.join("check"))
            .arg(task)
            .current_dir(folder)
            .env("PATH", &path)
            .env("FLEETWARD_BIN", folders::target().join("debug/fleetward"))
            .run()
    })
}
