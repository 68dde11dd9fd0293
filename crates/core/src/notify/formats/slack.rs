//! Messages for Slack's incoming webhooks. Agents' text goes only where Slack reads no markup.

use fleetward_proto::{Notification, NotificationState};
use serde_json::{Value, json};

use super::{harmless, headline, lines};

const LONGEST_HEADER: usize = 150;
/// The fallback text is what a phone's lock screen shows.
const LONGEST_FALLBACK: usize = 500;

pub fn message(notification: &Notification) -> Value {
    let status = match notification.state() {
        NotificationState::Resolved => "resolved".to_owned(),
        NotificationState::Updated => format!("{}, update", notification.severity()),
        _ => notification.severity().to_string(),
    };
    let plain = |text: String| json!({ "type": "plain_text", "text": text, "emoji": false });
    let header = harmless(&format!("[{status}] {}", notification.title), LONGEST_HEADER);
    let mut blocks = vec![json!({ "type": "header", "text": plain(header) })];
    let lines = lines(notification).into_iter().filter(|line| !line.is_empty());
    blocks.extend(lines.map(|line| json!({ "type": "section", "text": plain(line) })));
    if !notification.link.is_empty() {
        let link = format!("<{}|Open in Fleetward>", notification.link);
        let text = json!({ "type": "mrkdwn", "text": link, "verbatim": true });
        blocks.push(json!({ "type": "section", "text": text }));
    }
    json!({
        "text": format!("[{status}] {}", headline(notification, LONGEST_FALLBACK)),
        "blocks": blocks,
        "mrkdwn": false,
        "unfurl_links": false,
        "unfurl_media": false,
    })
}
