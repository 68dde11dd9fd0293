//! Apache Kafka: one KRaft node, run straight from its jars.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::net::{self, HOST};
use super::secured::Listeners;
use crate::command::Run;
use crate::tools;

const SETTINGS: &str = include_str!("kafka.properties");
const SETTINGS_FILE: &str = "server.properties";

/// Any 16 bytes in base64 will do, as the node never meets another.
const CLUSTER_ID: &str = "ZmxlZXR3YXJkLWxvY2FsIQ";

pub struct Kafka {
    java: PathBuf,
    jars: PathBuf,
}

impl Kafka {
    pub fn find_or_install() -> Result<Self> {
        let java = tools::JAVA.find_or_install()?;
        let jars = tools::kafka_jars::find_or_fetch(&java)?;
        Ok(Self { java, jars })
    }

    /// Formats storage in `home` and returns the command that serves it.
    pub fn prepare(
        &self,
        home: &Path,
        port: u16,
        controller_port: u16,
        secured: &Listeners,
    ) -> Result<Command> {
        let (broker, controller) = (address(port), address(controller_port));
        let secured = secured.settings();
        let settings = format!(
            "{SETTINGS}\n\
             listeners=PLAINTEXT://{broker},CONTROLLER://{controller},{secured}\n\
             controller.quorum.voters=1@{controller}\n"
        );
        fs::write(home.join(SETTINGS_FILE), settings)?;

        self.java(home)
            // Too short a run for the optimising compiler to pay off.
            .arg("-XX:TieredStopAtLevel=1")
            .args(["kafka.tools.StorageTool", "format"])
            .args(["--cluster-id", CLUSTER_ID, "--config", SETTINGS_FILE])
            .args(Listeners::scram_users())
            .read()?;

        let mut server = self.java(home);
        server.args(["kafka.Kafka", SETTINGS_FILE]);
        Ok(server)
    }

    fn java(&self, home: &Path) -> Command {
        let mut java = Command::new(&self.java);
        java.current_dir(home).arg("-cp").arg(self.jars.join("*"));
        java.args(["-Xmx512m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]);
        // A killed JVM must leave nothing outside its home.
        java.args(["-XX:-UsePerfData", "-Djava.io.tmpdir=."]);
        java
    }
}

/// Adds to the settings of a node that is prepared in `home`. The last value of a key counts.
pub fn amend(home: &Path, settings: &str) -> Result<()> {
    let file = home.join(SETTINGS_FILE);
    Ok(fs::write(&file, fs::read_to_string(&file)? + "\n" + settings)?)
}

pub fn address(port: u16) -> String {
    format!("{HOST}:{port}")
}

/// The port opens early, but requests are answered only once the broker has joined its cluster.
pub fn is_ready(port: u16) -> bool {
    const API_VERSIONS_REQUEST: &[u8] = &[
        0, 0, 0, 10, // length
        0, 18, 0, 0, // ApiVersions, version 0
        0, 0, 0, 7, // correlation id
        0, 0, // an empty client id
    ];
    // A length, the same correlation id, and no error.
    matches!(net::exchange(port, API_VERSIONS_REQUEST), Ok([_, _, _, _, 0, 0, 0, 7, 0, 0]))
}
