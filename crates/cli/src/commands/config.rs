use std::path::PathBuf;

use serde_json::json;

use crate::args;
use crate::context::Context;
use crate::error::Result;
use crate::output::format;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check a file, with no server
    Check {
        #[arg(env = "FLEETWARD_CONFIG")]
        file: PathBuf,
    },
}

impl Command {
    pub fn run(self, cx: &Context) -> Result {
        let Self::Check { file } = self;
        let fleetward_core::Config { version, mut remediators, .. } = args::read_config(&file)?;
        remediators.sort();
        remediators.dedup();
        cx.out.show(&json!({ "policy_version": version, "remediators": remediators }), |_| {
            cx.out.line(format_args!("{} is valid. Its version is {version}.", file.display()))?;
            if !remediators.is_empty() {
                let names = format::list(&remediators);
                cx.out.line(format_args!("`serve` needs a --remediator for: {names}."))?;
            }
            Ok(())
        })
    }
}
