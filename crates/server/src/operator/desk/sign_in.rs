//! Sessions, and the links that start one. Each stands for a token, and ends with it.

use std::sync::Arc;
use std::time::Duration;

use fleetward_backends::sql::{SignIn, TokenHash};
use fleetward_proto::{Code, Timestamp};
use quick_cache::sync::Cache;

use super::{Desk, briefly};
use crate::api::{Failure, Outcome};
use crate::auth;
use crate::operator::Operator;

pub const SESSION_LASTS: Duration = Duration::from_hours(7 * 24);
pub const LINK_LASTS: Duration = Duration::from_mins(15);

/// The sessions that this replica has seen. They count only while SQL does not answer, so that
/// people can still reach the kill switch.
#[derive(Clone)]
pub(crate) struct KnownSessions(Arc<Cache<TokenHash, SignIn>>);

impl Default for KnownSessions {
    fn default() -> Self {
        Self(Arc::new(Cache::new(10_000)))
    }
}

/// The two are hashed apart, so that a link is no session and a session is no link.
#[derive(Clone, Copy)]
enum Kind {
    Session,
    Link,
}

impl Kind {
    fn hash(self, secret: &str) -> TokenHash {
        auth::hash(&format!("{} {secret}", self as u8))
    }
}

fn bond(secret: &str, token: &TokenHash) -> Vec<u8> {
    auth::hash(&format!("{secret} {}", hex::encode(token)))
}

impl Operator {
    /// `authorization` is the header's value, as the API takes it.
    pub async fn desk_of_bearer(&self, authorization: &[u8]) -> Outcome<Desk> {
        Desk::new(self, self.gateway.tokens.authenticate(Some(authorization)).await?)
    }

    pub async fn desk_of_session(&self, secret: &str) -> Option<Desk> {
        let (hash, known) = (Kind::Session.hash(secret), &self.sessions.0);
        let found = match briefly(async { Ok(self.read().await?.sign_in(&hash).await?) }).await {
            Some(Some(stored)) => {
                known.insert(hash, stored.clone());
                stored
            }
            Some(None) => return known.remove(&hash).and(None),
            None => known.get(&hash)?,
        };
        self.desk_of(secret, &found)
    }

    /// Uses the link up.
    pub async fn desk_of_link(&self, secret: &str) -> Outcome<Desk> {
        let mut session = self.plane.backends.sql.autocommit().await?;
        let found = session.take_sign_in(&Kind::Link.hash(secret)).await?;
        found.and_then(|link| self.desk_of(secret, &link)).ok_or_else(|| {
            Failure::new(Code::Unauthenticated, "this link has been used, or has expired")
        })
    }

    pub async fn end_session(&self, secret: &str) -> Outcome<()> {
        let hash = Kind::Session.hash(secret);
        self.sessions.0.remove(&hash);
        self.plane.backends.sql.autocommit().await?.take_sign_in(&hash).await?;
        Ok(())
    }

    fn desk_of(&self, secret: &str, sign_in: &SignIn) -> Option<Desk> {
        let (token, caller) = self.gateway.tokens.named(&sign_in.token)?;
        let holds = Timestamp::now() < sign_in.expires_at && bond(secret, &token) == sign_in.bond;
        Desk::new(self, caller).ok().filter(|_| holds)
    }
}

impl Desk {
    /// Returns the session's secret.
    pub async fn start_session(&self) -> Outcome<String> {
        let (secret, sign_in) = self.sign_in(SESSION_LASTS)?;
        let hash = Kind::Session.hash(&secret);
        let stored = self.store(&hash, &sign_in);
        // SQL that is only slow must not leave a session that it will then deny.
        if !matches!(tokio::time::timeout(super::BRIEFLY * 5, stored).await, Ok(Ok(()))) {
            tracing::warn!("a session was not stored, so it holds only here and until SQL is back");
        }
        self.operator.sessions.0.insert(hash, sign_in);
        Ok(secret)
    }

    /// Returns the secret of a link that signs in once, as this desk's token.
    pub async fn make_link(&self) -> Outcome<String> {
        let (secret, sign_in) = self.sign_in(LINK_LASTS)?;
        self.store(&Kind::Link.hash(&secret), &sign_in).await?;
        Ok(secret)
    }

    fn sign_in(&self, lasts: Duration) -> Outcome<(String, SignIn)> {
        // Someone whom an outside issuer vouches for may have the name of one of our tokens.
        let ours = self.operator.gateway.tokens.named(self.name());
        let (hash, _) = ours.filter(|(_, it)| Arc::ptr_eq(it, &self.caller)).ok_or_else(|| {
            Failure::new(Code::Invalid, "only Fleetward's own tokens can start a session")
        })?;
        let secret = hex::encode(rand::random::<[u8; 20]>());
        let (token, bond) = (self.name().to_owned(), bond(&secret, &hash));
        Ok((secret, SignIn { token, bond, expires_at: Timestamp::now() + lasts }))
    }

    async fn store(&self, hash: &[u8], sign_in: &SignIn) -> Outcome<()> {
        let mut session = self.operator.plane.backends.sql.autocommit().await?;
        Ok(session.put_sign_in(hash, sign_in, Timestamp::now()).await?)
    }
}
