use std::collections::BTreeMap;
use std::time::Duration;

use clap::ArgGroup;
use fleetward::Operator;
use fleetward_core::{Restrictions, Subject};
use fleetward_proto::{
    ListRestrictionsRequest, Measure, Restriction, ResumeRequest, ResumeResponse, Scope, Timestamp,
};
use indicatif::ProgressIterator;
use tokio::time::{MissedTickBehavior, interval};
use tonic::Status;

use super::restrictions;
use crate::args::{self, MAX_ROWS};
use crate::context::Context;
use crate::error::{Result, listed_by};
use crate::output::{Output, format};
use crate::scope::{self, ScopeArgs};

#[derive(clap::Args)]
#[command(group = ArgGroup::new("what").required(true).multiple(true).args([
    "restriction", "agent", "run", "labels", "fleet", "incident", "detector", "automation", "remedies",
]))]
pub struct Args {
    /// One restriction, by its id
    #[arg(value_parser = args::name)]
    #[arg(conflicts_with_all = ["scope", "remedies", "incident", "detector", "automation"])]
    restriction: Option<String>,
    #[command(flatten)]
    scope: ScopeArgs,
    /// The gate's pauses and other remedies within the scope, and not people's orders
    #[arg(long)]
    remedies: bool,
    /// Only the remedies that this incident's cause led to
    #[arg(long, value_name = "ID", value_parser = args::name)]
    incident: Option<String>,
    /// Only the remedies for this detector's findings, such as loop or cost
    #[arg(long, visible_alias = "dimension", value_name = "NAME", value_parser = args::name)]
    detector: Option<String>,
    /// Lift a suspension of automatic action: the fleet's, unless a scope is given
    #[arg(long, conflicts_with_all = ["remedies", "incident", "detector"])]
    automation: bool,
    /// Why. It goes on the record
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Say what would be lifted, and lift nothing
    #[arg(long)]
    dry_run: bool,
    /// Lift this many a second, so that the runs do not all come back at once
    #[arg(long, value_name = "N", value_parser = gap)]
    pace: Option<Duration>,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        let measure = if self.automation { Measure::Suspend } else { Measure::Unspecified };
        let request = ResumeRequest {
            restriction: self.restriction.unwrap_or_default(),
            scope: self.scope.into_scope()?.or_else(|| self.automation.then(Scope::fleet)),
            dimension: self.detector.unwrap_or_default(),
            incident: self.incident.unwrap_or_default(),
            remedies: self.remedies,
            measure: measure.into(),
            reason: self.reason.unwrap_or_default(),
            dry_run: self.dry_run,
        };
        let mut release = Release { operator: cx.operator()?, request, lifted: Vec::new() };
        let outcome = match self.pace {
            _ if self.dry_run => release.preview().await.map(|due| release.lifted = due),
            Some(gap) => release.one_by_one(gap).await,
            None => release.at_once().await,
        };
        let Release { mut operator, request, lifted } = release;
        let response = ResumeResponse { lifted };
        // What was lifted before a failure stays lifted, so it is shown either way.
        if outcome.is_ok() || !response.lifted.is_empty() {
            cx.out.show(&response, |response| print(&response.lifted, self.dry_run, cx.out))?;
        }
        let list = if request.incident.is_empty() { "restrictions" } else { "incidents --all" };
        outcome.map_err(listed_by(list))?;
        if cx.out.json {
            return Ok(());
        }

        let only_scope = match response.lifted.as_slice() {
            [only] => only.scope.as_ref(),
            _ => None,
        };
        let Some(scope) = request.scope.as_ref().or(only_scope) else { return Ok(()) };
        let remaining = still_binding(&mut operator, scope, &response.lifted).await?;
        cx.out.section(
            format_args!("Still in force for {scope}:"),
            restrictions::table(&remaining),
        )?;
        if remaining.iter().any(|order| order.automatic) {
            cx.out.paragraph("The gate's pauses are lifted with --remedies.")?;
        }
        Ok(())
    }
}

