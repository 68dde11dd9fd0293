//! `emit` for the ways in whose senders choose the size of a batch.

use fleetward_core::backdate;
use fleetward_proto::{
    EmitRequest, Event, MAX_BATCH_EVENTS, MAX_REQUEST_BYTES, Rejection, Timestamp,
};
use prost::Message;

use super::Gateway;
use crate::api::Outcome;
use crate::auth::Caller;

/// The largest such batch, after decompression. Prompts make them far larger than our own.
pub(crate) const MAX_BULK_BYTES: usize = 32 << 20;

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
