//! `kill`, `pause` and `suspend`.

use std::collections::BTreeSet;
use std::time::Duration;

use fleetward::Operator;
use fleetward_proto::{
    GetRestrictionRequest, GetRestrictionResponse, Measure, RestrictRequest, Restriction, RunState,
    Scope,
};
use miette::miette;
use tokio::time::{Instant, sleep, timeout};
use tonic::Status;

use super::restrictions;
use crate::args;
use crate::context::Context;
use crate::error::Result;
use crate::output::{Output, Table, format};
use crate::scope::{self, ScopeArgs};

const POLL: Duration = Duration::from_millis(50);
/// Beyond `--wait`, for a database that is slow to say who has stopped.
const GRACE: Duration = Duration::from_secs(5);
/// More would push the order itself off the screen.
const MAX_SHOWN: usize = 10;

#[derive(clap::Args)]
#[command(mut_group("scope", |scope| scope.required(true)))]
pub struct Stop {
    #[command(flatten)]
    scope: ScopeArgs,
    /// Why. It goes on the record, and to the agents
    #[arg(long, value_name = "TEXT", value_parser = args::name)]
    reason: String,
    /// The longest to wait for live runs to acknowledge
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = args::duration)]
    wait: Duration,
}

#[derive(clap::Args)]
pub struct Suspend {
    #[command(flatten)]
    scope: ScopeArgs,
    /// Why. It goes on the record
    #[arg(long, value_name = "TEXT", value_parser = args::name)]
    reason: String,
}

/// Who has stopped, and who has not said so.
struct RollCall {
    order: GetRestrictionResponse,
    /// By agent and run.
    silent: BTreeSet<(String, String)>,
}

impl Stop {
    pub async fn run(self, measure: Measure, cx: &Context) -> Result {
        let scope = self.scope.into_scope()?.ok_or_else(|| miette!("the scope is missing"))?;
        let mut operator = cx.operator()?;
        let order = restrict(&mut operator, measure, scope.clone(), self.reason, cx.out).await?;
        if !cx.out.json {
            let done = if measure == Measure::Kill { "Killed" } else { "Paused" };
            cx.out.line(format_args!("{done} {scope}. To undo: fleetward resume {}", order.id))?;
        }

        // The order is in force, so nothing from here on may make it look as if it had failed.
        let roll_call = RollCall::take(&mut operator, &order.id, &scope, self.wait);
        let unknown = match timeout(self.wait.saturating_add(GRACE), roll_call).await {
            Ok(Ok(roll_call)) => return cx.out.show(&roll_call.order, |_| roll_call.print(cx.out)),
            Ok(Err(status)) => status.message().to_owned(),
            Err(_) => "the plane is slow to answer".to_owned(),
        };
        cx.out.note(format_args!("The order is in force. Who has stopped is unknown: {unknown}"));
        let order = GetRestrictionResponse { restriction: Some(order), acknowledged: Vec::new() };
        cx.out.show(&order, |_| Ok(()))
    }
}

impl Suspend {
    pub async fn run(self, cx: &Context) -> Result {
        let scope = self.scope.into_scope()?.unwrap_or_else(Scope::fleet);
        let operator = &mut cx.operator()?;
        let order = restrict(operator, Measure::Suspend, scope, self.reason, cx.out).await?;
        let (id, scope) = (order.id.clone(), format::scope(&order));
        let order = GetRestrictionResponse { restriction: Some(order), acknowledged: Vec::new() };
        cx.out.show(&order, |_| {
            cx.out.line(format_args!(
                "Suspended automatic action for {scope}. To undo: fleetward resume {id}"
            ))?;
            cx.out.line("Remedies already in force stay until they are resumed.")
        })
    }
}

async fn restrict(
    operator: &mut Operator,
    measure: Measure,
    scope: Scope,
    reason: String,
    out: Output,
) -> Result<Restriction> {
    let request = RestrictRequest { measure: measure.into(), scope: Some(scope), reason };
    let order = operator.restrict(request).await?.into_inner();
    if order.provisional {
        out.note(
            "The database is unreachable. The order binds now, and is stored when it is back.",
        );
    }
    Ok(order)
}

impl RollCall {
    async fn take(
        operator: &mut Operator,
        id: &str,
        scope: &Scope,
        wait: Duration,
    ) -> Result<Self, Status> {
        let started = Instant::now();
        let runs = scope::recent_runs(operator, scope).await?.into_iter();
        let live = runs.filter(|run| run.state() != RunState::Ended).filter_map(|run| run.identity);
        let mut silent: BTreeSet<_> = live.map(|live| (live.agent, live.run)).collect();
        loop {
            let request = GetRestrictionRequest { id: id.to_owned() };
            let order = operator.get_restriction(request).await?.into_inner();
            for stopped in &order.acknowledged {
                silent.remove(&(stopped.agent.clone(), stopped.run.clone()));
            }
            if silent.is_empty() || started.elapsed() >= wait {
                return Ok(Self { order, silent });
            }
            sleep(POLL).await;
        }
    }

    fn print(&self, out: Output) -> Result {
        let stopped = &self.order.acknowledged;
        if stopped.is_empty() && self.silent.is_empty() {
            return out.line("No live run is in this scope. The order binds any that starts.");
        }
        let title = |runs: usize, what: &str| {
            let first =
                if runs > MAX_SHOWN { format!(" The first {MAX_SHOWN}:") } else { "".into() };
            format!("{} {what}.{first}", format::count(runs, "run"))
        };
        let shown = restrictions::acknowledgements(stopped.iter().take(MAX_SHOWN));
        out.section(title(stopped.len(), "acknowledged"), shown)?;

        let mut shown = Table::new(&["AGENT", "RUN"]);
        self.silent.iter().take(MAX_SHOWN).for_each(|(agent, run)| shown.row(&[agent, run]));
        out.section(title(self.silent.len(), "did not acknowledge; every check is denied"), shown)?;
        if !self.silent.is_empty() || stopped.len() > MAX_SHOWN {
            let id = format::list(self.order.restriction.iter().map(|order| &order.id));
            out.paragraph(format_args!("To look again: fleetward restrictions show {id}"))?;
        }
        Ok(())
    }
}
