//! A run that waits for a person: why, the steps that matter, and the buttons.

use askama::Template;
use axum::extract::Path;
use axum::response::Redirect;
use axum::{Extension, Form};
use fleetward_proto::{
    Escalation, GetEscalationRequest, Measure, Resolution, ResolveEscalationRequest, Restriction,
    Scope,
};
use fleetward_server::desk::{Desk, RunRow};
use serde::Deserialize;

use super::{note_or, restrict};
use crate::frame::{Page, Section, Shown};
use crate::show::*;

const MOST_LINES: usize = 12;
/// The last few are shown whether or not a finding names them.
const LAST_LINES: usize = 4;

#[derive(Template)]
#[template(path = "escalation.html")]
struct Review {
    it: Escalation,
    /// Those that are on none of the lines.
    findings: Vec<Note>,
    run: Option<RunRow>,
    /// What keeps the run from going on now.
    stopped_by: Option<Restriction>,
    lines: Vec<Line>,
    may_act: bool,
    can_roll_back: bool,
}

pub async fn show(Extension(desk): Extension<Desk>, Path(id): Path<String>) -> Shown {
    let (it, story) = desk.replay(&id).await?;
    let run = desk.runs_named(&it.agent, &it.run).await?.pop();
    let placed: Vec<_> = story.iter().flat_map(|(entry, _)| &entry.findings).collect();
    let review = Review {
        findings: it.findings.iter().filter(|it| !placed.contains(it)).map(Note::from).collect(),
        stopped_by: run.iter().flat_map(|run| &run.restrictions).find(|it| it.stops()).cloned(),
        lines: those_that_matter(lines(&story, "")),
        may_act: desk.may_act(),
        can_roll_back: desk.can_roll_back(&scope(&it)).await,
        run,
        it,
    };
    Page::of(Section::Inbox, &format!("Escalation: {}", review.it.agent), &review)
}

fn those_that_matter(all: Vec<Line>) -> Vec<Line> {
    let latest_first = all.into_iter().rev().enumerate();
    let kept = latest_first.filter(|(age, line)| *age < LAST_LINES || line.matters());
    let mut kept: Vec<_> = kept.map(|(_, line)| line).take(MOST_LINES).collect();
    kept.reverse();
    kept
}

fn scope(escalation: &Escalation) -> Scope {
    Scope::run_of(&escalation.agent, &escalation.run)
}

impl Review {
    fn is_open(&self) -> bool {
        self.it.resolution() == Resolution::Unspecified
    }

    fn timeline_link(&self) -> String {
        let event = self.it.findings.last().map_or("", |finding| &finding.event);
        run_link(&self.it.agent, &self.it.run, event)
    }

    fn kill_link(&self) -> String {
        kill_link(&scope(&self.it))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    FalseAlarm,
    Resume,
    KeepPaused,
    RollBack,
}

#[derive(Deserialize)]
pub struct Answer {
    action: Action,
    #[serde(default)]
    note: String,
}

pub async fn act(
    Extension(desk): Extension<Desk>,
    Path(id): Path<String>,
    Form(Answer { action, note }): Form<Answer>,
) -> Shown<Redirect> {
    let (resolution, resume) = match action {
        Action::FalseAlarm => (Resolution::FalseAlarm, true),
        Action::Resume => (Resolution::Real, true),
        Action::KeepPaused => (Resolution::Real, false),
        Action::RollBack => {
            let it = desk
                .get_escalation(GetEscalationRequest { id })
                .await?
                .escalation
                .unwrap_or_default();
            return restrict(&desk, Measure::Rollback, scope(&it), note_or(note, &it.id)).await;
        }
    };
    let request = ResolveEscalationRequest { id, resolution: resolution.into(), resume, note };
    Ok(Redirect::to(&desk.resolve_escalation(request).await?.link()))
}
