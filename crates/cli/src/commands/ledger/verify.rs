use std::io::BufRead;
use std::path::{Path, PathBuf};

use fleetward_core::ledger::{Report, Verifier};
use fleetward_proto::{ExportLedgerRequest, LedgerHeads, LedgerPage};
use miette::{IntoDiagnostic, WrapErr, miette};
use serde::Serialize;

use super::keys::{Trust, Trusted};
use super::open;
use crate::context::Context;
use crate::error::Result;
use crate::output::format;

#[derive(clap::Args)]
pub struct Args {
    /// What `ledger export` wrote, or `-` for standard input [default: the plane's ledger]
    export: Option<PathBuf>,
    /// What `ledger heads` printed earlier, once or many times. Repeatable
    #[arg(long, value_name = "FILE")]
    heads: Vec<PathBuf>,
    #[command(flatten)]
    trust: Trust,
}

#[derive(Serialize)]
struct Outcome<'a> {
    sound: bool,
    #[serde(flatten)]
    report: Report,
    /// The numbers of an export's lines that are not pages.
    unreadable_lines: Vec<usize>,
    database_only_keys: &'a [String],
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        let (trusted, report, unreadable_lines) = match &self.export {
            Some(file) => {
                let (trusted, mut verifier) = self.prepare(cx).await?;
                let unreadable = read_export(file, &mut verifier, cx)?;
                (trusted, verifier.finish(), unreadable)
            }
            None => {
                let pages = cx.operator()?.export_ledger(ExportLedgerRequest {}).await?;
                let mut pages = pages.into_inner();
                // The export's end is fixed by now, so no key that it needs is newer than these.
                let (trusted, mut verifier) = self.prepare(cx).await?;
                while let Some(page) = pages.message().await? {
                    verifier.read(page);
                }
                (trusted, verifier.finish(), Vec::new())
            }
        };
        let outcome = Outcome {
            sound: report.is_sound() && unreadable_lines.is_empty(),
            report,
            unreadable_lines,
            database_only_keys: &trusted.doubtful,
        };
        let shown = cx.out.show(&outcome, |outcome| self.describe(outcome, cx));
        // A closed pipe must not turn a fault into success.
        if outcome.sound { shown } else { Err(miette!("the ledger does not verify").into()) }
    }

    async fn prepare(&self, cx: &Context) -> Result<(Trusted, Verifier)> {
        let trusted = self.trust.load(cx).await?;
        let mut verifier = Verifier::new(trusted.keys.clone());
        for file in &self.heads {
            let not_heads = || format!("{} is not what `ledger heads` prints", file.display());
            let saved = serde_json::Deserializer::from_reader(open(file)?).into_iter();
            let mut saved = saved.peekable();
            saved.peek().ok_or_else(|| miette!("{}: it is empty", not_heads()))?;
            for heads in saved {
                let LedgerHeads { heads } = heads.into_diagnostic().wrap_err_with(not_heads)?;
                verifier.expect(heads);
            }
        }
        Ok((trusted, verifier))
    }

    fn describe(&self, outcome: &Outcome<'_>, cx: &Context) -> Result {
        let Report { decisions, chains, faults, stray, .. } = &outcome.report;
        for line in &outcome.unreadable_lines {
            cx.out.line(format_args!("line {line}: not a page of an export"))?;
        }
        faults.iter().try_for_each(|fault| cx.out.line(fault))?;
        if let Some(id) = stray {
            cx.out.line(format_args!("decision `{id}`: it has no place of its own in a chain"))?;
        }
        let verdict = if outcome.sound { "The ledger is sound" } else { "The ledger is broken" };
        let (counted, chains) =
            (format::count(decisions, "decision"), format::count(chains, "chain"));
        cx.out.line(format_args!("{verdict}: {counted} in {chains}."))?;
        if outcome.sound && *decisions > 0 && self.heads.is_empty() {
            cx.out.note("A cut-off tail shows only against saved heads: see `ledger heads`.");
        }
        Ok(())
    }
}

/// Returns the lines that cannot be read. The rest is verified all the same.
fn read_export(file: &Path, verifier: &mut Verifier, cx: &Context) -> Result<Vec<usize>> {
    let (mut unreadable, mut has_heads) = (Vec::new(), false);
    for (number, line) in (1..).zip(open(file)?.split(b'\n')) {
        let line = line.into_diagnostic().wrap_err_with(|| format!("cannot read line {number}"))?;
        match serde_json::from_slice::<LedgerPage>(&line) {
            Ok(page) => {
                has_heads |= page.heads.is_some();
                verifier.read(page);
            }
            Err(_) if line.trim_ascii().is_empty() => {}
            Err(cause) => {
                if unreadable.is_empty() {
                    cx.out.note(format_args!("Line {number} cannot be read: {cause}."));
                }
                unreadable.push(number);
            }
        }
    }
    if !has_heads {
        return Err(miette!("{} does not start as an export does", file.display()).into());
    }
    Ok(unreadable)
}
