//! Scopes on the command line, and the runs that are in one.

use fleetward::Operator;
use fleetward_core::Subject;
use fleetward_proto::{ListRunsRequest, Run, Scope, TimelineRequest, Timestamp};
use tonic::Status;

use fleetward_server::desk::LIVE_FOR;

use crate::args::{self, MAX_ROWS};

/// The runs that match every flag given, and their descendants.
#[derive(clap::Args)]
#[group(id = "scope")]
pub struct ScopeArgs {
    /// Every run of this agent
    #[arg(long, value_name = "NAME", value_parser = args::name)]
    agent: Option<String>,
    /// This run and its descendants
    #[arg(long, value_name = "ID", value_parser = args::name)]
    run: Option<String>,
    /// Runs with this label; `version=V` matches the agent's version. Repeat to narrow
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = args::pair)]
    labels: Vec<(String, String)>,
    /// Every agent
    #[arg(long, conflicts_with_all = ["agent", "run", "labels"])]
    fleet: bool,
}

impl ScopeArgs {
    /// `None` if no flag was given.
    pub fn into_scope(self) -> miette::Result<Option<Scope>> {
        let scope = Scope {
            fleet: self.fleet,
            agent: self.agent.unwrap_or_default(),
            run: self.run.unwrap_or_default(),
            labels: args::distinct(self.labels)?,
        };
        Ok((scope != Scope::default()).then_some(scope))
    }
}

/// The runs in `scope` that were heard from lately. An agent's scope leaves out the descendants
/// that belong to other agents, so that one agent is found in a fleet of any size.
pub async fn recent_runs(operator: &mut Operator, scope: &Scope) -> Result<Vec<Run>, Status> {
    let since = Some(Timestamp::now() - LIVE_FOR);
    let mut request = ListRunsRequest { since, limit: MAX_ROWS, ..ListRunsRequest::default() };
    if scope.run.is_empty() {
        request.agent.clone_from(&scope.agent);
    } else {
        request.root = root_of(operator, scope).await?;
    }
    let mut runs = operator.list_runs(request).await?.into_inner().runs;
    runs.retain(|run| {
        run.identity.iter().chain(run.ancestors()).any(|it| Subject::from(it).is_in(scope))
    });
    Ok(runs)
}

pub async fn root_of(operator: &mut Operator, scope: &Scope) -> Result<String, Status> {
    let (run, agent) = (scope.run.clone(), scope.agent.clone());
    let entries = match operator.timeline(TimelineRequest { run, agent, from: 0, limit: 1 }).await {
        Ok(page) => page.into_inner().entries,
        Err(status) if status.code() == tonic::Code::NotFound => Vec::new(),
        Err(status) => return Err(status),
    };
    let first = entries.iter().find_map(|entry| entry.event.as_ref());
    Ok(first.map_or(scope.run.as_str(), |event| event.root()).to_owned())
}
