//! A call that waits for approval, with its exact arguments.

use askama::Template;
use axum::extract::Path;
use axum::response::Redirect;
use axum::{Extension, Form};
use fleetward_proto::{DecideHoldRequest, Event, GetHoldRequest, Hold, HoldState, Scope};
use fleetward_server::desk::{Bookmark, Desk, RunRow};
use serde::Deserialize;

use crate::frame::{Page, Section, Shown};
use crate::show::*;

const LINES_BEFORE: usize = 6;

#[derive(Template)]
#[template(path = "hold.html")]
struct Review {
    it: Hold,
    call: Event,
    run: Option<RunRow>,
    /// What led up to the call.
    lines: Vec<Line>,
    may_act: bool,
    /// Whoever asked cannot approve.
    is_own: bool,
}

pub async fn show(Extension(desk): Extension<Desk>, Path(id): Path<String>) -> Shown {
    let it = desk.get_hold(GetHoldRequest { id }).await?;
    let call = it.call.clone().unwrap_or_default();
    let run = desk.runs_named(&call.agent, &call.run).await?.pop();
    let mut before = Vec::new();
    if let Some(run) = &run {
        before = lines(&desk.run_page(run, Bookmark::Around(&call.id)).await?.story, &call.id);
        before.truncate(before.iter().position(|line| line.is_sought).unwrap_or(usize::MAX));
        before.drain(..before.len().saturating_sub(LINES_BEFORE));
    }
    let (title, is_own) = (format!("Hold: {}", call.agent), it.asked_by == desk.name());
    Page::of(
        Section::Inbox,
        &title,
        &Review { it, call, run, lines: before, may_act: desk.may_act(), is_own },
    )
}

impl Review {
    fn is_pending(&self) -> bool {
        self.it.state() == HoldState::Pending
    }

    fn callee(&self) -> &str {
        if self.call.tool.is_empty() { &self.call.model } else { &self.call.tool }
    }

    fn kill_link(&self) -> String {
        kill_link(&Scope::run_of(&self.call.agent, &self.call.run))
    }
}

#[derive(Deserialize)]
pub struct Answer {
    state: HoldState,
    #[serde(default)]
    note: String,
}

pub async fn decide(
    Extension(desk): Extension<Desk>,
    Path(id): Path<String>,
    Form(Answer { state, note }): Form<Answer>,
) -> Shown<Redirect> {
    let decided = desk.decide_hold(DecideHoldRequest { id, state: state.into(), note }).await?;
    Ok(Redirect::to(&decided.link()))
}
