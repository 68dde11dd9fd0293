//! The kill switch: choose a scope, see whom it will hit, and confirm.

use askama::Template;
use axum::extract::Query;
use axum::response::Redirect;
use axum::{Extension, Form};
use fleetward_core::{Refusal, admit};
use fleetward_proto::{Measure, Restriction, Scope, Timestamp};
use fleetward_server::desk::{Desk, Reach};
use serde::Deserialize;

use super::restrict;
use crate::frame::{Page, Section, Shown};
use crate::show::*;

type Fields = Vec<(String, String)>;

#[derive(Template)]
#[template(path = "kill.html")]
struct Choice {
    orders: Vec<Restriction>,
    remedies: Vec<Restriction>,
}

#[derive(Template)]
#[template(path = "confirm.html")]
struct Confirmation {
    scope: Scope,
    reach: Option<Reach>,
    may_act: bool,
}

pub async fn show(Extension(desk): Extension<Desk>, Query(fields): Query<Fields>) -> Shown {
    if fields.is_empty() {
        let orders = desk.restrictions(|it| !it.automatic);
        let remedies = desk.restrictions(|it| it.automatic && it.stops());
        return Page::of(Section::Kill, "Kill switch", &Choice { orders, remedies });
    }
    let scope = scope_of(fields)?;
    let reach = desk.reach(&scope, Timestamp::now(), "").await;
    Page::of(Section::Kill, "Kill switch", &Confirmation { scope, reach, may_act: desk.may_act() })
}

#[derive(Deserialize)]
pub struct Order {
    measure: Measure,
    reason: String,
}

/// The scope is in the address, where a browser changes none of its characters.
pub async fn order(
    Extension(desk): Extension<Desk>,
    Query(fields): Query<Fields>,
    Form(Order { measure, reason }): Form<Order>,
) -> Shown<Redirect> {
    restrict(&desk, measure, scope_of(fields)?, reason).await
}

/// Links give a scope exactly. What a person has `typed` is trimmed, and has labels in one field.
fn scope_of(fields: Fields) -> Result<Scope, Refusal> {
    let is_typed = fields.iter().any(|(name, _)| name == "labels");
    let tidy = |text: &str| if is_typed { text.trim() } else { text }.to_owned();
    let (mut scope, mut labels) = (Scope::default(), Vec::new());
    for (name, value) in &fields {
        match name.as_str() {
            "fleet" => scope.fleet = value == "true",
            "agent" => scope.agent = tidy(value),
            "run" => scope.run = tidy(value),
            "label" => labels.push(value.as_str()),
            "labels" => labels.extend(value.split(',').filter(|label| !label.trim().is_empty())),
            // Passing over a misspelt field would widen the scope.
            _ => return Err(Refusal::invalid(format!("a scope has no `{name}`"))),
        }
    }
    for label in labels {
        let unreadable = || Refusal::invalid(format!("write the label `{label}` as `key=value`"));
        let (key, value) = label.split_once('=').ok_or_else(unreadable)?;
        if scope.labels.insert(tidy(key), tidy(value)).is_some() {
            return Err(Refusal::invalid(format!("the label `{key}` is given twice")));
        }
    }
    admit::scope(scope)
}
