use std::path::PathBuf;

use fleetward_core::ledger::PublicKeys;
use fleetward_proto::{LedgerKeys, ListLedgerKeysRequest};
use fleetward_server::keys::{self, KEY_FILE};
use miette::{IntoDiagnostic, WrapErr};
use serde_json::json;

use super::read_json;
use crate::context::Context;
use crate::error::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a key file, for the replicas of a cluster to share
    Create { file: PathBuf },
    /// Put a new key in a key file. Planes that read it change over, and old entries still verify
    Rotate {
        /// [default: ledger.key in the data folder]
        #[arg(env = "FLEETWARD_LEDGER_KEY_FILE")]
        file: Option<PathBuf>,
    },
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        let (key, file) = match self.command {
            None => return cx.out.json_line(&of_the_plane(cx).await?),
            Some(Command::Create { file }) => (keys::create(&file), file),
            Some(Command::Rotate { file }) => {
                let file = file.unwrap_or_else(|| cx.data_folder.join(KEY_FILE));
                (keys::rotate(&file), file)
            }
        };
        let (key, file) = (key.into_diagnostic()?, file.display().to_string());
        cx.out.show(&json!({ "key": key, "file": file }), |_| {
            cx.out.line(format_args!("{file} now signs with the key {key}."))
        })
    }
}

/// Whose signatures count.
#[derive(clap::Args)]
pub struct Trust {
    /// Trust only these public keys, as `ledger keys` prints them [default: ask the plane]
    #[arg(long, value_name = "FILE")]
    keys: Option<PathBuf>,
    /// Also trust keys that only the database speaks for, though whoever writes to it can add one
    #[arg(long)]
    trust_database_keys: bool,
}

pub struct Trusted {
    pub keys: PublicKeys,
    /// The ids of the keys that only the database speaks for.
    pub doubtful: Vec<String>,
}

impl Trust {
    pub async fn load(&self, cx: &Context) -> Result<Trusted> {
        let mut set = match &self.keys {
            Some(file) => read_json(file, "a JSON Web Key Set")?,
            None => of_the_plane(cx).await?,
        };
        let doubtful = set.keys.iter().filter(|key| key.database_only);
        let doubtful: Vec<_> = doubtful.map(|key| key.kid.clone()).collect();
        if !doubtful.is_empty() {
            let treatment = if self.trust_database_keys {
                "They are trusted, as you asked"
            } else {
                "They are not trusted, unless you add --trust-database-keys"
            };
            cx.out.note(format_args!(
                "Warning: only the database says that these keys are the plane's: {}. Whoever can \
                 write to it could have added one and signed anything with it. {treatment}. Give \
                 every replica the same ledger key to rule that out.",
                doubtful.join(", ")
            ));
        }
        set.keys.retain(|key| self.trust_database_keys || !key.database_only);
        let keys = PublicKeys::new(&set).into_diagnostic().wrap_err("the keys cannot be used")?;
        Ok(Trusted { keys, doubtful })
    }
}

async fn of_the_plane(cx: &Context) -> Result<LedgerKeys> {
    Ok(cx.operator()?.list_ledger_keys(ListLedgerKeysRequest {}).await?.into_inner())
}
