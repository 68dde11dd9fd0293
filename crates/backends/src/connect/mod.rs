//! Reaching Kafka, Redis and Postgres, and proving who is calling.

pub(crate) mod kafka;
pub(crate) mod postgres;
pub(crate) mod redis;
mod tls;

use url::Url;

pub use self::kafka::{KafkaAccess, Mechanism, Sasl};
pub use self::postgres::PostgresAccess;
pub use self::redis::RedisAccess;
pub use self::tls::{Identity, TlsFiles, read_pem};
use crate::{Error, Result};

/// What it takes to get into each service, beside its address. It holds passwords, so none of it
/// is `Debug`.
#[derive(Clone, Default)]
pub struct Access {
    pub kafka: KafkaAccess,
    pub redis: RedisAccess,
    pub postgres: PostgresAccess,
}

/// No error quotes the URL, which may hold a password.
fn parse_url(service: &str, written: &str) -> Result<Url> {
    let unusable = |why: &dyn std::fmt::Display| {
        Error::Setup(format!(
            "the {service} URL cannot be read: {why}. A password in it must be percent-encoded, \
             or can be given apart from it"
        ))
    };
    let url = Url::parse(written.trim()).map_err(|error| unusable(&error))?;
    // A bare `/`, `?` or `#` ends a password early, and its rest would show in errors as a name.
    let has_stray_at = url.path().contains('@')
        || url.fragment().is_some_and(|fragment| fragment.contains('@'))
        || url.query_pairs().any(|(name, _)| name.contains('@'));
    if has_stray_at { Err(unusable(&"it has an `@` after its host")) } else { Ok(url) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_that_is_not_encoded_is_refused_and_not_shown() {
        for start in ["12/", "12?", "12#", "/", "x/"] {
            let url = format!("postgres://fleetward:{start}hunter2@db/fleetward");
            let error = parse_url("Postgres", &url).unwrap_err().to_string();
            assert!(error.contains("percent-encoded") && !error.contains("hunter2"), "{error}");
        }
        assert!(parse_url("Postgres", "postgres://db/fleetward?user=me@server\n").is_ok());
    }
}
