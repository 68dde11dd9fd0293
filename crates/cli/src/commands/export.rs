use fleetward_proto::{ExportRequest, Timestamp};

use crate::args;
use crate::context::Context;
use crate::error::Result;

/// Each run tree with a run that matches comes whole.
#[derive(clap::Args)]
pub struct Args {
    /// Only trees heard from in this time, such as 2h, or since this RFC 3339 time
    #[arg(long, value_name = "WHEN", value_parser = args::since)]
    since: Option<Timestamp>,
    /// Only trees with a run of this agent
    #[arg(long, value_name = "NAME", value_parser = args::name)]
    agent: Option<String>,
    /// Only this run's tree
    #[arg(long, value_name = "ID", value_parser = args::name)]
    run: Option<String>,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        let request = ExportRequest {
            since: self.since,
            agent: self.agent.unwrap_or_default(),
            run: self.run.unwrap_or_default(),
        };
        let mut events = cx.operator()?.export(request).await?.into_inner();
        let mut any = false;
        while let Some(admitted) = events.message().await? {
            cx.out.json_line(&admitted)?;
            any = true;
        }
        if !any {
            cx.out.note("No stored run matches.");
        }
        Ok(())
    }
}
