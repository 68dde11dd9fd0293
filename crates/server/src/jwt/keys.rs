//! An issuer's public keys, as last fetched. They stay in force while the issuer is down.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::source::{Place, Source};

const REFRESH_EVERY: Duration = Duration::from_mins(5);
const RETRY_AFTER: Duration = Duration::from_secs(5);
/// Anyone can show a JWT with an unknown key, and that must not flood the issuer.
const LEAST_GAP: Duration = Duration::from_secs(1);

pub(crate) struct KeySet {
    pub(super) source: Source,
    keys: ArcSwap<Keys>,
    /// Held for the length of a fetch.
    last: Mutex<Option<Fetch>>,
}

struct Fetch {
    began: Instant,
    outcome: Result<usize, String>,
}

/// Replaced only when the keys change.
#[derive(Default)]
pub(super) struct Keys {
    published: Vec<Value>,
    usable: Vec<(Option<String>, DecodingKey)>,
}

impl Keys {
    fn new(published: Vec<Value>) -> Self {
        let usable = published.iter().filter_map(|key| {
            let jwk: Jwk = serde_json::from_value(key.clone()).ok()?;
            let key = DecodingKey::from_jwk(&jwk).ok()?;
            // A published HMAC key would let every reader sign.
            let verifies = key.family() != AlgorithmFamily::Hmac
                && jwk.common.public_key_use.is_none_or(|it| it == PublicKeyUse::Signature);
            verifies.then_some((jwk.common.key_id, key))
        });
        Self { usable: usable.collect(), published }
    }

    /// Those that a JWT with this `kid` may be signed with.
    pub(super) fn named(&self, id: Option<&str>) -> impl Iterator<Item = &DecodingKey> {
        let fits =
            move |own: &Option<String>| id.is_none() || own.is_none() || own.as_deref() == id;
        self.usable.iter().filter(move |(own, _)| fits(own)).map(|(_, key)| key)
    }
}

impl KeySet {
    pub(super) fn new(source: Source) -> Self {
        Self { source, keys: ArcSwap::default(), last: Mutex::default() }
    }

    pub(super) fn current(&self) -> Arc<Keys> {
        self.keys.load_full()
    }

    pub(super) async fn refresh_if_due(&self) {
        let is_due = |last: &Fetch| match (&last.outcome, &self.source.place) {
            (_, Place::File(_)) => true,
            (Ok(_), _) => last.began.elapsed() >= REFRESH_EVERY,
            (Err(_), _) => last.began.elapsed() >= RETRY_AFTER,
        };
        if self.last.try_lock().is_ok_and(|last| last.as_ref().is_none_or(is_due)) {
            let _ = self.refresh().await;
        }
    }

    /// Returns how many keys there are as of now. Those who ask together share one fetch.
    pub(crate) async fn refresh(&self) -> Result<usize, String> {
        let asked = Instant::now();
        let mut last = self.last.lock().await;
        if let Some(Fetch { began, outcome }) = &*last {
            if *began >= asked {
                return outcome.clone();
            }
            tokio::time::sleep_until(*began + LEAST_GAP).await;
        }
        // Noted first, so that a caller who hangs up has still used the turn.
        let began = Instant::now();
        let before = last.replace(Fetch { began, outcome: Err("the fetch was given up".into()) });
        let outcome = self.fetch().await;
        if let Err(why) = &outcome
            && before.is_none_or(|before| before.outcome != outcome)
        {
            tracing::warn!(why, "an issuer's keys cannot be fetched; those known stay in force");
        }
        *last = Some(Fetch { began, outcome: outcome.clone() });
        outcome
    }

    async fn fetch(&self) -> Result<usize, String> {
        let keys = Keys::new(self.source.fetch().await?);
        let count = keys.usable.len();
        if keys.published != self.keys.load().published {
            self.keys.store(Arc::new(keys));
        }
        Ok(count)
    }
}
