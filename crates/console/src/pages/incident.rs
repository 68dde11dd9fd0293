//! Trouble that is wider than one run, and what can be done about it.

use askama::Template;
use axum::extract::{Path, Query};
use axum::response::Redirect;
use axum::{Extension, Form};
use fleetward_core::fleet::led_to;
use fleetward_proto::{Incident, Measure, Restriction, ResumeRequest, Scope};
use fleetward_server::desk::Desk;
use serde::Deserialize;

use super::{note_or, restrict};
use crate::frame::{Page, Section, Shown};
use crate::show::*;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    range: Range,
}

#[derive(Template)]
#[template(path = "incident.html")]
struct Review {
    it: Incident,
    /// Empty unless it is about an agent or the fleet.
    scope: Scope,
    charts: Charts,
    failed_runs: Vec<(String, String, u64)>,
    /// The gate's remedies in force that it has led to.
    remedies: Vec<Restriction>,
    may_act: bool,
    can_roll_back: bool,
}

pub async fn show(
    Extension(desk): Extension<Desk>,
    Path(id): Path<String>,
    Query(Wanted { range }): Query<Wanted>,
) -> Shown {
    let it = desk.incident(&id).await?;
    let (scope, here) = (it.scope.clone().unwrap_or_default(), it.link());
    let (charts, failed_runs) = tokio::try_join!(
        Charts::load(&desk, &scope.agent, range, &here),
        desk.runs_failed_in(&it)
    )?;
    let review = Review {
        remedies: desk.restrictions(|remedy| remedy.subject.is_some() && led_to(&it, remedy)),
        may_act: desk.may_act(),
        can_roll_back: desk.can_roll_back(&scope).await,
        it,
        scope,
        charts,
        failed_runs,
    };
    Page::of(Section::Inbox, &format!("Incident: {}", review.it.cause), &review)
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Resume,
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
    let (it, reason) = (desk.incident(&id).await?, note_or(note, &id));
    match action {
        Action::RollBack => {
            restrict(&desk, Measure::Rollback, it.scope.unwrap_or_default(), reason).await
        }
        Action::Resume => {
            desk.resume(ResumeRequest { incident: id, reason, ..ResumeRequest::default() }).await?;
            Ok(Redirect::to(&it.link()))
        }
    }
}
