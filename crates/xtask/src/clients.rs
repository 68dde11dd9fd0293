//! The Python and TypeScript code. Each folder has a `check` script that installs what it needs.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::command::Run;
use crate::services::Services;
use crate::{folders, tools};

const FOLDERS: [&str; 5] =
    ["sdks/python", "sdks/typescript", "tests/console", "tests/integrations", "tests/mcp"];
/// The one whose tests need the services.
const DEPLOYMENT: &str = "tests/deploy";

/// `task` is `lint` or `test`. Tests run against the debug binary, which must be built.
pub fn check(task: &str) -> Result<()> {
    let mut programs = vec![tools::PYTHON.find_or_install()?, tools::NODE.find_or_install()?];
    if task == "test" && env::var_os("CHROMIUM").is_none() {
        programs.push(tools::CHROMIUM.find_or_install()?);
    }
    let mut folders = FOLDERS.into_iter().chain((task == "lint").then_some(DEPLOYMENT));
    folders.try_for_each(|folder| script(folder, task, &programs)?.run())
}

/// Tests the chart, the compose file and the operator's manual.
pub fn test_deployment(services: &Services) -> Result<()> {
    use tools::{COMPOSE, ETCD, HELM, JAVA, KUBERNETES, POSTGRES, PYTHON, REDIS, SQLITE};
    let programs = [HELM, KUBERNETES, ETCD, COMPOSE, POSTGRES, PYTHON, JAVA, REDIS, SQLITE];
    let programs: Vec<_> = programs.iter().map(|it| it.find_or_install()).collect::<Result<_>>()?;
    script(DEPLOYMENT, "test", &programs)?
        .env("KAFKA_JARS", tools::kafka_jars::find_or_fetch(&JAVA.find_or_install()?)?)
        .envs(services.urls().variables("FLEETWARD_TEST"))
        .run()
}

/// A folder's `check`, with `programs` first on its `PATH`.
fn script(folder: &str, task: &str, programs: &[PathBuf]) -> Result<Command> {
    let theirs = programs.iter().filter_map(|program| Some(program.parent()?.to_owned()));
    let folder = folders::workspace().join(folder);
    let mut script = Command::new(folder.join("check"));
    script
        .arg(task)
        .current_dir(folder)
        .env("PATH", env::join_paths(theirs.chain(tools::path_folders()))?)
        .env("FLEETWARD_BIN", folders::target().join("debug/fleetward"));
    Ok(script)
}
