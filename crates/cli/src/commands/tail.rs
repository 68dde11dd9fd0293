use fleetward_proto::TailRequest;
use miette::miette;

use crate::args;
use crate::context::Context;
use crate::error::Result;
use crate::output::entry::EntryStyle;

#[derive(clap::Args)]
pub struct Args {
    /// Only this agent's
    #[arg(long, value_name = "NAME", value_parser = args::name)]
    agent: Option<String>,
    /// Only this run's
    #[arg(long, value_name = "ID", value_parser = args::name)]
    run: Option<String>,
    /// Show arguments and results whole
    #[arg(long)]
    full: bool,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        let style = EntryStyle { names: self.run.is_none(), full: self.full };
        let (agent, run) = (self.agent.unwrap_or_default(), self.run.unwrap_or_default());
        let mut entries = cx.operator()?.tail(TailRequest { agent, run }).await?.into_inner();
        cx.out.note(format_args!("Following {}. Ctrl-C stops.", cx.url()));
        while let Some(entry) = entries.message().await? {
            cx.out.show(&entry, |entry| style.print(entry, cx.out))?;
        }
        Err(miette!(help = "run `tail` again once it is back", "the plane has shut down").into())
    }
}
