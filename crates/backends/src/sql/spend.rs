//! What each agent has spent, by day and model. It outlives the events that it sums.

use std::collections::BTreeMap;

use fleetward_core::retention::midnight_before;
use fleetward_proto::Event;

use super::{Session, params};
use crate::Result;

impl Session {
    /// Adds newly stored events. A call carries only an estimate, so it adds nothing.
    pub async fn count_into_spend(&mut self, events: &[&Event]) -> Result<()> {
        // In key order, so that two recorders cannot deadlock.
        let mut sums = BTreeMap::<_, [u64; 3]>::new();
        for event in events.iter().filter(|event| !event.is_call()) {
            let (tokens, cost) = (event.tokens(), event.cost_micros.unwrap_or(0));
            if tokens > 0 || cost > 0 {
                let day = midnight_before(event.at.unwrap_or_default());
                let sum = sums.entry((day, &event.agent, &event.model)).or_default();
                *sum = [sum[0] + 1, sum[1] + tokens, sum[2] + cost];
            }
        }
        let rows = sums.into_iter().map(|((day, agent, model), [calls, tokens, cost])| {
            params![day, agent, model, calls, tokens, cost]
        });
        // Sums stop short of overflowing, which would fail this batch for ever.
        let add = "ON CONFLICT (day, agent, model) DO UPDATE SET calls = t.calls + excluded.calls,
                       tokens = t.tokens + CASE WHEN t.tokens < 4e18 THEN excluded.tokens ELSE 0 END,
                       cost_micros = t.cost_micros + CASE WHEN t.cost_micros < 4e18 THEN excluded.cost_micros ELSE 0 END";
        let target = "spend_records AS t (day, agent, model, calls, tokens, cost_micros)";
        self.insert(target, rows.collect(), add).await.map(drop)
    }
}
