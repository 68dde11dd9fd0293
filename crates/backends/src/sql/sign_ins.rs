//! The console's sessions, and the links that start one. Only hashes of their secrets are kept.

use fleetward_proto::Timestamp;

use super::session::Row;
use super::{Session, params};
use crate::Result;

#[derive(Clone, Debug)]
pub struct SignIn {
    /// The name of the token that it stands for.
    pub token: String,
    /// Ties it to that token's secret, so that it ends when the secret is changed.
    pub bond: Vec<u8>,
    pub expires_at: Timestamp,
}

impl Session {
    /// Also forgets those that have expired.
    pub async fn put_sign_in(
        &mut self,
        hash: &[u8],
        sign_in: &SignIn,
        now: Timestamp,
    ) -> Result<()> {
        self.execute("DELETE FROM sign_ins WHERE expires_at <= $1", params![now]).await?;
        let query = "INSERT INTO sign_ins (hash, token, bond, expires_at) VALUES ($1, $2, $3, $4)";
        self.execute(query, params![hash, &sign_in.token, &sign_in.bond[..], sign_in.expires_at])
            .await
            .map(drop)
    }

    pub async fn sign_in(&mut self, hash: &[u8]) -> Result<Option<SignIn>> {
        let query = "SELECT token, bond, expires_at FROM sign_ins WHERE hash = $1";
        self.rows(query, params![hash]).await?.first().map(sign_in).transpose()
    }

    /// Removes it. Of any number of callers, one gets it.
    pub async fn take_sign_in(&mut self, hash: &[u8]) -> Result<Option<SignIn>> {
        let query = "DELETE FROM sign_ins WHERE hash = $1 RETURNING token, bond, expires_at";
        self.rows(query, params![hash]).await?.first().map(sign_in).transpose()
    }
}

fn sign_in(row: &Row) -> Result<SignIn> {
    let expires_at = Timestamp::from_micros(row.get(2)?);
    Ok(SignIn { token: row.get(0)?, bond: row.get(1)?, expires_at })
}
