//! Where notifications can go. The configuration says where secrets are, never what they are.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use url::Url;

use crate::config::Period;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Receiver {
    /// Signed as Standard Webhooks says. `token` is sent as a bearer token.
    Webhook { url: Address, signing_key: Secret, token: Option<Secret> },
    /// An incoming webhook, whose URL is its password.
    Slack { url: Secret },
    /// Events API v2.
    Pagerduty { routing_key: Secret, url: Option<Address> },
    /// `url` is the part before `/api/v2`.
    Alertmanager {
        url: Address,
        token: Option<Secret>,
        #[serde(default = "a_minute")]
        resend: Period,
    },
    /// A dead man's switch, which only wants to be called.
    Ping { url: Address },
}

pub(super) fn a_minute() -> Period {
    Period(Duration::from_mins(1))
}

impl Receiver {
    /// How often it must hear again of what is still open.
    pub(super) fn resend(&self) -> Option<Duration> {
        match self {
            Self::Alertmanager { resend, .. } => Some(resend.0),
            _ => None,
        }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let (address, secrets) = match self {
            Self::Webhook { url, signing_key, token } => {
                (Some(url), vec![("signing_key", Some(signing_key)), ("token", token.as_ref())])
            }
            Self::Slack { url } => (None, vec![("url", Some(url))]),
            Self::Pagerduty { routing_key, url } => {
                (url.as_ref(), vec![("routing_key", Some(routing_key))])
            }
            Self::Alertmanager { url, token, .. } => (Some(url), vec![("token", token.as_ref())]),
            Self::Ping { url } => (Some(url), Vec::new()),
        };
        secrets.into_iter().try_for_each(|(key, secret)| Secret::check(key, secret))?;
        address.into_iter().try_for_each(Address::check)?;
        if self.resend().is_some_and(|resend| resend < Duration::from_secs(1)) {
            return Err("`resend` must be at least 1s".into());
        }
        Ok(())
    }
}

#[derive(Debug, Deserialize)]
#[serde(from = "Address")]
pub enum Secret {
    Env(String),
    File(PathBuf),
    /// The secret itself was written. It is refused after parsing, since the parser's errors quote
    /// their line.
    Pasted,
}

impl Secret {
    pub(crate) fn check(key: &str, secret: Option<&Self>) -> Result<(), String> {
        if matches!(secret, Some(Self::Pasted)) { Err(by_reference(key)) } else { Ok(()) }
    }
}

fn by_reference(key: &str) -> String {
    format!("`{key}` holds a secret, so give it as `{{ env: NAME }}` or `{{ file: PATH }}`")
}

/// A URL, written out or kept as a secret.
#[derive(Debug)]
pub enum Address {
    Plain(String),
    Secret(Secret),
}

impl Address {
    pub(crate) fn check(&self) -> Result<(), String> {
        let Self::Plain(url) = self else { return Ok(()) };
        let url = Self::parse(url)?;
        let has_credentials = !url.username().is_empty() || url.password().is_some();
        if has_credentials { Err(by_reference("url")) } else { Ok(()) }
    }

    /// The error does not quote `url`.
    pub fn parse(url: &str) -> Result<Url, &'static str> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or("`url` must look like https://host/path")
    }
}

impl From<Address> for Secret {
    fn from(written: Address) -> Self {
        match written {
            Address::Plain(_) => Self::Pasted,
            Address::Secret(secret) => secret,
        }
    }
}

impl<'de> Deserialize<'de> for Address {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextOrReference)
    }
}

struct TextOrReference;

impl<'de> Visitor<'de> for TextOrReference {
    type Value = Address;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("`{ env: NAME }` or `{ file: PATH }`")
    }

    fn visit_str<E>(self, text: &str) -> Result<Address, E> {
        Ok(Address::Plain(text.to_owned()))
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Address, A::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Reference {
            env: Option<String>,
            file: Option<PathBuf>,
        }
        match Reference::deserialize(MapAccessDeserializer::new(entries))? {
            Reference { env: Some(name), file: None } => Ok(Address::Secret(Secret::Env(name))),
            Reference { env: None, file: Some(path) } => Ok(Address::Secret(Secret::File(path))),
            _ => Err(serde::de::Error::custom("give exactly one of `env` and `file`")),
        }
    }
}
