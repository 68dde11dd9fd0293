//! Package managers, each used with the sources that its own configuration names.

use std::fmt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use rustix::process::geteuid;
use which::which;

use crate::command::Run;

/// A package manager, and the package to ask it for.
pub enum Installer {
    Apt(&'static str),
    Conda(&'static str),
    Go(&'static str),
}

impl Installer {
    pub fn is_available(&self) -> bool {
        match self {
            Self::Apt(_) => which("apt-get").is_ok() && apt_get().arg("--version").read().is_ok(),
            Self::Conda(_) => which("micromamba").is_ok(),
            Self::Go(_) => which("go").is_ok(),
        }
    }

    /// Apt installs for the whole system, the others into `prefix`.
    pub fn install(&self, prefix: &Path) -> Result<()> {
        match *self {
            Self::Apt(package) => {
                apt_get().arg("update").run_on_stderr()?;
                apt_get().args(["install", "--no-install-recommends", package]).run_on_stderr()
            }
            Self::Conda(package) => Command::new("micromamba")
                .args(["create", "--yes", "--quiet", "--override-channels"])
                .args(["--channel", "conda-forge", package, "--prefix"])
                .arg(prefix)
                .run_on_stderr(),
            Self::Go(package) => Command::new("go")
                .args(["install", package])
                .env("GOBIN", prefix.join("bin"))
                .run_on_stderr(),
        }
    }
}

/// The command that a person would type.
impl fmt::Display for Installer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Apt(package) => write!(f, "apt-get install {package}"),
            Self::Conda(package) => write!(f, "micromamba install -c conda-forge '{package}'"),
            Self::Go(package) => write!(f, "go install {package}"),
        }
    }
}

/// `apt-get` as root. It fails rather than ask for a password, or anything else.
fn apt_get() -> Command {
    let is_root = geteuid().is_root();
    let mut command = Command::new(if is_root { "env" } else { "sudo" });
    if !is_root {
        command.args(["--non-interactive", "env"]);
    }
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "--yes", "--quiet"]);
    command
}
