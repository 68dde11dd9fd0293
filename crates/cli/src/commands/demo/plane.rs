//! An embedded plane that leaves nothing behind.

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::{fs, io};

use fleetward::Connection;
use fleetward_proto::DEFAULT_ADDRESS;
use fleetward_server::keys::KeySource;
use fleetward_server::{Location, Options, Role, Server};
use miette::{IntoDiagnostic, Report, WrapErr};
use tempfile::TempDir;

use super::fleet::FALLBACK_MODEL;
use crate::error::Result;
use crate::plane::{self, Console};

const CONFIG_FILE: &str = "fleetward.yaml";

pub struct Plane {
    server: Server,
    console: Console,
    folder: TempDir,
}

impl Plane {
    pub async fn start(port: u16) -> Result<Self> {
        let folder =
            prepare_folder().into_diagnostic().wrap_err("cannot make a temporary folder")?;
        let options = Options {
            location: Location::Embedded(folder.path().into()),
            listen: (Ipv4Addr::LOCALHOST, port).into(),
            roles: Role::ALL.to_vec(),
            config: Some(folder.path().join(CONFIG_FILE)),
            token_folder: Some(folder.path().into()),
            admin_token: None,
            ledger_key: KeySource::Folder(folder.path().into()),
            security: Default::default(),
            remediators: Default::default(),
        };
        let (server, console, _) = plane::start(options, Vec::new()).await.map_err(Report::new)?;
        Ok(Self { server, console, folder })
    }

    /// With the tokens of the first start, whatever the environment says.
    pub fn connection(&self) -> Connection {
        Connection::new(self.server.address()).with_data_folder(self.folder())
    }

    pub async fn console_link(&self) -> Option<String> {
        self.console.link(&format!("http://{}", self.server.address()), self.folder()).await
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub async fn stop(self) {
        self.server.stop().await;
    }
}

pub fn usual_port_if_free() -> Option<u16> {
    Some(TcpListener::bind(DEFAULT_ADDRESS).ok()?.local_addr().ok()?.port())
}

fn prepare_folder() -> io::Result<TempDir> {
    let folder = TempDir::with_prefix("fleetward-demo-")?;
    let config = format!(
        "defaults:
  gate:
    reroute_to: {FALLBACK_MODEL}
limits:
  # Scripted models answer at once, and on a busy machine could outrun the detectors.
  detector_wait: 10s
"
    );
    fs::write(folder.path().join(CONFIG_FILE), config)?;
    Ok(folder)
}
