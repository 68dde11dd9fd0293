//! Running other programs to completion.

use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, io};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};

use crate::{folders, interrupt, wait};

/// The cargo that started us, in the workspace's root.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(folders::workspace());
    // `cargo run` describes xtask in these. Some build scripts watch them, and would run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    cargo
}

pub trait Run {
    /// Runs the command in plain view, and ends it if we are interrupted.
    fn run(&mut self) -> Result<()>;

    /// Like [`Run::run`], but keeps our standard output clean for `eval`.
    fn run_on_stderr(&mut self) -> Result<()>;

    /// Returns what a brief command prints. Its complaints are shown only if it fails.
    fn read(&mut self) -> Result<String>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        interrupt::check()?;
        let mut child = self.spawn().with_context(|| format!("cannot run `{}`", describe(self)))?;
        let finished = wait::until(Duration::MAX, || {
            interrupt::check()?;
            Ok(child.try_wait()?.is_some())
        });
        if finished.is_err() {
            kill_process(Pid::from_child(&child), Signal::TERM)?;
        }
        let status = child.wait()?;
        ensure!(status.success(), "`{}` failed ({status})", describe(self));
        finished
    }

    fn run_on_stderr(&mut self) -> Result<()> {
        self.stdin(Stdio::null()).stdout(io::stderr()).run()
    }

    fn read(&mut self) -> Result<String> {
        let output = self.output().with_context(|| format!("cannot run `{}`", describe(self)))?;
        let stdout = String::from_utf8_lossy(&output.stdout);
        ensure!(
            output.status.success(),
            "`{}` failed ({}):\n{stdout}{}",
            describe(self),
            output.status,
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(stdout.trim().to_owned())
    }
}

fn describe(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}
