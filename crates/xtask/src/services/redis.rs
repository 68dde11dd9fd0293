//! Redis, in memory only.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::net::{self, HOST};
use crate::tools;

pub struct Redis {
    program: PathBuf,
}

impl Redis {
    pub fn find_or_install() -> Result<Self> {
        Ok(Self { program: tools::REDIS.find_or_install()? })
    }

    /// Returns the command that serves from `home`.
    pub fn prepare(&self, home: &Path, port: u16) -> Command {
        let mut server = Command::new(&self.program);
        server.args(["--bind", &HOST.to_string(), "--port", &port.to_string()]);
        server.args(["--save", "", "--dir"]).arg(home);
        server
    }
}

pub fn url(port: u16) -> String {
    format!("redis://{HOST}:{port}")
}

pub fn is_ready(port: u16) -> bool {
    net::exchange(port, b"PING\r\n").is_ok_and(|reply| &reply == b"+PONG")
}
