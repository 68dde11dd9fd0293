//! Erasing from the memory firewall, whose records belong to no single run.

use std::collections::HashSet;

use fleetward_core::memory::UNDER_RUN;
use fleetward_proto::{Belief, Sighting};
use prost::Message;

use super::STEP;
use crate::Result;
use crate::sql::{Sql, params};

impl Sql {
    /// The hashes stay, so what came from strangers is still known to have.
    pub(super) async fn erase_sightings(&self, root: &str, runs: &HashSet<&str>) -> Result<()> {
        let query = "SELECT body, mark, bearing FROM sightings WHERE root = $1";
        let update =
            "UPDATE sightings SET body = $4 WHERE root = $1 AND mark = $2 AND bearing = $3";
        let rows = self.read().await?.rows(query, params![root]).await?;
        for row in rows {
            let sighting: Sighting = row.message(0)?;
            if !sighting.about.is_empty() && runs.contains(sighting.run.as_str()) {
                let body = Sighting { about: String::new(), ..sighting }.encode_to_vec();
                let values = params![root, row.get::<i64>(1)?, row.get::<i64>(2)?, body];
                self.autocommit().await?.execute(update, values).await?;
            }
        }
        Ok(())
    }

    /// Deletes an agent's beliefs that name no end user, and for which only these runs have spoken.
    /// They may have been learned before the end user was known.
    pub(super) async fn erase_shared_beliefs(
        &self,
        agent: &str,
        runs: &HashSet<&str>,
    ) -> Result<()> {
        let query = "SELECT body FROM belief_records WHERE agent = $1 AND (end_user = '' OR end_user LIKE $4 || '%')
                     AND id > $2 ORDER BY id LIMIT $3";
        let mut after = String::new();
        loop {
            let page: Vec<Belief> =
                self.read().await?.messages(query, params![agent, &after, STEP, UNDER_RUN]).await?;
            let Some(last) = page.last() else { return Ok(()) };
            after.clone_from(&last.id);
            for belief in &page {
                if belief.evidence.iter().all(|evidence| runs.contains(evidence.run.as_str())) {
                    let delete = "DELETE FROM belief_records WHERE id = $1";
                    self.autocommit().await?.execute(delete, params![&belief.id]).await?;
                }
            }
        }
    }
}
