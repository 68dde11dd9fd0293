//! What the safeguards remember about runs.

use fleetward_core::policy::RunMemory;

use super::{Session, params};
use crate::Result;

impl Session {
    pub async fn run_memory(&mut self, agent: &str, run: &str) -> Result<RunMemory> {
        let rows = self
            .rows(
                "SELECT memory FROM run_memories WHERE run = $1 AND agent = $2",
                params![run, agent],
            )
            .await?;
        rows.first()
            .map_or_else(|| Ok(RunMemory::default()), |row| Ok(serde_json::from_str(row.get(0)?)?))
    }

    /// As [`Self::run_memory`], and nobody else changes it until this transaction ends.
    pub async fn lock_run_memory(&mut self, agent: &str, run: &str) -> Result<RunMemory> {
        let query = "INSERT INTO run_memories (run, agent, memory) VALUES ($1, $2, $3)
                     ON CONFLICT (run, agent) DO UPDATE SET memory = run_memories.memory";
        self.execute(query, params![run, agent, serde_json::to_string(&RunMemory::default())?])
            .await?;
        self.run_memory(agent, run).await
    }

    pub async fn put_run_memory(
        &mut self,
        agent: &str,
        run: &str,
        memory: &RunMemory,
    ) -> Result<()> {
        let query = "UPDATE run_memories SET memory = $3 WHERE run = $1 AND agent = $2";
        self.execute(query, params![run, agent, serde_json::to_string(memory)?]).await.map(drop)
    }
}
