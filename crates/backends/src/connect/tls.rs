//! The files of one end of a TLS connection.

use std::path::{Path, PathBuf};

use crate::{Error, Result};

#[derive(Clone, Debug, Default)]
pub struct TlsFiles {
    /// Whose signature the other end's certificate must bear.
    pub ca: Option<PathBuf>,
    pub identity: Option<Identity>,
}

#[derive(Clone, Debug)]
pub struct Identity {
    /// Its own certificate first, then any intermediate ones.
    pub cert: PathBuf,
    pub key: PathBuf,
}

impl TlsFiles {
    pub fn paths(&self) -> Vec<PathBuf> {
        let identity = self.identity.iter().flat_map(|own| [&own.cert, &own.key]);
        self.ca.iter().chain(identity).cloned().collect()
    }

    pub fn is_empty(&self) -> bool {
        self.ca.is_none() && self.identity.is_none()
    }

    pub fn read_ca(&self) -> Result<Option<String>> {
        self.ca.as_deref().map(|file| read_pem(file, "CERTIFICATE")).transpose()
    }

    /// The certificates and their key.
    pub fn read_identity(&self) -> Result<Option<(String, String)>> {
        self.identity.as_ref().map(Identity::read).transpose()
    }
}

impl Identity {
    /// The certificates and their key.
    pub fn read(&self) -> Result<(String, String)> {
        Ok((read_pem(&self.cert, "CERTIFICATE")?, read_pem(&self.key, "PRIVATE KEY")?))
    }
}

/// Libraries take a file of the wrong kind for an empty one, and fail much later.
pub fn read_pem(file: &Path, label: &str) -> Result<String> {
    let name = file.display();
    let bytes = std::fs::read(file)
        .map_err(|error| Error::Setup(format!("{name} cannot be read: {error}")))?;
    let text = String::from_utf8_lossy(&bytes);
    if label == "PRIVATE KEY" && text.contains("ENCRYPTED") {
        return Err(Error::Setup(format!("the key in {name} must not be encrypted")));
    }
    if !text.contains(&format!("{label}-----")) {
        return Err(Error::Setup(format!("{name} holds no {} in PEM", label.to_lowercase())));
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
