use std::path::PathBuf;

use fleetward::Operator;
use fleetward_console::report::{Record, Report};
use fleetward_proto::{Identity, ListBeliefsRequest, ListRunsRequest, Run, Scope, TimelineRequest};
use futures::{StreamExt, TryStreamExt, stream};
use miette::{IntoDiagnostic, WrapErr, miette};
use tonic::Status;

use crate::args::{self, MAX_ROWS};
use crate::context::Context;
use crate::error::Result;
use crate::scope;

const MOST_RUNS: usize = 50;
const PAGE: u32 = 500;
const RUNS_AT_ONCE: usize = 4;

#[derive(clap::Args)]
#[command(after_help = "To hand the gate a finding of your own, use `fleetward flag`.")]
pub struct Args {
    /// The run's id
    #[arg(value_parser = args::name)]
    run: String,
    /// Its agent, if several use this run id
    #[arg(long, value_name = "NAME", value_parser = args::name)]
    agent: Option<String>,
    /// [default: html if --output ends in .html, and else markdown]
    #[arg(long)]
    format: Option<Format>,
    /// Write to this file, not to standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Tell every step and child run, with arguments and results whole
    #[arg(long)]
    full: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Markdown,
    Html,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        let operator = cx.operator()?;
        let mut runs = self.family(operator.clone()).await?;
        let left_out = if self.full { 0 } else { runs.len().saturating_sub(MOST_RUNS) };
        runs.truncate(runs.len() - left_out);
        let records = stream::iter(runs).map(|run| record(operator.clone(), run));
        let records = records.buffered(RUNS_AT_ONCE).try_collect().await?;
        let report = Report::new(records, left_out as u64, self.full);

        let text = match self.format() {
            Format::Markdown => report.markdown(),
            Format::Html => report.html(),
        };
        match &self.output {
            // The report has spelt out whatever a terminal would obey.
            None => cx.out.verbatim(text.trim_end()),
            Some(file) => Ok(std::fs::write(file, text)
                .into_diagnostic()
                .wrap_err_with(|| format!("cannot write {}", file.display()))?),
        }
    }

    fn format(&self) -> Format {
        let ending = self.output.as_ref().and_then(|file| file.extension()).unwrap_or_default();
        let is_html = ["html", "htm"].iter().any(|html| ending.eq_ignore_ascii_case(html));
        self.format.unwrap_or(if is_html { Format::Html } else { Format::Markdown })
    }

    /// The run, and then its descendants as they started.
    async fn family(&self, mut operator: Operator) -> Result<Vec<Run>> {
        let agent = self.agent.clone().unwrap_or_default();
        let scope = Scope::run_of(agent, &self.run);
        let root = scope::root_of(&mut operator, &scope).await?;
        let tree = ListRunsRequest { root, limit: MAX_ROWS, ..ListRunsRequest::default() };
        let tree = operator.list_runs(tree).await?.into_inner().runs;

        let is_it =
            |it: &Identity| it.run == self.run && self.agent.iter().all(|name| *name == it.agent);
        let (mut family, mut others): (Vec<_>, Vec<_>) =
            tree.into_iter().partition(|run| run.identity.iter().any(is_it));
        if family.is_empty() {
            let help = "`fleetward runs` lists them";
            return Err(miette!(help = help, "there is no run `{}`", self.run).into());
        }
        if family.len() > 1 {
            let help = "say whose with --agent";
            return Err(miette!(help = help, "several agents have a run `{}`", self.run).into());
        }
        others.retain(|run| run.ancestors().iter().any(is_it));
        others.sort_by_key(|run| run.started_at);
        family.extend(others);
        Ok(family)
    }
}

async fn record(mut operator: Operator, run: Run) -> Result<Record, Status> {
    let Identity { agent, run: id, .. } = run.identity.clone().unwrap_or_default();
    let (mut entries, mut next) = (Vec::new(), Some(0));
    while let Some(from) = next {
        let request = TimelineRequest { run: id.clone(), agent: agent.clone(), from, limit: PAGE };
        let page = match operator.timeline(request).await {
            // Its events have expired.
            Err(status) if status.code() == tonic::Code::NotFound => break,
            page => page?.into_inner(),
        };
        entries.extend(page.entries);
        next = page.next;
    }
    let wanted = ListBeliefsRequest { agent, run: id, limit: MAX_ROWS, ..Default::default() };
    let beliefs = operator.list_beliefs(wanted).await?.into_inner().beliefs;
    Ok(Record { run, entries, beliefs })
}
