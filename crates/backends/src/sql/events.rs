use std::collections::HashSet;

use fleetward_core::ids;
use fleetward_proto::{Admitted, Json, Named, Position, TimelineRequest};
use prost::Message;

use super::query::{Select, page_size, unless_empty};
use super::session::Row;
use super::{Session, params};
use crate::Result;

const SELECT: &str = "SELECT body, args, result, log_offset FROM event_records";

impl Session {
    /// Stores the events that are new, and returns those, less their arguments and results.
    pub async fn insert_events(
        &mut self,
        mut events: Vec<(Position, Admitted)>,
    ) -> Result<Vec<Admitted>> {
        let rows = events.iter_mut().filter_map(|(position, admitted)| {
            let event = admitted.event.as_mut()?;
            let variant = ids::variant(event);
            let [args, result] =
                [event.args.take(), event.result.take()].map(|json| json.map(|json| json.text));
            let (body, event) = (admitted.encode_to_vec(), admitted.event.as_ref()?);
            Some(params![
                &event.run,
                &event.agent,
                &event.id,
                variant,
                position.partition,
                position.offset,
                event.at.unwrap_or_default(),
                event.kind().name(),
                unless_empty(&event.tool),
                unless_empty(&event.model),
                event.ok,
                event.usage.map(|usage| usage.input_tokens),
                event.usage.map(|usage| usage.output_tokens),
                event.cost_micros,
                args,
                result,
                body,
            ])
        });
        let target =
            "event_records (run, agent, id, variant, log_partition, log_offset, at, kind, tool, model, ok,
                                     input_tokens, output_tokens, cost_micros, args, result, body)";
        let inserted = self
            .insert(
                target,
                rows.collect(),
                "ON CONFLICT DO NOTHING RETURNING log_partition, log_offset",
            )
            .await?;
        if inserted.len() < events.len() {
            let position =
                |row: &Row| Ok(Position { partition: row.count(0)? as u32, offset: row.get(1)? });
            let new = inserted.iter().map(position).collect::<Result<HashSet<_>>>()?;
            events.retain(|(position, _)| new.contains(position));
        }
        Ok(events.into_iter().map(|(_, admitted)| admitted).collect())
    }

    /// A page of a run's events, oldest first, and where the next page starts.
    pub async fn events_of_run(
        &mut self,
        page: &TimelineRequest,
    ) -> Result<(Vec<Admitted>, Option<i64>)> {
        let select = Select::new(SELECT)
            .and("run =", Some(&page.run))
            .and("agent =", unless_empty(&page.agent));
        self.page_of_events(select, page.from, page.limit).await
    }

    /// As [`Self::events_of_run`], for a whole tree.
    pub async fn events_of_tree(
        &mut self,
        root: &str,
        from: i64,
    ) -> Result<(Vec<Admitted>, Option<i64>)> {
        let in_tree = "AND (run, agent) IN (SELECT run, agent FROM run_records WHERE root =";
        self.page_of_events(Select::new(SELECT).push(in_tree).bind(root).push(")"), from, 1000)
            .await
    }

    /// A run's last events up to the one with this id, or else up to its end. Oldest first.
    pub async fn events_leading_to(
        &mut self,
        agent: &str,
        run: &str,
        id: &str,
        limit: u32,
    ) -> Result<Vec<Admitted>> {
        let query = "SELECT body, args, result FROM event_records WHERE run = $1 AND agent = $2 AND log_offset <=
                         coalesce((SELECT max(log_offset) FROM event_records WHERE run = $1 AND agent = $2 AND id = $3), $4)
                     ORDER BY log_offset DESC LIMIT $5";
        self.rows(query, params![run, agent, id, i64::MAX, limit])
            .await?
            .iter()
            .rev()
            .map(with_content)
            .collect()
    }

    async fn page_of_events(
        &mut self,
        select: Select<'_>,
        from: i64,
        limit: u32,
    ) -> Result<(Vec<Admitted>, Option<i64>)> {
        let rows =
            self.select(select.and("log_offset >=", Some(from)).page("log_offset", limit)).await?;
        let last = rows.last().filter(|_| rows.len() == page_size(limit) as usize);
        let next = last.map(|row| row.get::<i64>(3)).transpose()?.map(|offset| offset + 1);
        Ok((rows.iter().map(with_content).collect::<Result<_>>()?, next))
    }
}

fn with_content(row: &Row) -> Result<Admitted> {
    let mut admitted: Admitted = row.message(0)?;
    if let Some(event) = &mut admitted.event {
        event.args = row.get::<Option<String>>(1)?.map(|text| Json { text });
        event.result = row.get::<Option<String>>(2)?.map(|text| Json { text });
    }
    Ok(admitted)
}
