use std::collections::BTreeMap;
use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::str::FromStr;

use fleetward_backends::Location;
use fleetward_backends::connect::TlsFiles;
use fleetward_backends::keys::KeySource;

/// How to start a [`Server`](crate::Server).
#[derive(Clone)]
pub struct Options {
    pub location: Location,
    pub listen: SocketAddr,
    pub roles: Vec<Role>,
    /// The YAML file. It is read again whenever it changes.
    pub config: Option<PathBuf>,
    /// Where the first start writes `admin.token` and `agent.token`.
    pub token_folder: Option<PathBuf>,
    /// Accepted as an admin token, beside the stored ones.
    pub admin_token: Option<String>,
    /// What the ledger is signed with.
    pub ledger_key: KeySource,
    pub security: Security,
    /// The gRPC address of each remediator that the configuration names.
    pub remediators: BTreeMap<String, String>,
}

/// Each of these files is read again whenever it changes.
#[derive(Clone, Default)]
pub struct Security {
    /// With an identity the port speaks TLS, and with a CA too it asks for client certificates.
    pub tls: TlsFiles,
    /// A second port, for the probes and metrics alone, in plain HTTP.
    pub probe_listen: Option<SocketAddr>,
    /// The YAML file that says whose JWTs count, and for what.
    pub issuers: Option<PathBuf>,
    /// For remediators with an `https` address.
    pub remediator_tls: TlsFiles,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Gateway,
    Detector,
    Gate,
    Recorder,
    Proxy,
}

impl Role {
    /// A plane works without a proxy.
    pub const NEEDED: [Self; 4] = [Self::Gateway, Self::Detector, Self::Gate, Self::Recorder];
    pub const ALL: [Self; 5] =
        [Self::Gateway, Self::Detector, Self::Gate, Self::Recorder, Self::Proxy];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Gateway => "gateway",
            Self::Detector => "detector",
            Self::Gate => "gate",
            Self::Recorder => "recorder",
            Self::Proxy => "proxy",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Role {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|role| role.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| "the roles are gateway, detector, gate, recorder and proxy".to_owned())
    }
}
