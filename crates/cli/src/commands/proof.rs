use std::path::PathBuf;

use fleetward_core::ledger::proof;
use fleetward_proto::{Decision, GetProofRequest};
use miette::{IntoDiagnostic, WrapErr};

use super::ledger::{Trust, read_json};
use crate::context::Context;
use crate::error::{Result, listed_by};
use crate::output::{Table, entry};

#[derive(clap::Args)]
#[command(subcommand_negates_reqs = true)]
pub struct Args {
    /// The decision to print the proof of
    #[arg(required = true)]
    id: Option<String>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Check a proof, and show the decision that it proves. With --keys it needs no server
    Verify {
        /// The proof, or `-` for standard input
        file: PathBuf,
        #[command(flatten)]
        trust: Trust,
    },
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        let Some(Command::Verify { file, trust }) = self.command else {
            let request = GetProofRequest { id: self.id.unwrap_or_default() };
            let proof = cx.operator()?.get_proof(request).await;
            return cx.out.json_line(proof.map_err(listed_by("decisions --json"))?.get_ref());
        };
        let (proof, trusted) = (read_json(&file, "a proof")?, trust.load(cx).await?);
        let decision = proof::verify(&proof, &trusted.keys).into_diagnostic();
        let decision = decision.wrap_err("the proof does not verify")?;
        cx.out.show(&decision, |decision| {
            let key = proof.header.unwrap_or_default().key;
            cx.out.line(format_args!("The key {key} signed this decision."))?;
            cx.out.table(fields(decision))
        })
    }
}

fn fields(decision: &Decision) -> Table {
    let mut table = Table::fields();
    let fields = [
        ("Id", &decision.id),
        ("Verdict", &entry::verdict(decision)),
        ("Reason", &decision.reason),
        ("Rule", &decision.rule),
        ("Decided by", &decision.decided_by),
        ("Decided at", &decision.decided_at.unwrap_or_default().to_string()),
        ("Asked by", &decision.asked_by),
        ("Agent", &decision.agent),
        ("Run", &decision.run),
        ("Tool", &decision.tool),
        ("Arguments", &decision.args_digest),
        ("Policy", &decision.policy_version),
    ];
    for (name, value) in fields.into_iter().filter(|(_, value)| !value.is_empty()) {
        table.field(name, value);
    }
    table
}