struct Release {
    operator: Operator,
    request: ResumeRequest,
    lifted: Vec<Restriction>,
}

impl Release {
    async fn preview(&mut self) -> Result<Vec<Restriction>, Status> {
        let request = ResumeRequest { dry_run: true, ..self.request.clone() };
        Ok(self.operator.resume(request).await?.into_inner().lifted)
    }

    /// One call lifts only so many. But a call too many could lift more than was meant: once a
    /// scope's kill is gone, the same request means the gate's pauses within it.
    async fn at_once(&mut self) -> Result<(), Status> {
        let due = self.preview().await?.len();
        while self.lifted.len() < due {
            let batch = self.operator.resume(self.request.clone()).await?.into_inner().lifted;
            if batch.is_empty() {
                break;
            }
            self.lifted.extend(batch);
        }
        Ok(())
    }

    /// A run that is paused anew during the release stays paused.
    async fn one_by_one(&mut self, gap: Duration) -> Result<(), Status> {
        let mut turns = interval(gap);
        turns.set_missed_tick_behavior(MissedTickBehavior::Delay);
        for order in self.preview().await?.into_iter().progress() {
            turns.tick().await;
            let (restriction, reason) = (order.id, self.request.reason.clone());
            let one = ResumeRequest { restriction, reason, ..ResumeRequest::default() };
            match self.operator.resume(one).await {
                Ok(response) => self.lifted.extend(response.into_inner().lifted),
                // It has expired, or somebody else has lifted it.
                Err(status) if status.code() == tonic::Code::NotFound => {}
                Err(status) => return Err(status),
            }
        }
        Ok(())
    }
}

fn print(lifted: &[Restriction], dry_run: bool, out: Output) -> Result {
    let how_many = format::count(lifted.len(), "restriction");
    out.line(match lifted.len() {
        0 => return out.line("Nothing matched, so nothing was lifted."),
        _ if dry_run => format!("Would lift {how_many}:"),
        _ => format!("Lifted {how_many}:"),
    })?;
    out.table(restrictions::table(lifted))
}

/// The orders, other than `lifted`, that cover `scope`, lie within it or stop one of its runs.
async fn still_binding(
    operator: &mut Operator,
    scope: &Scope,
    lifted: &[Restriction],
) -> Result<Vec<Restriction>, Status> {
    let listed = operator.list_restrictions(ListRestrictionsRequest { limit: MAX_ROWS }).await?;
    let by_id = listed.into_inner().restrictions.into_iter().map(|it| (it.id.clone(), it));
    let mut others: BTreeMap<_, _> = by_id.collect();
    for order in lifted {
        others.remove(&order.id);
    }
    others.retain(|_, order| order.stops() || order.measure() == Measure::Suspend);
    if others.is_empty() {
        return Ok(Vec::new());
    }

    let mut index = Restrictions::default();
    others.values().for_each(|order| index.apply(order.clone()));
    others.retain(|_, order| {
        order.scope.as_ref().is_some_and(|other| covers(other, scope) || covers(scope, other))
    });
    for run in scope::recent_runs(operator, scope).await? {
        let Some(identity) = &run.identity else { continue };
        let binding = index.on(identity.into(), run.ancestors(), Timestamp::now());
        others.extend(binding.into_iter().map(|order| (order.id.clone(), order)));
    }
    Ok(others.into_values().collect())
}

fn covers(outer: &Scope, inner: &Scope) -> bool {
    Subject { agent: &inner.agent, version: "", labels: &inner.labels, run: &inner.run }
        .is_in(outer)
}

/// Parses a rate per second into the time between two lifts.
fn gap(written: &str) -> Result<Duration, &'static str> {
    let rate = written.parse().ok().filter(|rate: &f64| (0.001..=100_000.0).contains(rate));
    rate.map(|rate| Duration::from_secs_f64(rate.recip()))
        .ok_or("expected a number from 0.001 to 100000, such as 10 or 0.5")
}
