//! What one receiver has been told about concerns that belong together.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use fleetward_proto::{
    Concern, ConcernKind, Labels, Notification, NotificationState, Timestamp, Urgency,
};
use serde::{Deserialize, Serialize};
use url::Url;

use super::Destination;
use crate::ids;
use crate::text::inert;

const MOST_LISTED: usize = 10;

/// What the concerns in a group share. The most severe sort first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Key {
    pub(super) receiver: String,
    pub(super) severity: Reverse<Urgency>,
    /// `None` for the group that takes whatever is past `max_groups`.
    pub(super) kind: Option<ConcernKind>,
    cause: String,
    labels: Labels,
}

impl Key {
    pub(super) fn new(concern: &Concern, destination: Destination<'_>) -> Self {
        Self {
            receiver: destination.receiver.to_owned(),
            severity: Reverse(concern.severity()),
            kind: Some(concern.kind()),
            cause: concern.cause.clone(),
            labels: destination.labels,
        }
    }

    pub(super) fn overflow(self) -> Self {
        Self { kind: None, cause: String::new(), labels: Labels::new(), ..self }
    }
}

/// It outlives its concerns' content, so it holds none of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub id: String,
    pub(super) key: Key,
    /// The stage at which each concern was told, by id.
    pub(super) members: BTreeMap<String, u64>,
    pub(super) opened_at: Timestamp,
    /// When its last message was first sent, and when last.
    pub(super) told_at: Timestamp,
    pub(super) resent_at: Timestamp,
    sequence: u32,
    title: String,
    link: String,
}

impl Group {
    pub(super) fn new(key: Key, now: Timestamp) -> Self {
        Self {
            id: ids::derive("grp", &[&format!("{key:?}"), &now.to_string()]),
            key,
            members: BTreeMap::new(),
            opened_at: now,
            told_at: now,
            resent_at: now,
            sequence: 0,
            title: String::new(),
            link: String::new(),
        }
    }

    /// The next message: a trigger or an update, or with no `concerns` the resolve.
    pub(super) fn tell(
        &mut self,
        concerns: Vec<&Concern>,
        console: Option<&Url>,
        now: Timestamp,
    ) -> Notification {
        let is_over = concerns.is_empty();
        self.sequence += 1;
        self.told_at = now;
        let mut message = self.repeat(concerns, console, now);
        if is_over {
            message.set_state(NotificationState::Resolved);
        }
        message
    }

    /// The last message again, brought up to date.
    pub(super) fn repeat(
        &mut self,
        mut concerns: Vec<&Concern>,
        console: Option<&Url>,
        now: Timestamp,
    ) -> Notification {
        self.resent_at = now;
        concerns.sort_by_key(|concern| Reverse(concern.opened_at));
        if !concerns.is_empty() {
            self.title = title(&self.key, &concerns);
            self.link = link(console, self.key.kind, &concerns);
        }
        let listed = concerns.iter().take(MOST_LISTED).map(|concern| Concern {
            link: link(console, Some(concern.kind()), &[*concern]),
            labels: Labels::new(),
            ..Concern::clone(concern)
        });
        let state = match self.sequence {
            1 => NotificationState::Triggered,
            _ => NotificationState::Updated,
        };
        Notification {
            id: ids::derive("msg", &[&self.id, &self.sequence.to_string()]),
            group: self.id.clone(),
            sequence: self.sequence,
            state: state.into(),
            kind: self.key.kind.unwrap_or_default().into(),
            severity: self.key.severity.0.into(),
            cause: self.key.cause.clone(),
            labels: self.key.labels.clone(),
            title: self.title.clone(),
            link: self.link.clone(),
            count: concerns.len() as u32,
            concerns: listed.collect(),
            opened_at: Some(self.opened_at),
            at: Some(now),
            test: false,
        }
    }
}

/// The trigger and the resolve of a made-up concern.
pub fn test_messages(
    concern: &Concern,
    destination: Destination<'_>,
    console: Option<&Url>,
    now: Timestamp,
) -> [Notification; 2] {
    let mut group = Group::new(Key::new(concern, destination), now);
    [vec![concern], Vec::new()].map(|concerns| {
        let mut message = group.tell(concerns, console, now);
        // A made-up concern has no page of its own.
        message.link = link(console, None, &[]);
        message.concerns.iter_mut().for_each(|concern| concern.link.clone_from(&message.link));
        Notification { title: format!("Test: {}", message.title), test: true, ..message }
    })
}

/// Such as `Escalation (loop) in billing`, or `500 escalations (loop) in 20 agents`.
fn title(key: &Key, concerns: &[&Concern]) -> String {
    let noun = match key.kind.unwrap_or_default() {
        ConcernKind::Escalation => "Escalation",
        ConcernKind::Hold => "Held call",
        ConcernKind::Incident => "Incident",
        ConcernKind::Pause => "Paused run",
        ConcernKind::Budget => "Budget alert",
        ConcernKind::Order => "Order",
        ConcernKind::Unspecified => "Further alert",
    };
    let what = match concerns.len() {
        1 => noun.to_owned(),
        count => format!("{count} {}s", noun.to_lowercase()),
    };
    let why = if key.cause.is_empty() { String::new() } else { format!(" ({})", key.cause) };
    let agents = concerns.iter().map(|it| it.agent.as_str()).filter(|agent| !agent.is_empty());
    let whose = match Vec::from_iter(agents.collect::<BTreeSet<_>>()).as_slice() {
        [] => String::new(),
        [agent] => format!(" in {agent}"),
        agents => format!(" in {} agents", agents.len()),
    };
    inert(&format!("{what}{why}{whose}")).into_owned()
}

/// The page of one concern, or the page that lists several of this kind.
fn link(console: Option<&Url>, kind: Option<ConcernKind>, concerns: &[&Concern]) -> String {
    let Some(mut url) = console.cloned() else { return String::new() };
    let page: Vec<&str> = match (kind, concerns) {
        (Some(ConcernKind::Escalation), [one]) => vec!["escalations", &one.id],
        (Some(ConcernKind::Hold), [one]) => vec!["holds", &one.id],
        (Some(ConcernKind::Incident), [one]) => vec!["incidents", &one.id],
        (Some(ConcernKind::Order), [one]) => vec!["restrictions", &one.id],
        (Some(ConcernKind::Pause), [one]) => {
            url.query_pairs_mut().append_pair("agent", &one.agent);
            vec!["runs", &one.run]
        }
        (Some(ConcernKind::Budget), _) => vec!["budgets"],
        (Some(ConcernKind::Pause | ConcernKind::Order), _) => vec!["kill"],
        _ => vec!["inbox"],
    };
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(page);
    }
    // A path may hold these two, and Slack's links may not.
    url.as_str().replace('|', "%7C").replace('&', "%26")
}
