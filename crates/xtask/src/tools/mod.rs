//! The programs that tasks need: where to look for each, and how to install it.

mod installer;
pub mod kafka_jars;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs};

use anyhow::{Result, bail};

use self::installer::Installer::{self, Apt, Conda, Go};
use crate::command::Run;
use crate::{folders, interrupt};

pub const POSTGRES: Tool = Tool {
    name: "PostgreSQL",
    program: "postgres",
    formula: "postgresql",
    installers: &[Apt("postgresql"), Conda("postgresql")],
    is_usable: |_| true,
};

pub const REDIS: Tool = Tool {
    name: "Redis",
    program: "redis-server",
    formula: "redis",
    installers: &[Apt("redis-server"), Conda("redis-server")],
    is_usable: |_| true,
};

pub const ALERTMANAGER: Tool = Tool {
    name: "Alertmanager",
    program: "prometheus-alertmanager",
    formula: "alertmanager",
    installers: &[Apt("prometheus-alertmanager")],
    is_usable: |_| true,
};

pub const JAVA: Tool = Tool {
    name: "Java 17 or later",
    program: "java",
    formula: "openjdk",
    installers: &[Apt("default-jre-headless"), Conda("openjdk>=17")],
    is_usable: |java| {
        let banner = Command::new(java).arg("--version").read();
        banner.is_ok_and(|banner| major_version(&banner) >= Some(17))
    },
};

pub const MAVEN: Tool = Tool {
    name: "Maven",
    program: "mvn",
    formula: "maven",
    installers: &[Apt("maven"), Conda("maven")],
    is_usable: |_| true,
};

pub const PYTHON: Tool = Tool {
    name: "Python 3.11 or later, with venv",
    program: "python3",
    formula: "python",
    installers: &[Apt("python3-venv"), Conda("python=3.11")],
    is_usable: |python| {
        let test = "import ensurepip, sys; assert sys.version_info >= (3, 11)";
        Command::new(python).args(["-c", test]).read().is_ok()
    },
};

pub const NODE: Tool = Tool {
    name: "Node.js 20 or later, with npm",
    program: "node",
    formula: "node",
    installers: &[Conda("nodejs=20"), Apt("npm")],
    is_usable: |node| {
        let banner = Command::new(node).arg("--version").read();
        banner.is_ok_and(|banner| major_version(&banner) >= Some(20))
    },
};

// Tests find it on `PATH`. Older releases of Debian have it only with the server.
pub const PROMTOOL: Tool = Tool {
    name: "promtool",
    program: "promtool",
    formula: "prometheus",
    installers: &[Apt("promtool"), Apt("prometheus")],
    is_usable: |_| true,
};

pub const CHROMIUM: Tool = Tool {
    name: "Chromium",
    program: "chromium",
    formula: "chromium",
    installers: &[Apt("chromium")],
    is_usable: |_| true,
};

// It comes with the controller manager.
pub const KUBERNETES: Tool = Tool {
    name: "Kubernetes's API server",
    program: "kube-apiserver",
    formula: "kubernetes-server",
    installers: &[Conda("kubernetes-server=1.34")],
    is_usable: |_| true,
};

pub const ETCD: Tool = Tool {
    name: "etcd",
    program: "etcd",
    formula: "etcd",
    installers: &[Conda("etcd"), Apt("etcd-server")],
    is_usable: |_| true,
};

pub const HELM: Tool = Tool {
    name: "Helm 4 or later",
    program: "helm",
    formula: "helm",
    installers: &[Conda("kubernetes-helm=4")],
    is_usable: |helm| {
        let banner = Command::new(helm).args(["version", "--short"]).read();
        banner.is_ok_and(|banner| major_version(&banner) >= Some(4))
    },
};

pub const COMPOSE: Tool = Tool {
    name: "Docker Compose",
    program: "docker-compose",
    formula: "docker-compose",
    installers: &[Conda("docker-compose")],
    is_usable: |_| true,
};

pub const SQLITE: Tool = Tool {
    name: "SQLite's shell",
    program: "sqlite3",
    formula: "sqlite",
    installers: &[Apt("sqlite3"), Conda("sqlite")],
    is_usable: |_| true,
};

