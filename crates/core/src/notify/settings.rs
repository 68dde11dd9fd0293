//! The `notifications` section, and the routing that it describes.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::time::Duration;

use fleetward_proto::{Concern, ConcernFilter, Labels, Routed};
use serde::Deserialize;
use url::Url;

use super::receiver::a_minute;
use super::{Receiver, matches};
use crate::config::Period;

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notifications {
    /// Where people reach the console.
    pub console_url: Option<Url>,
    pub receivers: BTreeMap<String, Receiver>,
    routes: Vec<Route>,
    /// How long a concern waits for others like it.
    pub(super) group_wait: Period,
    /// The least time from a group's last message to an update.
    pub(super) group_interval: Period,
    /// How long a group takes new concerns. Later ones page anew.
    pub(super) group_for: Period,
    /// For each receiver. Further concerns share one group for each severity.
    pub(super) max_groups: NonZeroUsize,
    pub deadline: Period,
    /// The wait before the second attempt. It doubles each time.
    pub backoff: Period,
    pub heartbeat: Option<Heartbeat>,
}

impl Default for Notifications {
    fn default() -> Self {
        Self {
            console_url: None,
            receivers: BTreeMap::new(),
            routes: Vec::new(),
            group_wait: Period(Duration::from_secs(10)),
            group_interval: Period(Duration::from_mins(2)),
            group_for: Period(Duration::from_hours(1)),
            max_groups: const { NonZeroUsize::new(10).unwrap() },
            deadline: Period(Duration::from_secs(10)),
            backoff: Period(Duration::from_secs(1)),
            heartbeat: None,
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Route {
    #[serde(default, rename = "match")]
    filter: ConcernFilter,
    /// Empty drops what it matches.
    to: Vec<String>,
    /// Labels, or `agent`, whose values get a group each.
    #[serde(default)]
    group_by: Vec<String>,
    /// Later routes are tried too.
    #[serde(default)]
    r#continue: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Heartbeat {
    pub to: String,
    #[serde(default = "a_minute")]
    pub every: Period,
}

/// A receiver that a concern goes to.
#[derive(Debug, Default)]
pub struct Destination<'a> {
    pub receiver: &'a str,
    /// Counted from 1.
    pub route: u32,
    /// What all concerns in its group share.
    pub labels: Labels,
}

impl From<&Destination<'_>> for Routed {
    fn from(to: &Destination<'_>) -> Self {
        Self { receiver: to.receiver.to_owned(), route: to.route, group: String::new() }
    }
}

impl Notifications {
    /// The first route that matches decides, unless it says `continue`.
    pub fn route(&self, concern: &Concern) -> Vec<Destination<'_>> {
        let mut found = Vec::<Destination<'_>>::new();
        let numbered = (1..).zip(&self.routes);
        for (number, route) in numbered.filter(|(_, route)| matches(&route.filter, concern)) {
            for receiver in &route.to {
                if found.iter().all(|known| known.receiver != receiver.as_str()) {
                    found.push(Destination {
                        receiver,
                        route: number,
                        labels: route.labels(concern),
                    });
                }
            }
            if !route.r#continue {
                break;
            }
        }
        found
    }

    /// A webhook can stand in for the remediator of the same name.
    pub fn webhook(&self, name: &str) -> Option<&Receiver> {
        self.receivers.get(name).filter(|receiver| matches!(receiver, Receiver::Webhook { .. }))
    }

    /// Refuses whatever would lose notifications without a word.
    pub(crate) fn check(&self, remediators: &[String]) -> Result<(), String> {
        for (name, receiver) in &self.receivers {
            receiver.check().map_err(|why| format!("in the receiver `{name}`, {why}"))?;
            let beats = self.heartbeat.as_ref().is_some_and(|heartbeat| heartbeat.to == *name);
            if self.routes.is_empty() && !beats && !remediators.contains(name) {
                return Err(format!(
                    "nothing is sent to the receiver `{name}`; add `routes: [{{ to: [{name}] }}]`"
                ));
            }
        }
        for name in self.routes.iter().flat_map(|route| &route.to) {
            self.takes_notifications(name)?;
        }
        if let Some(Heartbeat { to, .. }) = &self.heartbeat
            && matches!(self.receiver(to)?, Receiver::Slack { .. } | Receiver::Pagerduty { .. })
        {
            return Err(format!(
                "`{to}` would not notice a heartbeat stop; use a ping, a webhook or Alertmanager"
            ));
        }
        if self.deadline.0.is_zero() || self.backoff.0.is_zero() {
            return Err("`deadline` and `backoff` must be more than 0".into());
        }
        if self.group_for < self.group_interval {
            return Err("`group_for` must be at least `group_interval`".into());
        }
        let is_base = |url: &Url| matches!(url.scheme(), "http" | "https") && url.query().is_none();
        if self.console_url.as_ref().map_or(self.routes.is_empty(), is_base) {
            Ok(())
        } else {
            Err("links need a `console_url`, such as https://fleetward.example.com".into())
        }
    }

    pub fn receiver(&self, name: &str) -> Result<&Receiver, String> {
        self.receivers.get(name).ok_or_else(|| format!("there is no receiver `{name}`"))
    }

    pub fn takes_notifications(&self, name: &str) -> Result<(), String> {
        match self.receiver(name)? {
            Receiver::Ping { .. } => {
                Err(format!("`{name}` is a ping, which takes only heartbeats"))
            }
            _ => Ok(()),
        }
    }
}

impl Route {
    fn labels(&self, concern: &Concern) -> Labels {
        let value = |key: &String| match key.as_str() {
            "agent" => Some(&concern.agent).filter(|agent| !agent.is_empty()),
            _ => concern.labels.get(key),
        };
        let keys = self.filter.labels.keys().chain(&self.group_by);
        keys.filter_map(|key| Some((key.clone(), value(key)?.clone()))).collect()
    }
}
