use clap::CommandFactory;
use clap_complete::Shell;

use crate::Cli;
use crate::context::Context;
use crate::error::Result;

#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
}

impl Args {
    pub fn run(self, cx: &Context) -> Result {
        // Given stdout, the generator would panic on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "fleetward", &mut script);
        cx.out.verbatim(String::from_utf8_lossy(&script).trim_end())
    }
}
