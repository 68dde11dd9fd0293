//! One HTTP request to a receiver. Secrets are read here, for each request, so that a rotated file
//! needs no restart.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fleetward_core::notify::formats::{alertmanager, pagerduty, slack, webhook};
use fleetward_core::notify::{Address, Notifications, Receiver};
use fleetward_core::text::inert_json;
use fleetward_proto::{Notification, RemediateRequest, Timestamp};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use sha2::Sha256;
use url::Url;

use crate::acts::fresh_id;
use crate::secrets::read;

/// What Standard Webhooks asks of a key.
const SHORTEST_KEY_BYTES: usize = 24;

/// Not `Debug`, since any part of it may be a secret.
pub(crate) struct Letter {
    pub(crate) url: Url,
    pub(crate) token: Option<String>,
    pub(crate) headers: Vec<(&'static str, String)>,
    pub(crate) body: String,
}

/// Finds out at the start, and not at the first page, that a secret is missing.
pub(crate) fn check_secrets(settings: &Notifications) -> Result<(), String> {
    settings.receivers.iter().try_for_each(|(name, receiver)| {
        Letter::notification(receiver, &Notification::default(), Timestamp::now())
            .map(drop)
            .map_err(|why| format!("the receiver `{name}` cannot be used: {why}"))
    })
}

impl Letter {
    pub(super) fn notification(
        to: &Receiver,
        notification: &Notification,
        now: Timestamp,
    ) -> Result<Self, String> {
        let body = match to {
            Receiver::Webhook { .. } | Receiver::Ping { .. } => webhook::notification(notification),
            Receiver::Slack { .. } => slack::message(notification),
            Receiver::Pagerduty { routing_key, .. } => {
                pagerduty::event(notification, &read("routing_key", routing_key)?)
            }
            Receiver::Alertmanager { resend, .. } => {
                alertmanager::alerts(notification, resend.0, now)
            }
        };
        Self::new(to, &notification.id, &body, now)
    }

    pub(super) fn heartbeat(
        to: &Receiver,
        every: Duration,
        now: Timestamp,
    ) -> Result<Self, String> {
        let body = match to {
            Receiver::Alertmanager { .. } => alertmanager::heartbeat(every, now),
            _ => webhook::heartbeat(now),
        };
        Self::new(to, &fresh_id("msg"), &body, now)
    }

    pub(crate) fn remedy(
        to: &Receiver,
        request: &RemediateRequest,
        undo: bool,
    ) -> Result<Self, String> {
        let RemediateRequest { idempotency_key, traceparent, .. } = request;
        let mut letter =
            Self::new(to, idempotency_key, &webhook::remedy(request, undo), Timestamp::now())?;
        letter
            .headers
            .extend((!traceparent.is_empty()).then(|| ("traceparent", traceparent.clone())));
        Ok(letter)
    }

    fn new(to: &Receiver, id: &str, body: &Value, now: Timestamp) -> Result<Self, String> {
        let (body, mut headers) = (inert_json(&body.to_string()).into_owned(), Vec::new());
        let (url, token) = match to {
            Receiver::Webhook { url, signing_key, token } => {
                let seconds = (now.micros() / 1_000_000).to_string();
                let signature = sign(&read("signing_key", signing_key)?, id, &seconds, &body)?;
                headers.extend([
                    ("webhook-id", id.to_owned()),
                    ("webhook-timestamp", seconds),
                    ("webhook-signature", signature),
                ]);
                (locate(url)?, token.as_ref())
            }
            Receiver::Slack { url } => (Address::parse(&read("url", url)?)?, None),
            Receiver::Pagerduty { url: None, .. } => (Address::parse(pagerduty::URL)?, None),
            Receiver::Pagerduty { url: Some(url), .. } | Receiver::Ping { url } => {
                (locate(url)?, None)
            }
            Receiver::Alertmanager { url, token, .. } => {
                let mut url = locate(url)?;
                if let Ok(mut path) = url.path_segments_mut() {
                    path.pop_if_empty().extend(alertmanager::PATH);
                }
                (url, token.as_ref())
            }
        };
        let token = token.map(|token| read("token", token)).transpose()?;
        Ok(Self { url, token, headers, body })
    }
}

pub(crate) fn locate(address: &Address) -> Result<Url, String> {
    Ok(match address {
        Address::Plain(url) => Address::parse(url)?,
        Address::Secret(secret) => Address::parse(&read("url", secret)?)?,
    })
}

/// A signature for each of the `keys`, so that a receiver can move from one to the next.
fn sign(keys: &str, id: &str, seconds: &str, body: &str) -> Result<String, &'static str> {
    let signature = |key: &str| {
        let key = BASE64_STANDARD.decode(key.strip_prefix("whsec_").unwrap_or(key)).ok();
        let key = key.filter(|key| key.len() >= SHORTEST_KEY_BYTES)?;
        let mut mac = Hmac::<Sha256>::new_from_slice(&key).ok()?;
        mac.update(format!("{id}.{seconds}.{body}").as_bytes());
        Some(format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes())))
    };
    let signatures: Option<Vec<_>> = keys.split_whitespace().map(signature).collect();
    let why =
        "`signing_key` must be at least 24 bytes in base64; `openssl rand -base64 32` makes one";
    signatures.map(|signatures| signatures.join(" ")).ok_or(why)
}

#[cfg(test)]
mod tests {
    use super::sign;

    /// The signature is what the `standardwebhooks` library gives.
    #[test]
    fn each_key_signs_as_the_reference_library_does() {
        let key = "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIz";
        let signature = "v1,V5TAOzpDYeJ1M6YIBRxjzKjNd4x1LTjFGgyJdHllyag=";
        let signed = sign(&format!("{key}\r\n{key}"), "msg_1", "1800000000", r#"{"a":"é"}"#);
        assert_eq!(signed.unwrap(), format!("{signature} {signature}"));
        assert!(sign("whsec_c2hvcnQ=", "msg_1", "1800000000", "{}").is_err());
    }
}
