//! Events for PagerDuty's Events API v2. A group is one alert, which its id deduplicates.

use std::collections::BTreeMap;

use fleetward_proto::{Named, Notification, NotificationState};
use serde_json::{Value, json};

use super::{harmless, headline, lines};

pub const URL: &str = "https://events.pagerduty.com/v2/enqueue";
const LONGEST_SUMMARY: usize = 1024;
const LONGEST_FIELD: usize = 255;

pub fn event(notification: &Notification, routing_key: &str) -> Value {
    let Notification { group, cause, labels, link, count, opened_at, .. } = notification;
    if notification.state() == NotificationState::Resolved {
        return json!({ "routing_key": routing_key, "dedup_key": group, "event_action": "resolve" });
    }
    let labels: BTreeMap<_, _> =
        labels.iter().map(|(key, value)| (key, harmless(value, LONGEST_FIELD))).collect();
    let links = (!link.is_empty()).then(|| json!({ "href": link, "text": "Open in Fleetward" }));
    json!({
        "routing_key": routing_key,
        "dedup_key": group,
        "event_action": "trigger",
        "client": "Fleetward",
        "client_url": link,
        "links": Vec::from_iter(links),
        "payload": {
            "summary": headline(notification, LONGEST_SUMMARY),
            "source": "fleetward",
            "severity": notification.severity().name(),
            "timestamp": opened_at,
            "group": notification.kind().name(),
            "class": harmless(cause, LONGEST_FIELD),
            "custom_details": { "count": count, "labels": labels, "open": lines(notification) },
        },
    })
}
