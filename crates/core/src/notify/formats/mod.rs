//! A notification as each kind of receiver wants it.

pub mod alertmanager;
pub mod pagerduty;
pub mod slack;
pub mod webhook;

use fleetward_proto::{Concern, Notification};

use crate::text::inert;

/// Agents' text, fit for a chat and at most `bytes` long. Pagers pass text on to chats unescaped,
/// so the brackets of mentions, links and tags give way to look-alikes, which no reader decodes.
fn harmless(text: &str, bytes: usize) -> String {
    crate::text::clip_bytes(inert(text).replace('<', "‹").replace('>', "›"), bytes)
}

/// A line for each listed concern, and one for the rest. Each is at most 1,000 bytes long.
fn lines(notification: &Notification) -> Vec<String> {
    let line = |Concern { agent, run, summary, .. }: &Concern| match (agent.as_str(), run.as_str())
    {
        ("", _) => harmless(summary, 1000),
        (agent, "") => harmless(&format!("{agent}: {summary}"), 1000),
        (agent, run) => harmless(&format!("{agent}, run {run}: {summary}"), 1000),
    };
    let more = (notification.count as usize).saturating_sub(notification.concerns.len());
    let rest = (more > 0).then(|| format!("And {more} more."));
    notification.concerns.iter().map(line).chain(rest).collect()
}

/// The title and the newest concern, for where there is room for one line.
fn headline(notification: &Notification, bytes: usize) -> String {
    match notification.concerns.first() {
        Some(newest) => harmless(&format!("{}: {}", notification.title, newest.summary), bytes),
        None => harmless(&notification.title, bytes),
    }
}
