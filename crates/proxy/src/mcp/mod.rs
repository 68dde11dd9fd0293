//! The MCP proxy. `docs/mcp-proxy.md` is the user's view.
//!
//! A front, `stdio` or `listen`, hands what a client sends to the `relay`, which passes it to an
//! `upstream` as the text that it was. A tool's `call` goes only with the plane's permit. The
//! proxy reports what it knows of a call, and decides nothing.

mod ambiguity;
mod call;
mod catalog;
mod flights;
mod guard;
mod lines;
mod listen;
mod message;
mod outcome;
mod peer;
mod relay;
mod reply;
mod stdio;
mod upstream;

use std::io;
use std::time::Duration;

use fleetward_proto::Labels;

pub use self::listen::{PATH, listen};
#[doc(hidden)]
pub use self::message::Parcel;
pub use self::stdio::stdio;
pub use self::upstream::{Remote, Server};

/// In either direction. The official clients read less.
const MAX_MESSAGE_BYTES: usize = 32 << 20;
const DEFAULT_AGENT: &str = "mcp";

/// How calls are described to the plane.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// If set, callers cannot name another.
    pub agent: Option<String>,
    /// The same.
    pub run: Option<String>,
    pub labels: Labels,
    /// The name under which the plane remembers the server's tools.
    pub server: String,
    pub working_folder: String,
    /// The tools that the operator knows to change nothing.
    pub read_only: Vec<String>,
    pub ignore_schemas: bool,
    /// A caller that names a call is trusted to report its result.
    pub callers_report: bool,
    /// How long a held call waits, if not until its hold's deadline.
    pub wait: Option<Duration>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Plane(#[from] fleetward::ConnectionError),
    #[error("cannot start `{program}`")]
    Start { program: String, source: io::Error },
    #[error("cannot set up an HTTP client")]
    Http(#[source] reqwest::Error),
    #[error("the server has ended the session; start the proxy again for a new one")]
    SessionLost,
}
