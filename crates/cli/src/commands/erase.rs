use fleetward_proto::EraseRequest;

use crate::args;
use crate::context::Context;
use crate::error::Result;

#[derive(clap::Args)]
pub struct Args {
    /// As agents name them, in the same letter case
    #[arg(long, value_name = "ID", value_parser = args::name)]
    end_user: String,
    /// Why, for the record. It is never erased
    #[arg(long, value_name = "TEXT", value_parser = args::name)]
    reason: String,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        let request = EraseRequest { end_user: self.end_user.clone(), reason: self.reason };
        let erased = cx.operator()?.erase(request).await?.into_inner();
        if erased.runs == 0 {
            cx.out.note(format_args!("No run names the end user `{}`.", self.end_user));
        }
        cx.out.show(&erased, |erased| {
            let mut table = crate::output::Table::fields();
            table.field("runs", erased.runs).field("events erased", erased.events);
            table.field("reasons erased", erased.decisions).field("decision", &erased.decision);
            cx.out.table(table)
        })
    }
}
