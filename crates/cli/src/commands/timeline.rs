use std::collections::BTreeSet;

use fleetward_proto::TimelineRequest;
use miette::miette;

use crate::args;
use crate::context::Context;
use crate::error::{Result, listed_by};
use crate::output::entry::EntryStyle;

const PAGE: u32 = 500;

#[derive(clap::Args)]
pub struct Args {
    /// The run's id
    #[arg(value_parser = args::name)]
    run: String,
    /// Its agent, if several use this run id
    #[arg(long, value_name = "NAME", value_parser = args::name)]
    agent: Option<String>,
    /// Show arguments and results whole
    #[arg(long)]
    full: bool,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        let mut operator = cx.operator()?;
        let mut agents = BTreeSet::new();
        let mut style = EntryStyle { names: false, full: self.full };
        let agent = self.agent.unwrap_or_default();
        let mut request = TimelineRequest { run: self.run, agent, from: 0, limit: PAGE };
        loop {
            let page = operator.timeline(request.clone()).await.map_err(listed_by("runs"))?;
            let page = page.into_inner();
            if page.entries.is_empty() && request.from == 0 {
                let help = "`fleetward runs` lists them";
                return Err(miette!(help = help, "there is no run `{}`", request.run).into());
            }
            let events = page.entries.iter().filter_map(|entry| entry.event.as_ref());
            agents.extend(events.map(|event| event.agent.clone()));
            style.names = agents.len() > 1;
            for entry in &page.entries {
                cx.out.show(entry, |entry| style.print(entry, cx.out))?;
            }
            let Some(next) = page.next else { return Ok(()) };
            request.from = next;
        }
    }
}
