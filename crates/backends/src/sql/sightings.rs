//! Where each run tree first saw the values that the memory firewall follows.

use std::collections::BTreeMap;

use fleetward_core::memory::{Mark, Sightings};
use fleetward_proto::Bearing;
use prost::Message;

use super::query::Select;
use super::{Session, params};
use crate::Result;

const MARKS_PER_QUERY: usize = 512;

impl Session {
    /// By root run. An earlier sighting stays, so storing a batch again changes nothing.
    pub async fn put_sightings(&mut self, trees: &BTreeMap<&str, Sightings>) -> Result<()> {
        let rows = trees.iter().flat_map(|(root, sightings)| {
            sightings.iter().map(move |(mark, bearing, sighting)| {
                params![*root, mark.cast_signed(), bearing as i64, sighting.encode_to_vec()]
            })
        });
        let target = "sightings (root, mark, bearing, body)";
        self.insert_new(target, rows.collect()).await.map(drop)
    }

    /// Those of `marks`, and of the calls behind them.
    pub async fn sightings(&mut self, root: &str, marks: &[Mark]) -> Result<Sightings> {
        let mut found = Sightings::default();
        self.add_sightings(root, marks, &mut found).await?;
        self.add_sightings(root, &found.calls(), &mut found).await?;
        Ok(found)
    }

    async fn add_sightings(
        &mut self,
        root: &str,
        marks: &[Mark],
        found: &mut Sightings,
    ) -> Result<()> {
        for chunk in marks.chunks(MARKS_PER_QUERY) {
            // Padded with repeats, so that a few prepared statements serve.
            let padded = chunk.iter().cycle().take(chunk.len().next_power_of_two());
            let select = Select::new("SELECT body, mark, bearing FROM sightings")
                .and("root =", Some(root))
                .and_in("mark", padded.map(|mark| mark.cast_signed()).collect::<Vec<_>>());
            for row in self.select(select).await? {
                let bearing = Bearing::try_from(row.count(2)? as i32).unwrap_or_default();
                found.extend([(row.get::<i64>(1)?.cast_unsigned(), bearing, row.message(0)?)]);
            }
        }
        Ok(())
    }
}
