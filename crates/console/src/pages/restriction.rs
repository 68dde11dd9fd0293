//! One order: who has acknowledged it, and the way to release it.

use askama::Template;
use axum::extract::Path;
use axum::response::Redirect;
use axum::{Extension, Form};
use fleetward_proto::{
    Acknowledged, GetRestrictionRequest, Restriction, ResumeRequest, Scope, Timestamp,
};
use fleetward_server::desk::{Delivery, Desk, Reach};
use serde::Deserialize;

use crate::frame::{Page, Section, Shown};
use crate::show::*;

#[derive(Template)]
#[template(path = "restriction.html")]
struct Order {
    it: Restriction,
    scope: Scope,
    is_in_force: bool,
    acknowledged: Vec<Acknowledged>,
    reach: Option<Reach>,
    delivery: Option<Delivery>,
    may_act: bool,
}

pub async fn show(Extension(desk): Extension<Desk>, Path(id): Path<String>) -> Shown {
    let found = desk.get_restriction(GetRestrictionRequest { id }).await?;
    let it = found.restriction.unwrap_or_default();
    let (scope, is_in_force) =
        (it.scope.clone().unwrap_or_default(), it.in_force(Timestamp::now()));
    let roll_call = async {
        if !(is_in_force && it.stops()) {
            return None;
        }
        desk.reach(&scope, it.ordered_at?, &it.id).await
    };
    let (reach, delivery) = tokio::join!(roll_call, desk.delivery_of(&it));
    let title = format!("{}: {scope}", it.badge().text);
    let (acknowledged, may_act) = (found.acknowledged, desk.may_act());
    Page::of(
        Section::Kill,
        &title,
        &Order { it, scope, is_in_force, acknowledged, reach, delivery, may_act },
    )
}

#[derive(Deserialize)]
pub struct Release {
    #[serde(default)]
    note: String,
}

pub async fn release(
    Extension(desk): Extension<Desk>,
    Path(restriction): Path<String>,
    Form(Release { note }): Form<Release>,
) -> Shown<Redirect> {
    let page = Restriction { id: restriction.clone(), ..Restriction::default() }.link();
    desk.resume(ResumeRequest { restriction, reason: note, ..ResumeRequest::default() }).await?;
    Ok(Redirect::to(&page))
}
