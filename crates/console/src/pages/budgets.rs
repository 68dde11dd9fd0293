//! What each budget has spent, how fast it burns, and when it will run out.

use std::time::Duration;

use askama::Template;
use axum::response::Redirect;
use axum::{Extension, Form};
use fleetward_core::Refusal;
use fleetward_core::prices::Dollars;
use fleetward_proto::{
    BudgetRaise, BudgetStatus, BudgetUnit, ListBudgetsRequest, RaiseBudgetRequest, Timestamp,
};
use fleetward_server::desk::Desk;
use serde::Deserialize;

use crate::frame::{Page, Section, Shown};
use crate::show::*;

const MOST_COUNTERS: u32 = 10;

#[derive(Template)]
#[template(path = "budgets.html")]
struct Budgets {
    counters: Vec<BudgetStatus>,
    raises: Vec<BudgetRaise>,
    may_act: bool,
}

pub async fn show(Extension(desk): Extension<Desk>) -> Shown {
    let listed = desk
        .list_budgets(ListBudgetsRequest { budget: String::new(), limit: MOST_COUNTERS })
        .await?;
    let budgets =
        Budgets { counters: listed.budgets, raises: listed.raises, may_act: desk.may_act() };
    Page::of(Section::Budgets, "Budgets", &budgets)
}

impl Budgets {
    fn by_budget(&self) -> Vec<(&BudgetStatus, &[BudgetStatus])> {
        let groups = self.counters.chunk_by(|one, next| one.budget == next.budget);
        groups.filter_map(|counters| Some((counters.first()?, counters))).collect()
    }

    /// What it will have spent when the period ends, at the present burn.
    fn forecast(&self, counter: &BudgetStatus) -> Option<u64> {
        let hours = counter.resets_at?.since(Timestamp::now()).as_secs_f64() / 3600.0;
        Some(counter.spent.saturating_add((counter.burn_per_hour as f64 * hours) as u64))
    }

    /// As shares of the limit: what is spent, that with what is reserved, and the forecast.
    fn meter(&self, counter: &BudgetStatus) -> (u64, u64, u64) {
        let share =
            |amount: u64| (amount as f64 * 100.0 / counter.limit.max(1) as f64).min(100.0) as u64;
        let committed = counter.spent.saturating_add(counter.reserved);
        (share(counter.spent), share(committed), share(self.forecast(counter).unwrap_or(0)))
    }
}

#[derive(Deserialize)]
pub struct Raise {
    budget: String,
    holder: String,
    amount: f64,
    hours: u16,
    reason: String,
}

pub async fn raise(Extension(desk): Extension<Desk>, Form(raise): Form<Raise>) -> Shown<Redirect> {
    let listed =
        desk.list_budgets(ListBudgetsRequest { budget: raise.budget.clone(), limit: 1 }).await?;
    let unit = listed.budgets.first().map(BudgetStatus::unit).unwrap_or_default();
    let amount = match unit {
        BudgetUnit::Dollars => Dollars::try_from(raise.amount).map_err(Refusal::invalid)?.0,
        _ => raise.amount as u64,
    };
    let request = RaiseBudgetRequest {
        budget: raise.budget,
        holder: raise.holder.trim().to_owned(),
        unit: unit.into(),
        amount,
        reason: raise.reason,
        expires_at: Some(Timestamp::now() + Duration::from_hours(raise.hours.into())),
    };
    desk.raise_budget(request).await?;
    Ok(Redirect::to("/budgets"))
}
