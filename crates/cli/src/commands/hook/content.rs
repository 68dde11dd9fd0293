//! Taking content out of an event that is too large to send, or that may not wait on disk.

use fleetward_proto::{Event, Json, MAX_REQUEST_BYTES, stand_in};
use prost::Message;

const MOST_EVENT_BYTES: usize = MAX_REQUEST_BYTES / 2;
/// An event has three parts, which together must fit.
const MOST_PART_BYTES: usize = MOST_EVENT_BYTES / 4;

pub fn removed(event: Event) -> Event {
    let result_incomplete = event.result_incomplete || event.result.is_some();
    Event { goal: String::new(), args: None, result: None, result_incomplete, ..event }
}

/// Redacting tens of megabytes would take longer than the hook has.
pub fn shrunk(mut event: Event) -> Event {
    if event.encoded_len() <= MOST_EVENT_BYTES {
        return event;
    }
    event.result_incomplete |= event.result.iter().any(|json| json.text.len() > MOST_PART_BYTES);
    for json in event.args.iter_mut().chain(&mut event.result) {
        if json.text.len() > MOST_PART_BYTES {
            *json = Json::string(&stand_in(&json.text));
        }
    }
    if event.goal.len() > MOST_PART_BYTES {
        event.goal = stand_in(&event.goal);
    }
    event
}
