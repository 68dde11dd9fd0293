//! One module for each page. Its template has the same name.

mod agent;
mod belief;
mod budgets;
mod decision;
mod decisions;
mod detectors;
mod escalation;
mod export;
mod fleet;
mod hold;
mod inbox;
mod incident;
mod kill;
mod restriction;
mod run;

use axum::Router;
use axum::response::Redirect;
use axum::routing::get;
use fleetward_proto::{Measure, RestrictRequest, Scope};
use fleetward_server::Operator;
use fleetward_server::desk::Desk;

use crate::frame::Shown;
use crate::show::Link;

pub fn routes() -> Router<Operator> {
    Router::new()
        .route("/", get(fleet::show))
        .route("/agents/{name}", get(agent::show))
        .route("/runs/{run}", get(run::show))
        .route("/beliefs/{id}", get(belief::show).post(belief::act))
        .route("/inbox", get(inbox::show))
        .route("/escalations/{id}", get(escalation::show).post(escalation::act))
        .route("/holds/{id}", get(hold::show).post(hold::decide))
        .route("/incidents/{id}", get(incident::show).post(incident::act))
        .route("/kill", get(kill::show).post(kill::order))
        .route("/restrictions/{id}", get(restriction::show).post(restriction::release))
        .route("/budgets", get(budgets::show).post(budgets::raise))
        .route("/decisions", get(decisions::show))
        .route("/decisions.csv", get(export::csv))
        .route("/decisions.jsonl", get(export::json_lines))
        .route("/decisions/{id}", get(decision::show))
        .route("/decisions/{id}/proof.json", get(decision::download))
        .route("/detectors", get(detectors::show))
}

/// Gives an order, and leads to the page that shows how it is getting on.
async fn restrict(desk: &Desk, measure: Measure, scope: Scope, reason: String) -> Shown<Redirect> {
    let request = RestrictRequest { measure: measure.into(), scope: Some(scope), reason };
    Ok(Redirect::to(&desk.restrict(request).await?.link()))
}

/// What a person wrote, or else what they were looking at.
fn note_or(note: String, record: &str) -> String {
    if note.trim().is_empty() { format!("because of {record}") } else { note }
}