// Pinned, so that a new release's opinions cannot fail an unchanged tree.
pub const BUF: Tool = Tool {
    name: "buf",
    program: "buf",
    formula: "buf",
    installers: &[Conda("buf=1.66"), Go("github.com/bufbuild/buf/cmd/buf@v1.66.0")],
    is_usable: |_| true,
};

pub const OPA: Tool = Tool {
    name: "Open Policy Agent",
    program: "opa",
    formula: "opa",
    installers: &[Conda("opa"), Go("github.com/open-policy-agent/opa@v1.17.0")],
    is_usable: |_| true,
};

pub const NGINX: Tool = Tool {
    name: "nginx",
    program: "nginx",
    formula: "nginx",
    installers: &[Conda("nginx"), Apt("nginx-light")],
    is_usable: |_| true,
};

/// For the peers that need it.
pub const NEWER_PYTHON: Tool = Tool {
    name: "Python 3.12",
    program: "python3.12",
    formula: "python",
    installers: &[Conda("python=3.12"), Apt("python3.12-venv")],
    is_usable: |python| Command::new(python).args(["-c", "import ensurepip"]).read().is_ok(),
};

const DEBIAN_POSTGRES_VERSIONS: &str = "/usr/lib/postgresql";
const HOMEBREW_KEGS: [&str; 3] =
    ["/opt/homebrew/opt", "/usr/local/opt", "/home/linuxbrew/.linuxbrew/opt"];

pub struct Tool {
    /// What people call it.
    name: &'static str,
    program: &'static str,
    /// Its name in Homebrew.
    formula: &'static str,
    /// In order of preference.
    installers: &'static [Installer],
    is_usable: fn(&Path) -> bool,
}

impl Tool {
    pub fn find_or_install(&self) -> Result<PathBuf> {
        // Package managers refuse to run twice at once.
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _turn = ONE_AT_A_TIME.lock();
        let prefix = folders::cache()?.join("tools").join(self.program);
        if let Some(program) = self.find(&prefix) {
            return Ok(program);
        }
        for installer in self.installers.iter().filter(|installer| installer.is_available()) {
            eprintln!("Installing {}: {installer}", self.name);
            match installer.install(&prefix) {
                Ok(()) => {
                    if let Some(program) = self.find(&prefix) {
                        return Ok(program);
                    }
                }
                Err(error) => {
                    interrupt::check()?;
                    eprintln!("warning: {error:#}");
                }
            }
        }
        let ways: String = self.installers.iter().map(|way| format!("\n  {way}")).collect();
        bail!(
            "{} is needed, but was not found and could not be installed. \
             Put `{}` on PATH, for example with one of:{ways}\n  brew install {}",
            self.name,
            self.program,
            self.formula
        )
    }

    fn find(&self, prefix: &Path) -> Option<PathBuf> {
        // Debian and Homebrew keep versioned packages off PATH.
        let debian = newest_first(DEBIAN_POSTGRES_VERSIONS, |_| true);
        let homebrew = HOMEBREW_KEGS
            .into_iter()
            .flat_map(|kegs| newest_first(kegs, |keg| keg.split('@').next() == Some(self.formula)));
        let prefixes = debian.into_iter().chain(homebrew).chain([prefix.to_owned()]);

        path_folders()
            .into_iter()
            .chain(prefixes.map(|prefix| prefix.join("bin")))
            .filter_map(|folder| which::which(folder.join(self.program)).ok())
            .find(|program| (self.is_usable)(program))
    }
}

pub fn path_folders() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect()
}

/// The entries of `folder` with a wanted name, ordered by the version in that name.
fn newest_first(folder: &str, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| is_wanted(name))
        .collect();
    names.sort_by_key(|name| major_version(name));
    names.iter().rev().map(|name| Path::new(folder).join(name)).collect()
}

/// The first number in `text`.
fn major_version(text: &str) -> Option<u32> {
    text.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::major_version;

    #[test]
    fn versions_are_read_from_banners_and_folder_names() {
        assert_eq!(major_version("openjdk 17.0.15 2025-04-15"), Some(17));
        assert_eq!(major_version("postgresql@16"), Some(16));
        assert_eq!(major_version("9.6"), Some(9));
        assert_eq!(major_version("redis"), None);
    }
}
