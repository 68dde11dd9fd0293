//! Payloads in the shape that Standard Webhooks recommends.

use fleetward_proto::{Notification, RemediateRequest, Timestamp};
use serde::Serialize;
use serde_json::{Value, json};

pub fn notification(notification: &Notification) -> Value {
    let kind = format!("notification.{}", notification.state());
    payload(&kind, notification.at, notification)
}

pub fn remedy(request: &RemediateRequest, undo: bool) -> Value {
    let remedy = request.remedy.as_ref();
    if undo {
        payload("remedy.lifted", remedy.and_then(|remedy| remedy.lifted_at), request)
    } else {
        payload("remedy.ordered", remedy.and_then(|remedy| remedy.ordered_at), request)
    }
}

pub fn heartbeat(now: Timestamp) -> Value {
    payload("heartbeat", Some(now), &json!({}))
}

fn payload(kind: &str, at: Option<Timestamp>, data: &impl Serialize) -> Value {
    json!({ "type": kind, "timestamp": at, "data": data })
}
