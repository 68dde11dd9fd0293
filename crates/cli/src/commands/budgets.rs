use std::time::Duration;

use fleetward_core::budget::show;
use fleetward_core::prices::Dollars;
use fleetward_proto::{
    BudgetRaise, BudgetStatus, BudgetUnit, ListBudgetsRequest, RaiseBudgetRequest, Timestamp,
};

use crate::args::{self, MAX_ROWS};
use crate::context::Context;
use crate::error::{Result, listed_by};
use crate::output::{Table, format};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    list: List,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show what is spent, the burn, and when each runs out (the default)
    List(List),
    /// Add room for a while, with no change to the configuration
    Raise(Raise),
}

#[derive(clap::Args)]
struct List {
    /// Only this one
    #[arg(long, value_name = "NAME", value_parser = args::name)]
    budget: Option<String>,
    /// Show at most this many counters of each budget, the most spent first [default: 20]
    #[arg(long, short = 'n', value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_ROWS)))]
    limit: Option<u32>,
}

#[derive(clap::Args)]
struct Raise {
    /// Its name in the configuration
    #[arg(value_parser = args::name)]
    budget: String,
    /// Only the counter of this agent, end user, label value or root run
    #[arg(long, value_name = "NAME", value_parser = args::name)]
    holder: Option<String>,
    #[command(flatten)]
    amount: Amount,
    /// How long it lasts, such as 2h
    #[arg(long = "for", value_name = "TIME", value_parser = args::duration)]
    lasts: Duration,
    /// Why, for whoever finds it
    #[arg(long, value_name = "TEXT", value_parser = args::name)]
    reason: String,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Amount {
    /// How much to add to a budget in dollars
    #[arg(long, value_name = "N", value_parser = micros)]
    dollars: Option<u64>,
    /// How much to add to a budget in tokens
    #[arg(long, value_name = "N")]
    tokens: Option<u64>,
    /// How much to add to a budget in calls
    #[arg(long, value_name = "N")]
    calls: Option<u64>,
}

fn micros(written: &str) -> std::result::Result<u64, String> {
    let dollars: f64 = written.parse().map_err(|_| "expected a number, such as 12.50")?;
    dollars.try_into().map(|Dollars(micros)| micros)
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        match self.command {
            None => self.list.run(cx).await,
            Some(Command::List(list)) => list.or(self.list).run(cx).await,
            Some(Command::Raise(raise)) => raise.run(cx).await,
        }
    }
}

impl List {
    /// Its flags may stand before `list` or after it.
    fn or(self, Self { budget, limit }: Self) -> Self {
        Self { budget: self.budget.or(budget), limit: self.limit.or(limit) }
    }

    async fn run(self, cx: &Context) -> Result {
        let limit = self.limit.unwrap_or(20);
        let request = ListBudgetsRequest { budget: self.budget.unwrap_or_default(), limit };
        let listed = cx.operator()?.list_budgets(request).await;
        let listed = listed.map_err(listed_by("budgets"))?.into_inner();
        cx.out.show(&listed, |listed| {
            cx.out.table_or(counters(&listed.budgets), "No budgets are configured.")?;
            cx.out.section("Raises", raises(&listed.raises))
        })?;
        let mut by_budget = listed.budgets.chunk_by(|one, next| one.budget == next.budget);
        if by_budget.any(|counters| counters.len() >= limit as usize) {
            cx.out.note("These have spent the most. There may be more: see --limit.");
        }
        Ok(())
    }
}

impl Raise {
    async fn run(self, cx: &Context) -> Result {
        let (unit, amount) = match self.amount {
            Amount { dollars: Some(micros), .. } => (BudgetUnit::Dollars, micros),
            Amount { tokens: Some(tokens), .. } => (BudgetUnit::Tokens, tokens),
            Amount { calls, .. } => (BudgetUnit::Calls, calls.unwrap_or_default()),
        };
        let request = RaiseBudgetRequest {
            budget: self.budget,
            holder: self.holder.unwrap_or_default(),
            unit: unit.into(),
            amount,
            reason: self.reason,
            expires_at: Some(Timestamp::now() + self.lasts),
        };
        let raised = cx.operator()?.raise_budget(request).await;
        cx.out.show(&raised.map_err(listed_by("budgets"))?.into_inner(), |raise| {
            let (amount, until) = (show(amount, unit), format::time(raise.expires_at));
            cx.out.line(format_args!("Raised {} by {amount} until {until}.", raise.budget))
        })
    }
}

fn counters(all: &[BudgetStatus]) -> Table {
    let mut table = Table::new(&[
        "BUDGET", "HOLDER", "SPENT", "RESERVED", "LIMIT", "BURN", "RUNS OUT", "RESETS", "STATE",
    ]);
    for status in all {
        let show = |amount| show(amount, status.unit());
        let only_alerts = if status.alert_only { " (alert only)" } else { "" };
        table.row(&[
            &status.budget,
            &status.holder,
            &show(status.spent),
            &show(status.reserved),
            &show(status.limit),
            &format_args!("{}/h", show(status.burn_per_hour)),
            &format::ahead(status.exhausted_at),
            &format::ahead(status.resets_at),
            &format_args!("{}{only_alerts}", status.state()),
        ]);
    }
    table
}

fn raises(all: &[BudgetRaise]) -> Table {
    let mut table = Table::new(&["BUDGET", "HOLDER", "AMOUNT", "ENDS", "BY", "REASON"]);
    for raise in all {
        table.row(&[
            &raise.budget,
            &raise.holder,
            &show(raise.amount, raise.unit()),
            &format::ahead(raise.expires_at),
            &raise.raised_by,
            &raise.reason,
        ]);
    }
    table
}
