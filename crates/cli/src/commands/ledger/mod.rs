mod keys;
mod verify;

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use fleetward_proto::{ExportLedgerRequest, GetLedgerHeadsRequest};
use miette::{IntoDiagnostic, WrapErr};
use serde::de::DeserializeOwned;

pub use self::keys::Trust;
use crate::context::Context;
use crate::error::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check every decision against its signature: in the plane, or in an export
    Verify(verify::Args),
    /// Write the whole ledger as JSON lines, which `ledger verify` reads with no server
    Export,
    /// Print where each chain ends. Keep that elsewhere, and `verify --heads` finds a cut-off tail
    Heads,
    /// Print the public keys as a JSON Web Key Set, or make or rotate the private one
    Keys(keys::Args),
}

impl Command {
    pub async fn run(self, cx: &Context) -> Result {
        match self {
            Self::Verify(args) => args.run(cx).await,
            Self::Export => {
                let pages = cx.operator()?.export_ledger(ExportLedgerRequest {}).await?;
                let mut pages = pages.into_inner();
                while let Some(page) = pages.message().await? {
                    cx.out.json_line(&page)?;
                }
                Ok(())
            }
            Self::Heads => {
                let heads = cx.operator()?.get_ledger_heads(GetLedgerHeadsRequest {}).await?;
                cx.out.json_line(heads.get_ref())
            }
            Self::Keys(args) => args.run(cx).await,
        }
    }
}

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// `-` is standard input.
fn open(file: &Path) -> Result<Box<dyn BufRead>> {
    let open = || {
        let mut reader: Box<dyn BufRead> = match file == "-" {
            true => Box::new(io::stdin().lock()),
            false => Box::new(BufReader::new(File::open(file)?)),
        };
        if reader.fill_buf()?.starts_with(BYTE_ORDER_MARK) {
            reader.consume(BYTE_ORDER_MARK.len());
        }
        io::Result::Ok(reader)
    };
    Ok(open().into_diagnostic().wrap_err(format!("cannot read {}", file.display()))?)
}

/// A file that is one JSON value. `what` is its name for people.
pub fn read_json<T: DeserializeOwned>(file: &Path, what: &str) -> Result<T> {
    let value = serde_json::from_reader(open(file)?).into_diagnostic();
    Ok(value.wrap_err(format!("{} is not {what}", file.display()))?)
}
