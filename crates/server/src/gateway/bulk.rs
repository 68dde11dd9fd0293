//! `emit` for the ways in whose senders choose the size of a batch.

use fleetward_core::{Refusal, backdate};
use fleetward_proto::{
    EmitRequest, Event, MAX_BATCH_EVENTS, MAX_REQUEST_BYTES, Rejection, Timestamp,
};
use prost::Message;

use super::Gateway;
use crate::api::Outcome;
use crate::auth::Caller;

/// The largest such batch, after decompression. Prompts make them far larger than our own.
pub(crate) const MAX_BULK_BYTES: usize = 32 << 20;

/// Room for a full batch of small attributes, each of which is two parts.
const MAX_BULK_PARTS: usize = 1_000_000;
const MAX_BULK_ENTRIES: usize = 100_000;

/// For before a batch is decoded, with a count from [`fleetward_proto::parts`].
pub(crate) fn limit_parts(parts: usize) -> Result<(), Refusal> {
    at_most(MAX_BULK_PARTS, parts, "objects and lists")
}

/// For before its entries become events.
pub(crate) fn limit_entries(entries: usize, name: &str) -> Result<(), Refusal> {
    at_most(MAX_BULK_ENTRIES, entries, name)
}

fn at_most(most: usize, count: usize, name: &str) -> Result<(), Refusal> {
    if count > most {
        return Err(Refusal::too_large(format!("a request may hold at most {most} {name}")));
    }
    Ok(())
}

impl Gateway {
    /// Records events whose `at` is by their sender's clock, and returns the refusals. After a
    /// failure the sender repeats them all, so their ids must derive from what it sent.
    pub(crate) async fn emit_bulk(
        &self,
        caller: &Caller,
        mut events: Vec<Event>,
    ) -> Outcome<Vec<Rejection>> {
        backdate(&mut events, Timestamp::now());
        let (mut events, mut rejected) = (events.into_iter().peekable(), Vec::new());
        while events.peek().is_some() {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            while batch.len() < MAX_BATCH_EVENTS
                && bytes < MAX_REQUEST_BYTES
                && let Some(event) = events.next()
            {
                bytes += event.encoded_len();
                batch.push(event);
            }
            rejected.extend(self.emit(caller, EmitRequest { events: batch }).await?.rejected);
        }
        Ok(rejected)
    }
}
