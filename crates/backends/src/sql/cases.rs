//! What the gate remembers about runs.

use std::collections::HashMap;

use fleetward_core::gate::Case;
use fleetward_proto::Timestamp;

use super::{Control, Session, params};
use crate::Result;

/// By agent and run.
pub type Cases = HashMap<(String, String), Case>;

impl Control {
    pub async fn cases(&mut self, runs: &[&str]) -> Result<Cases> {
        let mut cases = Cases::new();
        for row in self.by_keys("SELECT agent, run, state FROM cases", "run", runs).await? {
            cases.insert((row.get(0)?, row.get(1)?), serde_json::from_str(row.get(2)?)?);
        }
        Ok(cases)
    }

    pub async fn put_cases(&mut self, cases: &Cases, now: Timestamp) -> Result<()> {
        let rows = cases.iter().map(|((agent, run), case)| {
            Ok(params![run, agent, case.is_contained(), now, serde_json::to_string(case)?])
        });
        let replace = "ON CONFLICT (run, agent) DO UPDATE
                       SET contained = excluded.contained, updated_at = excluded.updated_at, state = excluded.state";
        self.insert(
            "cases (run, agent, contained, updated_at, state)",
            rows.collect::<Result<_>>()?,
            replace,
        )
        .await
        .map(drop)
    }
}

impl Session {
    /// A paused run's case stays until the run is resumed.
    pub async fn forget_cases(&mut self, quiet_since: Timestamp) -> Result<()> {
        self.execute(
            "DELETE FROM cases WHERE updated_at < $1 AND NOT contained",
            params![quiet_since],
        )
        .await
        .map(drop)
    }
}
