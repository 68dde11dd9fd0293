//! One run: its timeline, its cost and its family.

use askama::Template;
use axum::Extension;
use axum::extract::{Path, Query};
use fleetward_core::Refusal;
use fleetward_proto::{
    Belief, Code, Decision, Identity, ListBeliefsRequest, ListRunsRequest, Restriction, Scope,
};
use fleetward_server::desk::{Bookmark, DecisionFilter, Desk, RunPage, RunRow};
use serde::Deserialize;

use super::inbox::{self, Item};
use crate::frame::{Page, Section, Shown};
use crate::show::*;

const MOST_RELATIVES: u32 = 200;
const MOST_INTERVENTIONS: u32 = 10;
const MOST_BELIEFS: u32 = 50;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    /// For an id that cannot stand in a path.
    name: Option<String>,
    agent: String,
    /// The id of an event to show.
    at: String,
    from: Option<u64>,
}

#[derive(Template)]
#[template(path = "run.html")]
struct Run {
    row: RunRow,
    page: RunPage,
    lines: Vec<Line>,
    cost: Option<CostLine>,
    waiting: Vec<Item>,
    interventions: Vec<Decision>,
    /// Those that it learned, recalled or cited.
    beliefs: Vec<Belief>,
    /// The other runs below it, oldest first.
    descendants: Vec<RunRow>,
    /// Only the latest runs of its tree were looked through.
    is_large_tree: bool,
}

#[derive(Template)]
#[template(path = "namesakes.html")]
struct Namesakes {
    runs: Vec<RunRow>,
}

pub async fn show(
    Extension(desk): Extension<Desk>,
    Path(run): Path<String>,
    Query(wanted): Query<Wanted>,
) -> Shown {
    let run = wanted.name.unwrap_or(run);
    let mut runs = desk.runs_named(&wanted.agent, &run).await?;
    if runs.len() > 1 {
        return Page::of(Section::Fleet, &run, &Namesakes { runs });
    }
    let row = runs.pop().ok_or_else(|| {
        Refusal::new(Code::NotFound, format!("there is no run `{run}`, or it is no longer kept"))
    })?;
    let agent = row.identity.agent.clone();
    let bookmark = match wanted.from {
        Some(place) => Bookmark::From(place),
        None if wanted.at.is_empty() => Bookmark::End,
        None => Bookmark::Around(&wanted.at),
    };
    let root = row.run.ancestors().first().unwrap_or(&row.identity).run.clone();
    let tree = ListRunsRequest { root, limit: MOST_RELATIVES, ..ListRunsRequest::default() };
    let acted = DecisionFilter {
        agent: agent.clone(),
        run: run.clone(),
        interventions: true,
        ..Default::default()
    };
    let believed = ListBeliefsRequest {
        agent: agent.clone(),
        run: run.clone(),
        limit: MOST_BELIEFS,
        ..Default::default()
    };
    let (page, mut descendants, interventions, waiting, believed) = tokio::try_join!(
        desk.run_page(&row, bookmark),
        desk.runs(&tree),
        desk.find_decisions(&acted, MOST_INTERVENTIONS),
        inbox::items(&desk, &agent, &run, false, MOST_RELATIVES),
        desk.list_beliefs(believed),
    )?;
    let is_large_tree = descendants.len() == MOST_RELATIVES as usize;
    descendants.retain(|other| other.run.ancestors().iter().any(|above| above.run == run));
    descendants.sort_by_key(|other| other.run.started_at);
    let mut lines = lines(&page.story, &wanted.at);
    place_children(&mut lines, &descendants, &run, &page);
    let content = Run {
        waiting: waiting.into_iter().flatten().filter(|item| item.place == run).collect(),
        cost: CostLine::of(&page.outline),
        beliefs: believed.beliefs,
        row,
        page,
        lines,
        interventions,
        descendants,
        is_large_tree,
    };
    Page::of(Section::Fleet, &run, &content)
}

/// Puts each child in the timeline where it started, if that is on this page.
fn place_children(lines: &mut Vec<Line>, descendants: &[RunRow], run: &str, page: &RunPage) {
    let is_child =
        |other: &&RunRow| other.run.ancestors().last().is_some_and(|parent| parent.run == run);
    for child in descendants.iter().filter(is_child) {
        let at = child.run.started_at;
        let place = lines.iter().position(|line| line.at > at);
        let is_elsewhere = match place {
            Some(0) => page.earlier.is_some(),
            Some(_) => false,
            None => page.later.is_some(),
        };
        if !is_elsewhere {
            let line = Line { at, child: Some(child.clone()), ..Line::default() };
            lines.insert(place.unwrap_or(lines.len()), line);
        }
    }
}

impl Run {
    fn ancestors(&self) -> &[Identity] {
        self.row.run.ancestors()
    }

    fn paused_by(&self) -> Option<&Restriction> {
        self.row.restrictions.iter().find(|order| order.automatic && order.stops())
    }

    fn has_more_beliefs(&self) -> bool {
        self.beliefs.len() == MOST_BELIEFS as usize
    }

    fn steps(&self) -> u64 {
        self.page.outline.last().map_or(0, |last| last.steps.into())
    }

    /// How many of its events are no longer stored.
    fn expired(&self) -> u64 {
        self.row.run.events.saturating_sub(self.page.outline.iter().map(|it| it.events).sum())
    }

    fn starting_at(&self, place: &u64) -> String {
        address(&self.row.identity.link(), &[("from", &place.to_string())])
    }

    fn first_page(&self) -> String {
        self.starting_at(&0)
    }

    fn kill_link(&self) -> String {
        let Identity { agent, run, .. } = &self.row.identity;
        kill_link(&Scope::run_of(agent, run))
    }

    fn decisions_link(&self) -> String {
        let Identity { agent, run, .. } = &self.row.identity;
        address("/decisions", &[("agent", agent), ("run", run), ("verdict", "all")])
    }
}
