use fleetward_proto::Token;
use prost::Message;

use super::{Control, Session, params};
use crate::Result;

/// The SHA-256 of a token's secret.
pub type TokenHash = Vec<u8>;

impl Control {
    /// Stores a token, over any of the same name.
    pub async fn put_token(&mut self, hash: &[u8], token: &Token) -> Result<()> {
        let query = "INSERT INTO token_records (name, hash, body) VALUES ($1, $2, $3)
                     ON CONFLICT (name) DO UPDATE SET hash = excluded.hash, body = excluded.body";
        self.execute(query, params![&token.name, hash, token.encode_to_vec()]).await?;
        self.count_up("tokens").await.map(drop)
    }
}

impl Session {
    /// By name. Revoked ones too.
    pub async fn tokens(&mut self) -> Result<Vec<(TokenHash, Token)>> {
        let rows =
            self.rows("SELECT hash, body FROM token_records ORDER BY name", params![]).await?;
        rows.iter().map(|row| Ok((row.get(0)?, row.message(1)?))).collect()
    }
}
