use fleetward_proto::{Replica, Timestamp};
use prost::Message;

use super::{Session, params};
use crate::Result;

impl Session {
    pub async fn put_replica(&mut self, replica: &Replica) -> Result<()> {
        let query = "INSERT INTO replicas (name, seen_at, body) VALUES ($1, $2, $3)
                     ON CONFLICT (name) DO UPDATE SET seen_at = excluded.seen_at, body = excluded.body";
        self.execute(
            query,
            params![&replica.name, replica.seen_at.unwrap_or_default(), replica.encode_to_vec()],
        )
        .await
        .map(drop)
    }

    pub async fn replicas(&mut self, since: Timestamp) -> Result<Vec<Replica>> {
        self.messages("SELECT body FROM replicas WHERE seen_at >= $1 ORDER BY name", params![since])
            .await
    }

    pub async fn forget_replicas(&mut self, quiet_since: Timestamp) -> Result<()> {
        self.execute("DELETE FROM replicas WHERE seen_at < $1", params![quiet_since])
            .await
            .map(drop)
    }
}
