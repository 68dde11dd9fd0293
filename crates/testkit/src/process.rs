//! A `fleetward serve` process.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};

/// Long enough for a loaded machine.
const START_PATIENCE: Duration = Duration::from_mins(2);
const POLL_EVERY: Duration = Duration::from_millis(25);

/// Dropping it is `kill -9`.
pub struct Serve {
    pub url: String,
    child: Child,
    log: PathBuf,
}

impl Serve {
    /// Returns once the process says where it listens. All of its output goes to the file `log`.
    pub async fn start(command: &mut Command, log: PathBuf) -> Result<Self> {
        let file = File::create(&log)?;
        let child = command.stdout(file.try_clone()?).stderr(file).spawn();
        let child = child.with_context(|| format!("cannot run {:?}", command.get_program()))?;
        let (mut serve, started) = (Self { url: String::new(), child, log }, Instant::now());
        loop {
            let log = serve.log()?;
            let said = log.split_once("listening on ").map(|(_, rest)| rest);
            if let Some((url, _)) = said.and_then(|rest| rest.split_once(char::is_whitespace)) {
                url.clone_into(&mut serve.url);
                return Ok(serve);
            }
            if let Some(status) = serve.exit_status()? {
                bail!("the server ended ({status}): {}", serve.log()?);
            }
            ensure!(started.elapsed() < START_PATIENCE, "the server does not listen: {log}");
            tokio::time::sleep(POLL_EVERY).await;
        }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// Does nothing once the process has ended, since its id may then be a stranger's.
    pub fn signal(&mut self, signal: Signal) -> Result<()> {
        if self.exit_status()?.is_none() {
            kill_process(self.pid(), signal)?;
        }
        Ok(())
    }

    /// `None` while it runs.
    pub fn exit_status(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.child.try_wait()?)
    }

    pub fn log(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(&self.log)?).into_owned())
    }
}

impl Drop for Serve {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A figure of a process's memory, such as `VmHWM`. `None` where there is no `/proc`.
pub fn kilobytes(process: impl std::fmt::Display, figure: &str) -> Option<usize> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.split_once(&format!("{figure}:"))?.1.split_whitespace().next()?.parse().ok()
}

/// The `fleetward` binary that lies beside this program.
pub fn program() -> Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name("fleetward"))
}
