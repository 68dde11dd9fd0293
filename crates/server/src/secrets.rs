//! Reads the secrets that the configuration names. Its writer also chooses where they are sent, so
//! the plane's own are refused. No error repeats a secret, nor the reference that it may have been
//! pasted into.

use std::path::Path;
use std::{env, fs};

use fleetward_core::ledger::KeyRing;
use fleetward_core::notify::Secret;

use crate::auth::is_token;

/// How the names of the variables start that the plane and its libraries read.
const OWN_VARIABLES: [&str; 4] = ["FLEETWARD_", "OTEL_", "PGPASS", "PGSSL"];
const LARGEST_FILE_BYTES: u64 = 64 << 10;

pub(crate) fn read(key: &str, secret: &Secret) -> Result<String, String> {
    let text = match secret {
        Secret::Env(name) => {
            variable(name).map_err(|why| format!("the variable that `{key}` names {why}"))?
        }
        Secret::File(path) => {
            file(path).map_err(|why| format!("the file that `{key}` names {why}"))?
        }
        Secret::Pasted => String::new(),
    };
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Err(format!("the secret that `{key}` names is empty")),
        secret if is_token(secret) || is_private_key(secret) => Err(format!(
            "the secret that `{key}` names is a Fleetward token or a private key, which is never sent"
        )),
        secret => Ok(secret.to_owned()),
    }
}

fn is_private_key(text: &str) -> bool {
    text.contains("PRIVATE KEY-----") || text.parse::<KeyRing>().is_ok()
}

fn is_own(variable: &str) -> bool {
    OWN_VARIABLES.iter().any(|start| variable.to_ascii_uppercase().starts_with(start))
}

fn variable(name: &str) -> Result<String, String> {
    if is_own(name) {
        let starts = OWN_VARIABLES.join(", ");
        return Err(format!("is the plane's own; use a name that starts with none of {starts}"));
    }
    env::var(name).map_err(|_| "is not set".to_owned())
}

fn file(path: &Path) -> Result<String, String> {
    let unreadable = |error: std::io::Error| format!("cannot be read: {error}");
    let path = path.canonicalize().map_err(unreadable)?;
    let is_in_own_variable = env::vars_os().any(|(name, value)| {
        is_own(&name.to_string_lossy()) && fs::canonicalize(value).is_ok_and(|own| own == path)
    });
    // The environment and the arguments of this process are files there.
    if is_in_own_variable || path.starts_with("/proc") {
        return Err("is the plane's own".to_owned());
    }
    let metadata = path.metadata().map_err(unreadable)?;
    if !metadata.is_file() || metadata.len() > LARGEST_FILE_BYTES {
        return Err("is not a plain file of at most 64 KiB".to_owned());
    }
    fs::read_to_string(path).map_err(unreadable)
}
