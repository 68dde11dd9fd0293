//! An `EmitRequest` as JSON. `{}` is two bytes and an event hundreds, so of a batch that is too
//! large only enough is built to have it refused.

use std::fmt;

use fleetward_proto::{EmitRequest, Event, MAX_BATCH_EVENTS};
use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

#[derive(Default, Deserialize)]
#[serde(from = "Written")]
pub(super) struct Batch(pub(super) EmitRequest);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object with `events`")]
struct Written {
    #[serde(deserialize_with = "events")]
    events: Vec<Event>,
}

impl From<Written> for Batch {
    fn from(Written { events }: Written) -> Self {
        Self(EmitRequest { events })
    }
}

fn events<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Event>, D::Error> {
    deserializer.deserialize_seq(Events)
}

struct Events;

impl<'de> Visitor<'de> for Events {
    type Value = Vec<Event>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of events")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut events = Vec::new();
        while let Some(event) = list.next_element()? {
            events.push(event);
            if events.len() > MAX_BATCH_EVENTS {
                return IgnoredAny.visit_seq(list).map(|_| events);
            }
        }
        Ok(events)
    }
}
