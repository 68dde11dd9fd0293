//! A gate's reviews, on a clock that jumps.

use std::collections::BTreeMap;

use fleetward_core::Config;
use fleetward_core::notify::{Group, Open, review};
use fleetward_proto::{Escalation, Finding, Identity, Notification, Silence, Timestamp};

pub const RECEIVERS: &str = "console_url: 'https://fw.test/console/', receivers: {
    pager: { pagerduty: { routing_key: { env: KEY } } },
    chat: { slack: { url: { file: /run/slack } } },
    alerts: { alertmanager: { url: 'http://am.test:9093' } } }";

pub fn config(settings: &str) -> Config {
    Config::parse("test", &format!("notifications: {{ {RECEIVERS}, {settings} }}")).unwrap()
}

pub fn at(second: i64) -> Timestamp {
    Timestamp::from_micros((1_800_000_000 + second) * 1_000_000)
}

/// Of the agent of the same name, in the team `payments`.
pub fn escalation(id: &str, dimension: &str, second: i64) -> Open {
    let labels = [("team".into(), "payments".into())].into();
    let finding = Finding {
        dimension: dimension.into(),
        dependency: format!("tool:{id}"),
        subject: Some(Identity { labels, ..Identity::default() }),
        ..Finding::default()
    };
    Open::escalation(&Escalation {
        id: id.into(),
        agent: id.into(),
        run: "r1".into(),
        reason: "It is stuck.".into(),
        dimension: dimension.into(),
        findings: vec![finding],
        opened_at: Some(at(second)),
        ..Escalation::default()
    })
}

pub struct Desk {
    pub config: Config,
    pub open: Vec<Open>,
    pub silences: Vec<Silence>,
    pub sent: Vec<Notification>,
    /// As JSON, like the store's.
    groups: BTreeMap<String, String>,
    second: i64,
}

impl Desk {
    pub fn new(settings: &str) -> Self {
        let (open, silences, sent, groups) = Default::default();
        Self { config: config(settings), open, silences, sent, groups, second: 0 }
    }

    /// Reviews once a second, and returns a line for each message.
    pub fn until(&mut self, end: i64) -> Vec<String> {
        let mut lines = Vec::new();
        for second in std::mem::replace(&mut self.second, end + 1)..=end {
            let groups = self.groups.values().map(|it| serde_json::from_str::<Group>(it).unwrap());
            let settings = &self.config.notifications;
            let changes =
                review(settings, groups.collect(), &self.open, &self.silences, at(second));
            for group in changes.groups {
                self.groups.insert(group.id.clone(), serde_json::to_string(&group).unwrap());
            }
            self.groups.retain(|id, _| !changes.ended.contains(id));
            for (receiver, message) in changes.messages {
                lines.push(format!("{second} {receiver} {}: {}", message.state(), message.title));
                self.sent.push(message);
            }
        }
        lines
    }
}
