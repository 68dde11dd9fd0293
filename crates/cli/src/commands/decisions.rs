use fleetward_proto::{ListDecisionsRequest, Verdict};

use crate::args::{self, Limit};
use crate::context::Context;
use crate::error::Result;
use crate::output::{Table, entry, format};

#[derive(clap::Args)]
pub struct Args {
    /// Only this agent's
    #[arg(long, value_name = "NAME", value_parser = args::name)]
    agent: Option<String>,
    /// Only this run's
    #[arg(long, value_name = "ID", value_parser = args::name)]
    run: Option<String>,
    /// Only these, separated by commas
    #[arg(long = "verdict", value_name = "VERDICT", value_delimiter = ',')]
    #[arg(value_parser = args::named::<Verdict>(), ignore_case = true)]
    verdicts: Vec<Verdict>,
    #[command(flatten)]
    limit: Limit,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        let request = ListDecisionsRequest {
            agent: self.agent.unwrap_or_default(),
            run: self.run.unwrap_or_default(),
            verdicts: self.verdicts.into_iter().map(Into::into).collect(),
            limit: self.limit.rows,
        };
        let listed = cx.operator()?.list_decisions(request).await?.into_inner();
        cx.out.show(&listed, |listed| {
            let mut table =
                Table::new(&["WHEN", "VERDICT", "AGENT", "RUN", "TOOL", "BY", "RULE", "REASON"]);
            for decision in &listed.decisions {
                table.row(&[
                    &format::ago(decision.decided_at),
                    &entry::verdict(decision),
                    &decision.agent,
                    &decision.run,
                    &decision.tool,
                    &decision.decided_by,
                    &decision.rule,
                    &decision.reason,
                ]);
            }
            cx.out.table_or(table, "No decisions.")
        })?;
        self.limit.note_if_reached(listed.decisions.len(), cx.out);
        Ok(())
    }
}
