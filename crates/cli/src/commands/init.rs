//! `init`: write a configuration to start from.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use fleetward_core::policy;
use miette::miette;
use serde_json::json;

use crate::context::Context;
use crate::error::Result;

/// What comes before the policy.
const PREAMBLE: &str = "\
# Fleetward's configuration. As it stands, it says what applies when there is none.
# `fleetward config check FILE` tests it, and `fleetward serve --config FILE` follows its changes.

# For every agent. docs/detectors.md lists the detectors' settings, which also go here.
defaults:
  # `observe` records what would have been stopped, and stops nothing. Kills always bind.
  mode: enforce
  # `none` keeps only fingerprints of goals, arguments and results.
  capture: content
  # What goes on while the plane cannot be reached: `reads` and model calls, `allow` or `deny`.
  outage: reads

# For some agents, by name or by label.
#   - match: { labels: { env: staging } }
#     set: { mode: observe }
overrides: []

";

#[derive(clap::Args)]
pub struct Args {
    /// Where to write it. A file that exists is never replaced
    #[arg(default_value = "fleetward.yaml")]
    file: PathBuf,
}

impl Args {
    pub fn run(self, cx: &Context) -> Result {
        let name = self.file.display().to_string();
        let text = [PREAMBLE, policy::DEFAULT].concat();
        let written = File::create_new(&self.file).and_then(|mut it| it.write_all(text.as_bytes()));
        written.map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => miette!(
                help = "give another name, or see the defaults with `fleetward policy show`",
                "{name} already exists"
            ),
            _ => miette!("cannot write {name}: {error}"),
        })?;
        cx.out.show(&json!({ "file": name }), |_| {
            cx.out
                .line(format_args!("Wrote {name}. Use it with `fleetward serve --config {name}`."))
        })
    }
}
