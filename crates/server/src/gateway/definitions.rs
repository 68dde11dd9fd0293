//! Remembers the tools that an agent's servers offer, so that a change outlives any one process.

use std::collections::BTreeMap;
use std::time::Duration;

use fleetward_backends::Result;
use fleetward_core::ids;
use fleetward_proto::Event;
use serde_json::{Map, Value};

use super::Gateway;
use crate::plane::within;

const SQL_DEADLINE: Duration = Duration::from_secs(2);

/// One definition, and the ids under which it is remembered.
struct Offer<'a> {
    name: &'a str,
    definition: &'a Value,
    tool_id: String,
    definition_id: String,
}

impl<'a> Offer<'a> {
    fn new(event: &Event, name: &'a str, definition: &'a Value) -> Self {
        let tool_id = ids::derive("tool", &[&event.agent, &event.tool_server, name]);
        // Keys come out sorted, so only the meaning counts.
        let definition_id = ids::derive("def", &[&tool_id, &definition.to_string()]);
        Self { name, definition, tool_id, definition_id }
    }
}

impl Gateway {
    /// Leaves in `event` only the definitions that are new, and names those that are changes.
    pub(super) async fn compare_definitions(&self, event: &mut Event) {
        event.changed_tools.clear();
        let listed = event.result.as_ref().map_or("", |json| &json.text);
        let Ok(listed) = fleetward_core::json::parse::<Map<String, Value>>(listed) else { return };
        let mut offers: Vec<_> =
            listed.iter().map(|(name, definition)| Offer::new(event, name, definition)).collect();
        // An event that is sent again must come out the same.
        let bringer = ids::derive("evt", &[&event.run, &event.id]);
        let remembered = self.remember_definitions(&offers, &bringer);
        let first_seen = match within(SQL_DEADLINE, "the SQL store", remembered).await {
            Ok(first_seen) => first_seen,
            Err(error) => {
                return tracing::warn!(%error, "these tools will be compared when next listed");
            }
        };
        offers.retain(|offer| first_seen.get(&offer.definition_id) == Some(&bringer));
        let changed =
            offers.iter().filter(|it| first_seen.get(&it.tool_id) != Some(&it.definition_id));
        let names: Vec<_> = changed.map(|offer| format!("`{}`", offer.name)).collect();
        event.changed_tools = names.join(", ");
        let new = offers.iter().map(|offer| (offer.name.to_owned(), offer.definition.clone()));
        event.result = Some(Value::Object(new.collect()).into());
    }

    async fn remember_definitions(
        &self,
        offers: &[Offer<'_>],
        bringer: &str,
    ) -> Result<BTreeMap<String, String>> {
        let mut seen = BTreeMap::new();
        for Offer { tool_id, definition_id, .. } in offers {
            seen.insert(tool_id.as_str(), definition_id.as_str());
            seen.insert(definition_id.as_str(), bringer);
        }
        let ids: Vec<&str> = seen.keys().copied().collect();
        let known = self.plane.backends.sql.read().await?.first_seen(&ids).await?;
        if known.len() == ids.len() {
            return Ok(known);
        }
        let mut session = self.plane.backends.sql.transaction().await?;
        session.note_first_seen(&seen).await?;
        let known = session.first_seen(&ids).await?;
        session.commit().await.map(|()| known)
    }
}
