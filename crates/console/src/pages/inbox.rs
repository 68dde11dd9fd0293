//! Everything that waits for a person.

use askama::Template;
use axum::Extension;
use axum::extract::Query;
use fleetward_proto::{
    Escalation, Hold, Incident, ListEscalationsRequest, ListHoldsRequest, ListIncidentsRequest,
    Timestamp,
};
use fleetward_server::Outcome;
use fleetward_server::desk::Desk;
use serde::Deserialize;

use crate::frame::{Page, Section, Shown};
use crate::show::*;

const MOST_OF_A_KIND: u32 = 100;

pub struct Item {
    pub link: String,
    pub badge: Badge,
    pub subject: String,
    pub place: String,
    pub reason: String,
    pub at: Option<Timestamp>,
}

impl From<Incident> for Item {
    fn from(it: Incident) -> Self {
        let place = if it.runs > 0 { it.runs.of("run") } else { String::new() };
        Self {
            link: it.link(),
            badge: it.badge(),
            subject: it.cause,
            place,
            reason: it.reason,
            at: it.opened_at,
        }
    }
}

impl From<Hold> for Item {
    fn from(it: Hold) -> Self {
        let (link, badge, call) = (it.link(), it.badge(), it.call.unwrap_or_default());
        Self {
            link,
            badge,
            subject: call.agent,
            place: call.run,
            reason: it.reason,
            at: it.asked_at,
        }
    }
}

impl From<Escalation> for Item {
    fn from(it: Escalation) -> Self {
        Self {
            link: it.link(),
            badge: it.badge(),
            subject: it.agent,
            place: it.run,
            reason: it.reason,
            at: it.opened_at,
        }
    }
}

/// Incidents, which are widest; holds, which expire; and escalations, which are contained.
pub async fn items(
    desk: &Desk,
    agent: &str,
    run: &str,
    all: bool,
    limit: u32,
) -> Outcome<[Vec<Item>; 3]> {
    let holds = ListHoldsRequest { all, agent: agent.into(), run: run.into(), limit };
    let escalations = ListEscalationsRequest { all, agent: agent.into(), run: run.into(), limit };
    let (mut incidents, holds, escalations) = tokio::try_join!(
        desk.list_incidents(ListIncidentsRequest { all, limit: limit.max(MOST_OF_A_KIND) }),
        desk.list_holds(holds),
        desk.list_escalations(escalations),
    )?;
    let concerns =
        |it: &Incident| agent.is_empty() || it.scope.iter().any(|scope| scope.agent == agent);
    incidents.incidents.retain(concerns);
    Ok([
        incidents.incidents.into_iter().take(limit as usize).map(Item::from).collect(),
        holds.holds.into_iter().map(Item::from).collect(),
        escalations.escalations.into_iter().map(Item::from).collect(),
    ])
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    /// Those that have been dealt with, too.
    all: bool,
    agent: String,
}

#[derive(Template)]
#[template(path = "inbox.html")]
struct Inbox {
    wanted: Wanted,
    groups: Vec<(&'static str, &'static str, Vec<Item>)>,
}

impl Inbox {
    fn tab(&self, all: bool) -> String {
        address("/inbox", &[("all", if all { "true" } else { "" }), ("agent", &self.wanted.agent)])
    }
}

pub async fn show(Extension(desk): Extension<Desk>, Query(mut wanted): Query<Wanted>) -> Shown {
    wanted.agent = wanted.agent.trim().to_owned();
    let [incidents, holds, escalations] =
        items(&desk, &wanted.agent, "", wanted.all, MOST_OF_A_KIND).await?;
    let mut groups = vec![
        ("Incidents", "Trouble that is wider than one run", incidents),
        ("Holds", "Calls that wait for approval", holds),
        ("Escalations", "Runs that the gate has handed to a person", escalations),
    ];
    groups.retain(|(_, _, items)| !items.is_empty());
    Page::of(Section::Inbox, "Inbox", &Inbox { wanted, groups })
}
