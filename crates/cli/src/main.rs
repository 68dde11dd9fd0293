//! The `fleetward` command.

mod args;
mod commands;
mod context;
mod error;
mod output;
mod plane;
mod scope;
mod secrets;
mod services;
mod signals;

use std::env;
use std::process::ExitCode;

use clap::{Arg, CommandFactory, FromArgMatches, Parser};
use miette::{IntoDiagnostic, WrapErr};
use tokio::runtime::Builder;

use crate::commands::Command;
use crate::context::{Context, Globals};
use crate::error::Result;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A control plane for fleets of AI agents.
#[derive(Parser)]
#[command(name = "fleetward", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

fn main() -> ExitCode {
    let matches = without_empty_variables(Cli::command()).get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let cx = Context::new(cli.globals);
    match run(cli.command, &cx) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => cx.report(error),
    }
}

fn run(command: Command, cx: &Context) -> Result {
    let mut builder = if command.needs_every_core() {
        Builder::new_multi_thread()
    } else {
        Builder::new_current_thread()
    };
    let runtime = builder.enable_all().build().into_diagnostic().wrap_err("cannot start")?;
    let outcome = runtime.block_on(command.run(cx));
    // Dropping it would wait for a thread that is still reading standard input.
    runtime.shutdown_background();
    outcome
}

/// Deployment templates often set a variable to nothing, and mean that it is not set.
fn without_empty_variables(command: clap::Command) -> clap::Command {
    let is_empty = |arg: &Arg| arg.get_env().and_then(env::var_os).is_some_and(|it| it.is_empty());
    command
        .mut_args(|arg| if is_empty(&arg) { arg.env(None) } else { arg })
        .mut_subcommands(without_empty_variables)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_arguments_are_consistent() {
        Cli::command().debug_assert();
    }
}
