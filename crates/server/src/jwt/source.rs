//! Fetching an issuer's public keys.

use std::path::{Path, PathBuf};
use std::time::Duration;

use fleetward_backends::connect::read_pem;
use fleetward_backends::doctor::is_local;
use fleetward_core::text::root_cause;
use reqwest::{Certificate, Client};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_BYTES: usize = 1 << 20;

#[derive(PartialEq)]
pub(super) struct Source {
    pub(super) place: Place,
    pub(super) ca_file: Option<PathBuf>,
    pub(super) bearer_file: Option<PathBuf>,
}

#[derive(PartialEq)]
pub(super) enum Place {
    /// OpenID Connect's document, which says where the keys are.
    Discovery {
        url: Url,
        issuer: String,
    },
    Url(Url),
    File(PathBuf),
}

impl Place {
    pub(super) fn discovery(issuer: &str) -> Option<Self> {
        let url = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        Some(Self::Discovery { url: url.parse().ok()?, issuer: issuer.to_owned() })
    }

    pub(super) fn url(&self) -> Option<&Url> {
        match self {
            Self::Discovery { url, .. } | Self::Url(url) => Some(url),
            Self::File(_) => None,
        }
    }
}

/// Whoever can change the keys on their way can be anyone.
pub(super) fn is_safe(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && url.host_str().is_some_and(is_local))
}

#[derive(Deserialize)]
struct Discovered {
    issuer: String,
    jwks_uri: Url,
}

#[derive(Deserialize)]
struct Jwks {
    /// Left unread, so that one key of an unknown kind does not spoil the rest.
    keys: Vec<Value>,
}

impl Source {
    pub(super) async fn fetch(&self) -> Result<Vec<Value>, String> {
        let Jwks { keys } = match &self.place {
            Place::File(file) => parse(&file.display(), read(file).await?.as_bytes())?,
            Place::Url(url) => self.get(url).await?,
            Place::Discovery { url, issuer } => {
                let found: Discovered = self.get(url).await?;
                if found.issuer != *issuer {
                    return Err(format!("{url} is about the issuer {}", found.issuer));
                }
                if !is_safe(&found.jwks_uri) {
                    return Err(format!("{url} names keys that do not come over https"));
                }
                self.get(&found.jwks_uri).await?
            }
        };
        Ok(keys)
    }

    async fn get<T: DeserializeOwned>(&self, url: &Url) -> Result<T, String> {
        let shown = format!("{}{}", url.origin().ascii_serialization(), url.path());
        let failed =
            |error: reqwest::Error| format!("{shown}: {}", root_cause(&error.without_url()));
        let mut request = self.client(url)?.get(url.clone());
        // Only for the host that was configured, or one that the configured CA vouches for.
        let is_named = self.place.url().is_some_and(|named| named.origin() == url.origin());
        let is_vouched = self.ca_file.is_some() && url.scheme() == "https";
        if let Some(file) = self.bearer_file.as_ref().filter(|_| is_named || is_vouched) {
            request = request.bearer_auth(read(file).await?.trim());
        }
        let response = request.send().await.and_then(reqwest::Response::error_for_status);
        let (mut response, mut body) = (response.map_err(failed)?, Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            body.extend(chunk);
            if body.len() > MAX_BYTES {
                return Err(format!("{shown} is over {MAX_BYTES} bytes"));
            }
        }
        parse(&shown, &body)
    }

    /// Made for each fetch, since the CA may have been rotated.
    fn client(&self, url: &Url) -> Result<Client, String> {
        let mut client = Client::builder().timeout(TIMEOUT).https_only(url.scheme() == "https");
        if url.host_str().is_some_and(is_local) {
            client = client.no_proxy();
        }
        if let Some(file) = &self.ca_file {
            let pem = read_pem(file, "CERTIFICATE").map_err(|error| error.to_string())?;
            let roots = Certificate::from_pem_bundle(pem.as_bytes());
            client = client.tls_certs_only(roots.map_err(|error| root_cause(&error))?);
        }
        client.build().map_err(|error| root_cause(&error))
    }
}

async fn read(file: &Path) -> Result<String, String> {
    let text = tokio::fs::read_to_string(file).await;
    let text = text.map_err(|error| format!("{} cannot be read: {error}", file.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn parse<T: DeserializeOwned>(name: &impl std::fmt::Display, json: &[u8]) -> Result<T, String> {
    serde_json::from_slice(json).map_err(|error| format!("{name} cannot be understood: {error}"))
}
