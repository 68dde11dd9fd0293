//! Crashing a service, and starting it again on its data and its port.

use std::process::Command;

use anyhow::{Context, Result};

use super::Services;
use super::server::Server;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Kafka,
    Redis,
    Postgres,
}

/// How a server was started.
pub(super) struct Launch {
    pub(super) service: Service,
    pub(super) server: Server,
    pub(super) command: Command,
    pub(super) is_ready: Box<dyn Fn() -> bool + Send>,
}

impl Services {
    /// Ends it with no chance to save anything.
    pub fn crash(&mut self, service: Service) -> Result<()> {
        self.launch(service)?.server.stop()
    }

    /// Returns once it is ready for clients again.
    pub fn restart(&mut self, service: Service) -> Result<()> {
        let Launch { server, command, is_ready, .. } = self.launch(service)?;
        server.wait_until_ready(server.spawn(command)?, &*is_ready)
    }

    fn launch(&mut self, service: Service) -> Result<&mut Launch> {
        let launch = self.launches.iter_mut().find(|launch| launch.service == service);
        launch.with_context(|| format!("{service:?} was never started"))
    }
}
