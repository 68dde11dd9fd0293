use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};

use super::{TlsFiles, parse_url};
use crate::{Error, Result};

#[derive(Clone, Default)]
pub struct PostgresAccess {
    /// In place of the URL's.
    pub password: Option<String>,
    pub tls: TlsFiles,
}

pub(crate) fn options(url: &str, access: &PostgresAccess) -> Result<PgConnectOptions> {
    let url = parse_url("Postgres", url)?;
    let names: Vec<_> = url.query_pairs().map(|(name, _)| name).collect();
    // sqlx logs the value of a parameter that it does not know.
    let is_secret = |name: &str| ["pass", "pwd"].iter().any(|it| name.to_lowercase().contains(it));
    if let Some(name) = names.iter().find(|name| *name != "password" && is_secret(name)) {
        return Err(Error::Setup(format!("the Postgres URL cannot have the parameter `{name}`")));
    }
    let mut options = PgConnectOptions::from_url(&url)
        .map_err(|error| Error::Setup(format!("the Postgres URL cannot be used: {error}")))?;
    if let Some(password) = &access.password {
        options = options.password(password);
    }
    if let Some(ca) = access.tls.read_ca()? {
        options = options.ssl_root_cert_from_pem(ca.into());
    }
    if let Some((cert, key)) = access.tls.read_identity()? {
        options = options.ssl_client_cert_from_pem(cert).ssl_client_key_from_pem(key);
    }
    // Whoever names a CA expects it to be checked. Left alone, sqlx does so only under `verify-*`.
    let names_ca =
        names.iter().any(|it| ["sslrootcert", "ssl-root-cert", "ssl-ca"].contains(&&**it));
    match options.get_ssl_mode() {
        PgSslMode::Disable | PgSslMode::Allow if !access.tls.is_empty() => Err(Error::Setup(
            "certificates are given for Postgres, but its URL's `sslmode` turns TLS off".into(),
        )),
        PgSslMode::Prefer | PgSslMode::Require if names_ca || !access.tls.is_empty() => {
            Ok(options.ssl_mode(PgSslMode::VerifyFull))
        }
        _ => Ok(options),
    }
}
