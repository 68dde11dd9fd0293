//! Postgres, with its durability settings left alone so that benchmarks stay honest.

use std::fs;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use rustix::process::geteuid;

use super::net::HOST;
use crate::command::Run;
use crate::tools;

const SUPERUSER: &str = "postgres";

pub struct Postgres {
    /// The server's own path, with links resolved: `initdb` lies beside it.
    program: PathBuf,
    /// Set when we are root, as whom Postgres refuses to run.
    account: Option<Account>,
}

impl Postgres {
    pub fn find_or_install() -> Result<Self> {
        Ok(Self {
            program: tools::POSTGRES.find_or_install()?.canonicalize()?,
            account: geteuid().is_root().then(Account::unprivileged).transpose()?,
        })
    }

    /// Creates a database cluster in `home` and returns the command that serves it.
    pub fn prepare(&self, home: &Path, port: u16) -> Result<Command> {
        if let Some(Account { user, group }) = self.account {
            chown(home, Some(user), Some(group))?;
        }
        self.command("initdb", home)
            .args(["--username", SUPERUSER, "--auth=trust"])
            .args(["--encoding=UTF8", "--locale=C", "--no-sync"])
            .read()
            .with_context(|| format!("cannot create a database in {}", home.display()))?;

        let mut server = self.command("postgres", home);
        server.args(["-h", &HOST.to_string(), "-p", &port.to_string()]);
        // Tests run in parallel, each with several pools.
        server.args(["-c", "max_connections=400"]);
        // The default folder for sockets belongs to the system's own Postgres.
        server.args(["-c", "unix_socket_directories="]);
        Ok(server)
    }

    fn command(&self, name: &str, home: &Path) -> Command {
        let mut command = Command::new(self.program.with_file_name(name));
        // On macOS the server aborts unless a valid locale is set.
        command.arg("-D").arg(home).current_dir(home).env("LC_ALL", "C");
        if let Some(Account { user, group }) = self.account {
            command.uid(user).gid(group);
        }
        command
    }
}

pub fn url(port: u16) -> String {
    format!("postgres://{SUPERUSER}@{HOST}:{port}/postgres")
}

/// Reads the status line that `pg_ctl --wait` goes by.
pub fn is_ready(home: &Path) -> bool {
    fs::read_to_string(home.join("postmaster.pid"))
        .is_ok_and(|status| status.lines().any(|line| line.trim() == "ready"))
}

#[derive(Clone, Copy)]
struct Account {
    user: u32,
    group: u32,
}

impl Account {
    fn unprivileged() -> Result<Self> {
        Self::named("postgres")
            .or_else(|_| Self::named("nobody"))
            .context("Postgres refuses to run as root, and there is no user `postgres` or `nobody`")
    }

    fn named(name: &str) -> Result<Self> {
        let id =
            |flag| -> Result<u32> { Ok(Command::new("id").args([flag, name]).read()?.parse()?) };
        Ok(Self { user: id("-u")?, group: id("-g")? })
    }
}
