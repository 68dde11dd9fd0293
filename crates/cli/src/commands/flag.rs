use fleetward_proto::{Finding, FindingStatus, Identity};

use crate::args;
use crate::context::Context;
use crate::error::{Result, listed_by};

#[derive(clap::Args)]
pub struct Args {
    /// The agent at fault
    #[arg(long, value_name = "NAME", value_parser = args::name)]
    agent: String,
    /// Its run
    #[arg(long, value_name = "ID", value_parser = args::name)]
    run: String,
    /// What is wrong: loop, cost, errors, drift or a name of your own
    #[arg(long, visible_alias = "detector", value_name = "NAME", value_parser = args::name)]
    dimension: String,
    /// One sentence for a person
    #[arg(long, value_name = "TEXT", value_parser = args::name)]
    reason: String,
    /// From 0 to 1. By default the gate warns under 0.5, escalates under 0.8 and else remedies
    #[arg(long, value_name = "NUMBER", value_parser = fraction)]
    confidence: f64,
    /// How bad it is
    #[arg(long, default_value = "failing", value_parser = args::named::<FindingStatus>())]
    status: FindingStatus,
    /// The program that found it
    #[arg(long, value_name = "NAME", default_value = "cli")]
    source: String,
    /// The run's steps behind it, separated by commas
    #[arg(long, value_name = "STEPS", value_delimiter = ',')]
    evidence: Vec<u32>,
    /// The shared thing that is failing, such as model:NAME or tool:NAME
    #[arg(long, value_name = "KIND:NAME")]
    dependency: Option<String>,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        let finding = Finding {
            source: self.source,
            dimension: self.dimension,
            status: self.status.into(),
            confidence: self.confidence,
            reason: self.reason,
            subject: Some(Identity { agent: self.agent, run: self.run, ..Identity::default() }),
            evidence: self.evidence,
            dependency: self.dependency.unwrap_or_default(),
            ..Finding::default()
        };
        let reported = cx.operator()?.report_finding(finding).await.map_err(listed_by("runs"))?;
        cx.out.show(reported.get_ref(), |Finding { id, .. }| {
            cx.out.line(format_args!("Reported {id}. `fleetward decisions` shows the ruling."))
        })
    }
}

fn fraction(written: &str) -> Result<f64, &'static str> {
    let number = written.parse().ok().filter(|number| (0.0..=1.0).contains(number));
    number.ok_or("expected a number from 0 to 1, such as 0.9")
}
