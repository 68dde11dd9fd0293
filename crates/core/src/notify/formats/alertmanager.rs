//! Alerts for Alertmanager's API v2. An alert is known by its labels, so a group's never change.

use std::time::Duration;

use fleetward_proto::{ConcernKind, Labels, Named, Notification, NotificationState, Timestamp};
use serde_json::{Value, json};

use super::{harmless, lines};

pub const PATH: [&str; 3] = ["api", "v2", "alerts"];
/// A firing alert ends unless it is sent again within this many periods, as those of Prometheus do.
const PERIODS_VALID: u32 = 4;
/// However short the period, a gate may restart without its alerts seeming resolved.
const SHORTEST_VALID: Duration = Duration::from_secs(30);
const LONGEST_TEXT: usize = 500;

pub fn alerts(notification: &Notification, resend: Duration, now: Timestamp) -> Value {
    let Notification { group, cause, title, link, count, opened_at, .. } = notification;
    let kind = match notification.kind() {
        ConcernKind::Unspecified => "overflow",
        kind => kind.name(),
    };
    let name = format!("fleetward_{kind}");
    let ours = [
        ("alertname", name.as_str()),
        ("severity", notification.severity().name()),
        ("cause", cause.as_str()),
        ("group", group.as_str()),
        ("test", if notification.test { "true" } else { "" }),
    ];
    let theirs = notification.labels.iter().map(|(key, value)| (key.as_str(), value.as_str()));
    let labels: Labels = (theirs.chain(ours).filter(|(_, value)| !value.is_empty()))
        .map(|(key, value)| (label_name(key), harmless(value, LONGEST_TEXT)))
        .collect();
    let is_over = notification.state() == NotificationState::Resolved;
    let ends_at = if is_over { now } else { now + (resend * PERIODS_VALID).max(SHORTEST_VALID) };
    json!([{
        "labels": labels,
        "annotations": {
            "summary": harmless(title, LONGEST_TEXT),
            "description": lines(notification).join("\n"),
            "count": count.to_string(),
        },
        // Another gate's clock may be ahead, and an alert that ends before it starts is refused.
        "startsAt": opened_at.unwrap_or(now).min(now),
        "endsAt": ends_at,
        "generatorURL": link,
    }])
}

/// An alert that fires for as long as all is well.
pub fn heartbeat(every: Duration, now: Timestamp) -> Value {
    json!([{
        "labels": { "alertname": "fleetward_heartbeat", "severity": "none" },
        "annotations": { "summary": "Fleetward is working. This alert ends when it is not." },
        "endsAt": now + every * PERIODS_VALID,
    }])
}

/// Letters, digits and underscores, with no digit first.
fn label_name(key: &str) -> String {
    let name = key.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
    if name.starts_with(|it: char| it.is_ascii_digit()) { format!("_{name}") } else { name }
}
