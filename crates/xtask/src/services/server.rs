//! One server process, known by its files so that another process can stop it later.
//!
//! A recorded pid proves nothing: after a crash or a reboot it may be a stranger's. So the server
//! inherits a lock on its log file, and its pid is signalled only while that lock is held.

use std::borrow::BorrowMut;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};

use crate::{interrupt, lock, wait};

/// Generous, since a busy machine starts a JVM slowly. A server that exits is noticed at once.
const START_PATIENCE: Duration = Duration::from_secs(180);
const STOP_PATIENCE: Duration = Duration::from_secs(30);
const LOG_LINES_SHOWN: usize = 30;

#[derive(Clone, Copy)]
pub struct Kind {
    pub name: &'static str,
    /// The quickest way to end it.
    pub stop_signal: Signal,
}

pub struct Server {
    kind: Kind,
    home: PathBuf,
    log_file: PathBuf,
    pid_file: PathBuf,
}

impl Server {
    pub fn new(kind: Kind, folder: &Path) -> Self {
        let home = folder.join(kind.name);
        Self {
            kind,
            log_file: home.with_extension("log"),
            pid_file: home.with_extension("pid"),
            home,
        }
    }

    /// The folder for the server's own data.
    pub fn home(&self) -> &Path {
        &self.home
    }

    pub fn create_home(&self) -> Result<&Path> {
        fs::create_dir(&self.home)
            .with_context(|| format!("cannot create {}", self.home.display()))?;
        Ok(&self.home)
    }

    pub fn spawn(&self, mut command: impl BorrowMut<Command>) -> Result<Child> {
        let command = command.borrow_mut();
        let log = File::create(&self.log_file)?;
        log.lock()?;
        command.current_dir(&self.home).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let process = command.spawn();
        // Closes our copies of the log, leaving the lock to the server.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let mut process = process.with_context(|| format!("cannot start {}", self.kind.name))?;
        if let Err(error) = fs::write(&self.pid_file, process.id().to_string()) {
            process.kill()?;
            return Err(error).context(format!("cannot write {}", self.pid_file.display()));
        }
        Ok(process)
    }

    pub fn wait_until_ready(&self, mut process: Child, is_ready: impl Fn() -> bool) -> Result<()> {
        wait::until(START_PATIENCE, || {
            interrupt::check()?;
            if let Some(status) = process.try_wait()? {
                bail!("it stopped ({status})");
            }
            Ok(is_ready())
        })
        .or_else(|error| {
            bail!("{} did not start: {error}. Its log ends:\n{}", self.kind.name, self.log_tail())
        })
    }

    pub fn is_running(&self) -> Result<bool> {
        match File::open(&self.log_file) {
            Ok(log) => Ok(!lock::try_acquire(&log)?),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(error) => Err(error).context(format!("cannot open {}", self.log_file.display())),
        }
    }

    /// Returns once the server and all of its children are gone.
    pub fn stop(&self) -> Result<()> {
        self.signal_and_wait().with_context(|| format!("cannot stop {}", self.kind.name))
    }

    fn signal_and_wait(&self) -> Result<()> {
        if !self.is_running()? {
            return Ok(());
        }
        let pid: u32 = fs::read_to_string(&self.pid_file)?.parse()?;
        let pid = Pid::from_raw(pid.try_into()?).context("its recorded pid is zero")?;
        // Signal on every round: a server that is just starting may not be listening yet.
        wait::until(STOP_PATIENCE, || {
            if !self.is_running()? {
                return Ok(true);
            }
            match kill_process(pid, self.kind.stop_signal) {
                Ok(()) | Err(Errno::SRCH) => Ok(false),
                Err(error) => Err(error.into()),
            }
        })
    }

    fn log_tail(&self) -> String {
        let log = fs::read(&self.log_file).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let earlier = log.lines().count().saturating_sub(LOG_LINES_SHOWN);
        log.lines().skip(earlier).collect::<Vec<_>>().join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KIND: Kind = Kind { name: "example", stop_signal: Signal::KILL };

    fn start(folder: &Path, script: &str) -> (Server, Child) {
        let server = Server::new(KIND, folder);
        server.create_home().unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", script]);
        let process = server.spawn(shell).unwrap();
        (server, process)
    }

    #[test]
    fn the_files_are_enough_to_stop_a_server() {
        let folder = tempfile::tempdir().unwrap();
        let (server, mut process) = start(folder.path(), "exec sleep 60");
        assert!(server.is_running().unwrap());

        Server::new(KIND, folder.path()).stop().unwrap();

        assert!(!process.wait().unwrap().success());
    }

    #[test]
    fn a_reused_pid_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let mut stranger = Command::new("sleep").arg("60").spawn().unwrap();
        let server = Server::new(KIND, folder.path());
        fs::write(&server.pid_file, stranger.id().to_string()).unwrap();
        fs::write(&server.log_file, "").unwrap();

        server.stop().unwrap();

        assert_eq!(stranger.try_wait().unwrap(), None);
        stranger.kill().unwrap();
        stranger.wait().unwrap();
    }

    #[test]
    fn a_failed_start_shows_the_log() {
        let folder = tempfile::tempdir().unwrap();
        let (server, process) = start(folder.path(), "echo port taken; exit 3");

        let error = server.wait_until_ready(process, || false).unwrap_err();

        assert_eq!(
            error.to_string(),
            "example did not start: it stopped (exit status: 3). Its log ends:\nport taken"
        );
    }
}
