//! One belief: what it rests on, what rests on it, and an operator's say.

use askama::Template;
use axum::extract::Path;
use axum::response::Redirect;
use axum::{Extension, Form};
use fleetward_proto::{
    Belief, BeliefMove, BeliefRecord, BeliefState, Decision, GetBeliefRequest, MoveBeliefRequest,
    Reliance, Use,
};
use fleetward_server::desk::Desk;
use serde::Deserialize;

use crate::frame::{Page, Section, Shown};
use crate::show::*;

const MOST_ROWS: u32 = 200;

#[derive(Template)]
#[template(path = "belief.html")]
struct Record {
    it: Belief,
    rivals: Vec<Belief>,
    moves: Vec<BeliefMove>,
    reliance: Vec<Reliance>,
    may_act: bool,
}

pub async fn show(Extension(desk): Extension<Desk>, Path(id): Path<String>) -> Shown {
    let BeliefRecord { belief, rivals, moves, reliance } =
        desk.get_belief(GetBeliefRequest { id, limit: MOST_ROWS }).await?;
    let it = belief.unwrap_or_default();
    Page::of(
        Section::Fleet,
        "Belief",
        &Record { it, rivals, moves, reliance, may_act: desk.may_act() },
    )
}

impl Record {
    fn is_final(&self) -> bool {
        self.it.truth() == BeliefState::Superseded || self.it.security() == BeliefState::Malicious
    }

    fn is_quarantined(&self) -> bool {
        self.it.security() == BeliefState::Quarantined
    }

    fn can_be_promoted(&self) -> bool {
        use BeliefState::{Normal, Restricted, Supported};
        match self.it.retrieval() {
            Normal => self.it.truth() != Supported,
            retrieval => retrieval == Restricted,
        }
    }

    fn has_more_reliance(&self) -> bool {
        self.reliance.len() == MOST_ROWS as usize
    }

    /// The answer that a citing call got.
    fn verdict_on(&self, used: &Reliance) -> Option<Badge> {
        let decision = Decision { verdict: used.verdict, ..Decision::default() };
        (used.how() == Use::Cited).then(|| decision.badge())
    }
}

#[derive(Deserialize)]
pub struct Order {
    action: Action,
    #[serde(default)]
    reason: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Promote,
    Quarantine,
    Release,
}

pub async fn act(
    Extension(desk): Extension<Desk>,
    Path(id): Path<String>,
    Form(Order { action, reason }): Form<Order>,
) -> Shown<Redirect> {
    let to: &[BeliefState] = match action {
        Action::Promote => &[BeliefState::Supported, BeliefState::Normal],
        Action::Quarantine => &[BeliefState::Quarantined],
        Action::Release => &[BeliefState::Clean],
    };
    let (page, to) = (belief_link(&id), to.iter().map(|state| (*state).into()).collect());
    desk.move_belief(MoveBeliefRequest { id, to, reason, limit: 1 }).await?;
    Ok(Redirect::to(&page))
}
