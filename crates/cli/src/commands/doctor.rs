use fleetward_server::doctor::{self, Diagnosis, Health};

use super::serve;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::output::{Table, format};

#[derive(clap::Args)]
pub struct Args {
    /// Exit 1 on a warning too
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    replica: serve::Args,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        let diagnoses = doctor::examine(&self.replica.into_options(cx)?).await;
        let shown = if cx.out.json {
            diagnoses.iter().try_for_each(|diagnosis| cx.out.json_line(diagnosis))
        } else {
            describe(&diagnoses, cx)
        };
        let too_bad = if self.strict { Health::Warning } else { Health::Failure };
        // A closed pipe must not turn a failure into success.
        if diagnoses.iter().any(|it| it.health >= too_bad) { Err(Error::Exit(1)) } else { shown }
    }
}

fn describe(diagnoses: &[Diagnosis], cx: &Context) -> Result {
    let mut table = Table::new(&["HEALTH", "SUBJECT", "CHECK", "FOUND"]);
    for Diagnosis { subject, check, health, found, mend } in diagnoses {
        let health = match health {
            Health::Ok => "ok",
            Health::Warning => "warning",
            Health::Failure => "FAILURE",
        };
        table.row(&[&health, subject, check, found]);
        if !mend.is_empty() {
            table.row(&[&" ", &" ", &" ", &format_args!("To mend: {mend}")]);
        }
    }
    cx.out.table(table)?;
    let count = |health, noun| {
        format::count(diagnoses.iter().filter(|it| it.health == health).count() as u64, noun)
    };
    let (failures, warnings) =
        (count(Health::Failure, "failure"), count(Health::Warning, "warning"));
    cx.out.paragraph(format_args!("{failures} and {warnings}."))
}
