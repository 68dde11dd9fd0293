//! From what is open to what must be sent: route, inhibit, silence, group, resolve.

use std::collections::BTreeMap;

use fleetward_proto::{Concern, Notification, Silence, Timestamp, Urgency};
use foldhash::HashMap;

use super::group::Key;
use super::{Group, Notifications, Open, matches};

/// What to store, in one transaction.
#[derive(Debug, Default)]
pub struct Changes {
    /// New or changed.
    pub groups: Vec<Group>,
    /// The ids of the groups that are over.
    pub ended: Vec<String>,
    /// Each with its receiver. One that has been sent before is to be sent again.
    pub messages: Vec<(String, Notification)>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.groups.is_empty() && self.ended.is_empty()
    }
}

/// Concerns that a receiver has yet to hear of.
type News<'a> = BTreeMap<Key, Vec<&'a Open>>;

/// A group in the course of one review.
struct Tended {
    group: Group,
    has_shrunk: bool,
    has_grown: bool,
    /// News is waiting for the next update.
    is_awaited: bool,
}

/// `silences` are those in force.
pub fn review(
    settings: &Notifications,
    groups: Vec<Group>,
    open: &[Open],
    silences: &[Silence],
    now: Timestamp,
) -> Changes {
    let by_id: HashMap<&str, &Concern> =
        open.iter().map(|it| (it.concern.id.as_str(), &it.concern)).collect();
    let mut groups: Vec<_> = groups.into_iter().map(|group| Tended::new(group, &by_id)).collect();

    let news = news(settings, &groups, open, silences);
    let overflow = place(settings, &mut groups, news, now);
    place(settings, &mut groups, overflow, now);

    let (console, mut changes) = (settings.console_url.as_ref(), Changes::default());
    for Tended { mut group, has_shrunk, has_grown, is_awaited } in groups {
        let concerns = group.members.keys().filter_map(|id| by_id.get(id.as_str()).copied());
        let concerns: Vec<_> = concerns.collect();
        let is_over = concerns.is_empty() && !is_awaited;
        let message = settings.receivers.get(&group.key.receiver).and_then(|receiver| {
            if has_grown || is_over {
                return Some(group.tell(concerns, console, now));
            }
            let is_due = now >= group.resent_at + receiver.resend()?;
            is_due.then(|| group.repeat(concerns, console, now))
        });
        let has_changed = has_shrunk || message.is_some();
        changes.messages.extend(message.map(|message| (group.key.receiver.clone(), message)));
        if is_over {
            changes.ended.push(group.id);
        } else if has_changed {
            changes.groups.push(group);
        }
    }
    changes
}

impl Tended {
    /// A concern leaves only when it closes or eases. A silence or a new route resolves nothing.
    fn new(mut group: Group, open: &HashMap<&str, &Concern>) -> Self {
        let (before, severity) = (group.members.len(), group.key.severity.0);
        group
            .members
            .retain(|id, _| open.get(id.as_str()).is_some_and(|it| it.severity() >= severity));
        Self {
            has_shrunk: group.members.len() < before,
            group,
            has_grown: false,
            is_awaited: false,
        }
    }

    fn take(&mut self, news: &[&Open]) {
        self.group.members.extend(news.iter().map(|it| (it.concern.id.clone(), it.stage)));
        self.has_grown = true;
    }
}

fn news<'a>(
    settings: &Notifications,
    groups: &[Tended],
    open: &'a [Open],
    silences: &[Silence],
) -> News<'a> {
    let mut told = HashMap::<(&str, &str, Urgency), u64>::default();
    for Tended { group: Group { key, members, .. }, .. } in groups {
        for (id, stage) in members {
            let highest = told.entry((key.receiver.as_str(), id.as_str(), key.severity.0));
            let highest = highest.or_default();
            *highest = (*highest).max(*stage);
        }
    }
    // An incident speaks for its symptoms only to those who get the incident.
    let mut explained = HashMap::<(&str, &str), Urgency>::default();
    for incident in open.iter().filter(|it| !it.explains.is_empty()) {
        for destination in settings.route(&incident.concern) {
            let culprits = incident.explains.iter().map(|it| (destination.receiver, it.as_str()));
            explained.extend(culprits.map(|culprit| (culprit, incident.concern.severity())));
        }
    }

    let mut news = News::new();
    for candidate @ Open { concern, stage, blames, .. } in open {
        if silences.iter().flat_map(|it| &it.filter).any(|filter| matches(filter, concern)) {
            continue;
        }
        for destination in settings.route(concern) {
            let (receiver, severity) = (destination.receiver, concern.severity());
            let is_told = told.get(&(receiver, concern.id.as_str(), severity)) >= Some(stage);
            let is_explained =
                blames.iter().any(|it| explained.get(&(receiver, it.as_str())) >= Some(&severity));
            if !is_told && !is_explained {
                news.entry(Key::new(concern, destination)).or_default().push(candidate);
            }
        }
    }
    news
}

/// Puts the news that is due into groups. Returns what there was no room for.
fn place<'a>(
    settings: &Notifications,
    groups: &mut Vec<Tended>,
    news: News<'a>,
    now: Timestamp,
) -> News<'a> {
    let takes_more = |it: &Tended| now < it.group.opened_at + settings.group_for.0;
    let mut overflow = News::new();
    for (key, news) in news {
        if let Some(known) = groups.iter_mut().find(|it| it.group.key == key && takes_more(it)) {
            if now >= known.group.told_at + settings.group_interval.0 {
                known.take(&news);
            } else {
                known.is_awaited = true;
            }
            continue;
        }
        // Milder groups never take the place of a graver one.
        let is_rival = |it: &Key| it.receiver == key.receiver && it.severity.0 >= key.severity.0;
        let rivals = groups.iter().filter(|it| is_rival(&it.group.key));
        let is_full = rivals.filter(|it| takes_more(it)).count() >= settings.max_groups.get();
        if is_full && key.kind.is_some() {
            overflow.entry(key.overflow()).or_default().extend(news);
        } else if news.iter().any(|it| it.concern.opened_at <= Some(now - settings.group_wait.0)) {
            let mut new = Tended::new(Group::new(key, now), &HashMap::default());
            new.take(&news);
            groups.push(new);
        }
    }
    overflow
}
