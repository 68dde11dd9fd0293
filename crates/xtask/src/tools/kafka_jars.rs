//! Kafka's jars, fetched once through Maven.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use super::{MAVEN, path_folders};
use crate::command::Run;
use crate::folders;

const VERSION: &str = "4.1.0";
const POM: &str = include_str!("kafka-pom.xml");
const COPY_DEPENDENCIES: &str =
    "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies";

/// Returns the folder that holds the broker and everything it depends on.
pub fn find_or_fetch(java: &Path) -> Result<PathBuf> {
    let cache = folders::cache()?;
    let jars = cache.join(format!("kafka-{VERSION}"));
    if jars.exists() {
        return Ok(jars);
    }

    let maven = MAVEN.find_or_install()?;
    eprintln!("Fetching Apache Kafka {VERSION}");
    // Fetched aside and renamed, so that half a download is never taken for the whole.
    fs::create_dir_all(&cache).with_context(|| format!("cannot create {}", cache.display()))?;
    let staging = tempfile::tempdir_in(&cache)?;
    fs::write(staging.path().join("pom.xml"), POM)?;
    let java_first = java.parent().map(Path::to_owned).into_iter().chain(path_folders());
    Command::new(maven)
        .current_dir(&staging)
        .env("PATH", env::join_paths(java_first)?)
        .args(["--batch-mode", "--quiet", COPY_DEPENDENCIES])
        .args(["-DincludeScope=runtime", "-DoutputDirectory=jars"])
        .arg(format!("-Dkafka.version={VERSION}"))
        .run_on_stderr()?;

    match fs::rename(staging.path().join("jars"), &jars) {
        Err(error) if !jars.exists() => Err(error).context("cannot store Kafka's jars"),
        // Losing the race to another process is as good as winning it.
        _ => Ok(jars),
    }
}
