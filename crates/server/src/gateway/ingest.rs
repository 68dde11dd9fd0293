//! The `ingest` topic: events from any Kafka producer, through the same door as the rest.

use std::sync::Arc;

use fleetward_backends::Result;
use fleetward_backends::log::{self, Stored, Topic};
use fleetward_core::Refusal;
use fleetward_proto::{DeadLetter, Event, MAX_BATCH_EVENTS, Position, Timestamp};
use prost::Message;

use super::Gateway;
use crate::auth::Caller;
use crate::stage::{self, Stage};

pub(crate) struct Ingest(pub(crate) Arc<Gateway>);

impl Stage for Ingest {
    const NAME: &str = "ingest";
    const TOPIC: Topic = Topic::Ingest;

    async fn take(&mut self, partition: u32) -> Result<i64> {
        Ok(stage::stored_progress(&self.0.plane, Self::NAME, partition).await?.next_offset)
    }

    async fn process(&mut self, batch: Vec<Stored>) -> Result<()> {
        // After a crash one chunk comes again, and detectors know a repeat only that far back.
        for chunk in batch.chunks(MAX_BATCH_EVENTS) {
            self.forward(chunk).await?;
            self.0
                .plane
                .backends
                .sql
                .autocommit()
                .await?
                .advance(Self::NAME, &stage::positions_after(chunk))
                .await?;
        }
        Ok(())
    }
}

impl Ingest {
    async fn forward(&self, chunk: &[Stored]) -> Result<()> {
        let (mut readable, mut events, mut dead_letters) = (Vec::new(), Vec::new(), Vec::new());
        for stored in chunk {
            match read(stored) {
                Ok(event) => {
                    readable.push(stored);
                    events.push(event);
                }
                Err(refusal) => dead_letters.push(dead_letter(stored, refusal)),
            }
        }
        let mut admitted = Vec::new();
        for (stored, outcome) in
            readable.into_iter().zip(self.0.admit(&Caller::ingest(), events).await)
        {
            match outcome {
                Ok(event) => admitted.push(event),
                Err(refusal) => dead_letters.push(dead_letter(stored, refusal)),
            }
        }
        let plane = &self.0.plane;
        plane.metrics.skipped.add(Self::NAME, dead_letters.len());
        tokio::try_join!(
            self.0.record(admitted),
            plane.backends.log.append(Topic::DeadLetters, dead_letters)
        )
        .map(drop)
    }
}

fn read(stored: &Stored) -> Result<Event, Refusal> {
    let mut event = Event::decode(stored.payload.as_ref()).map_err(|error| {
        Refusal::invalid(format!("the record is not a fleetward.v1.Event: {error}"))
    })?;
    if event.id.is_empty() {
        // Its place names it, so that reading it twice records it once.
        event.id = place(stored);
    }
    Ok(event)
}

fn place(stored: &Stored) -> String {
    format!("ingest-{}-{}", stored.partition, stored.offset)
}

fn dead_letter(stored: &Stored, refusal: Refusal) -> log::Entry {
    let letter = DeadLetter {
        code: refusal.code.to_string(),
        reason: refusal.reason,
        position: Some(Position { partition: stored.partition, offset: stored.offset }),
        at: Some(Timestamp::now()),
    };
    log::Entry { partition: 0, key: place(stored), payload: letter.encode_to_vec() }
}
