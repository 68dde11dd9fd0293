//! Writing to the events log.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use fleetward_backends::log;
use fleetward_backends::state::Slot;
use fleetward_core::check::is_refusal_of_the_call;
use fleetward_proto::record::Entry;
use fleetward_proto::{Admitted, Position, Record};
use prost::Message;

use crate::plane::{Plane, within};

/// The state store only serves the wait for detectors, so nobody waits long for it.
pub(crate) const STATE_DEADLINE: Duration = Duration::from_millis(500);

/// Whether a later check of the same run waits for the detectors to read this. Checks do not wait
/// for each other, nor for judges, but a refusal is a result.
pub(crate) fn is_awaited(entry: &Entry) -> bool {
    match entry {
        Entry::Admitted(Admitted { decision: Some(check), .. }) => is_refusal_of_the_call(check),
        Entry::Reported(finding) => finding.judge.is_empty(),
        _ => true,
    }
}

impl Plane {
    /// Returns once the records are durable and later checks of their runs know to wait for them.
    pub(crate) async fn append(
        &self,
        records: impl IntoIterator<Item = Entry>,
    ) -> fleetward_backends::Result<Vec<Position>> {
        let log = &self.backends.log;
        let (mut entries, mut slots) = (Vec::new(), Vec::new());
        for entry in records {
            let (root, run) = runs_of(&entry);
            let (partition, key) = (log.partition_of(root), root.to_owned());
            slots.push((Slot::new(partition, run), is_awaited(&entry)));
            entries.push(log::Entry {
                partition,
                key,
                payload: Record { entry: Some(entry) }.encode_to_vec(),
            });
        }
        let started = Instant::now();
        let offsets = self.intake.append(&**log, entries).await?;
        if !offsets.is_empty() {
            self.metrics.append_seconds.observe(started.elapsed().as_secs_f64());
        }
        self.metrics.admitted.inc_by(offsets.len() as u64);

        let placed = || slots.iter().zip(&offsets);
        let marks: HashMap<_, _> = placed()
            .filter(|((_, awaited), _)| *awaited)
            .map(|((slot, _), offset)| (*slot, offset + 1))
            .collect();
        if !marks.is_empty()
            && let Err(error) =
                within(STATE_DEADLINE, "the state store", self.backends.state.mark(&marks)).await
        {
            tracing::debug!(%error, "checks will not wait for these events");
        }
        Ok(placed()
            .map(|((slot, _), offset)| Position { partition: slot.partition, offset: *offset })
            .collect())
    }
}

/// The root of a record's tree, and its own run.
fn runs_of(entry: &Entry) -> (&str, &str) {
    match entry {
        Entry::Admitted(admitted) => {
            admitted.event.as_ref().map_or(("", ""), |event| (event.root(), &event.run))
        }
        Entry::Resumed(resumed) => (&resumed.root, &resumed.run),
        Entry::Reported(finding) => {
            (&finding.root, finding.subject.as_ref().map_or("", |subject| &subject.run))
        }
    }
}
