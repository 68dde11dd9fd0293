//! One agent: its charts, versions and latest runs.

use askama::Template;
use axum::Extension;
use axum::extract::{Path, Query};
use fleetward_core::fleet::VersionTotals;
use fleetward_proto::{Identity, ListRunsRequest, Restriction, Scope};
use fleetward_server::desk::{Desk, RunRow};
use serde::Deserialize;

use super::inbox::{self, Item};
use crate::frame::{Page, Section, Shown};
use crate::show::*;

const MOST_RUNS: u32 = 50;
const MOST_VERSIONS: usize = 8;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    /// For a name that cannot stand in a path.
    name: Option<String>,
    range: Range,
}

#[derive(Template)]
#[template(path = "agent.html")]
struct Agent {
    identity: Identity,
    stopped_by: Option<Restriction>,
    waiting: Vec<Item>,
    charts: Charts,
    versions: Vec<VersionTotals>,
    runs: Vec<RunRow>,
}

pub async fn show(
    Extension(desk): Extension<Desk>,
    Path(name): Path<String>,
    Query(wanted): Query<Wanted>,
) -> Shown {
    let name = wanted.name.unwrap_or(name);
    let latest =
        ListRunsRequest { agent: name.clone(), limit: MOST_RUNS, ..ListRunsRequest::default() };
    let here = agent_link(&name);
    let (mut versions, waiting, charts, runs) = tokio::try_join!(
        desk.versions(&name),
        inbox::items(&desk, &name, "", false, 5),
        Charts::load(&desk, &name, wanted.range, &here),
        desk.runs(&latest),
    )?;
    versions.truncate(MOST_VERSIONS);
    let identity = versions.first().map(|latest| latest.identity.clone()).unwrap_or_default();
    let (stopped_by, waiting) =
        (desk.stop_on_agent(&identity), waiting.into_iter().flatten().collect());
    Page::of(
        Section::Fleet,
        &name,
        &Agent { identity, stopped_by, waiting, charts, versions, runs },
    )
}

impl Agent {
    fn kill_link(&self) -> String {
        kill_link(&Scope::agent(&self.identity.agent))
    }

    /// Another page, narrowed to this agent.
    fn narrowed(&self, path: &str) -> String {
        address(path, &[("agent", &self.identity.agent)])
    }

    fn error_rate(&self, version: &VersionTotals) -> String {
        error_rate(version.totals.failures, version.totals.calls)
    }
}
