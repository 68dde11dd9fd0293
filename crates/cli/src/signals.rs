//! Requests to stop: Ctrl-C, and SIGTERM where there is one.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlC, ctrl_c};

/// From the moment it is made, a signal no longer ends the process, and none is missed.
pub struct Signals {
    #[cfg(unix)]
    sources: [Signal; 2],
    #[cfg(windows)]
    sources: [CtrlC; 1],
}

impl Signals {
    pub fn new() -> io::Result<Self> {
        #[cfg(unix)]
        let sources = [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?];
        #[cfg(windows)]
        let sources = [ctrl_c()?];
        Ok(Self { sources })
    }

    pub async fn next(&mut self) {
        let each = self.sources.iter_mut().map(|source| Box::pin(source.recv()));
        futures::future::select_all(each).await;
    }
}
