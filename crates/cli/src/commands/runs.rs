use fleetward_proto::{ListRunsRequest, Run, Timestamp};

use crate::args::{self, Limit};
use crate::context::Context;
use crate::error::Result;
use crate::output::{Table, format, text};

#[derive(clap::Args)]
pub struct Args {
    /// Only this agent's
    #[arg(long, value_name = "NAME", value_parser = args::name)]
    agent: Option<String>,
    /// Only the tree of this root run
    #[arg(long, value_name = "ID", value_parser = args::name)]
    root: Option<String>,
    /// Only those heard from in this time, such as 2h, or since this RFC 3339 time
    #[arg(long, value_name = "WHEN", value_parser = args::since)]
    since: Option<Timestamp>,
    #[command(flatten)]
    limit: Limit,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        let request = ListRunsRequest {
            agent: self.agent.unwrap_or_default(),
            root: self.root.unwrap_or_default(),
            since: self.since,
            limit: self.limit.rows,
        };
        let listed = cx.operator()?.list_runs(request).await?.into_inner();
        cx.out.show(&listed, |listed| cx.out.table_or(table(&listed.runs), "No runs."))?;
        self.limit.note_if_reached(listed.runs.len(), cx.out);
        Ok(())
    }
}

fn table(runs: &[Run]) -> Table {
    let mut table = Table::new(&[
        "RUN", "AGENT", "PARENT", "STATE", "SEEN", "EVENTS", "FAILED", "TOKENS", "COST", "QUALITY",
        "MODELS", "GOAL",
    ]);
    for run in runs {
        let identity = run.identity.clone().unwrap_or_default();
        let at = if identity.version.is_empty() { "" } else { "@" };
        table.row(&[
            &identity.run,
            &format_args!("{}{at}{}", identity.agent, identity.version),
            &run.ancestors().last().map_or("", |parent| &parent.run),
            &run.state(),
            &format::ago(run.last_seen_at),
            &run.events,
            &run.failures,
            &run.tokens,
            &format::dollars(run.cost_micros),
            &run.quality.map(|mean| format!("{mean:.2}")).unwrap_or_default(),
            &text::clip(&run.models.join(","), 40),
            &text::clip(&run.goal, 60),
        ]);
    }
    table
}
