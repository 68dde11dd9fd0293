use clap::ArgGroup;
use fleetward_proto::SetSeverityRequest;

use crate::context::Context;
use crate::error::Result;
use crate::output::format;
use crate::scope::ScopeArgs;

#[derive(clap::Args)]
#[command(group = ArgGroup::new("whom").required(true).multiple(true).args(["agent", "run", "labels", "fleet"]))]
pub struct Args {
    /// From 0 to 1: observe from 0.2, cooldown from 0.4 and until it is under 0.28
    score: f64,
    #[command(flatten)]
    scope: ScopeArgs,
    /// What measured it, and why it matters. It goes on the record
    #[arg(long, value_name = "TEXT")]
    reason: String,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        let request = SetSeverityRequest {
            scope: self.scope.into_scope()?,
            score: self.score,
            reason: self.reason,
        };
        let order = cx.operator()?.set_severity(request).await?.into_inner();
        cx.out.show(&order, |order| {
            cx.out.line(format_args!(
                "The severity of {} is {}.",
                format::scope(order),
                order.severity()
            ))
        })
    }
}
