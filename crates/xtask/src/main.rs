//! The project's chores, run as `cargo xtask <task>`. See `docs/development.md`.

mod bench;
mod clients;
mod faults;
mod fuzz;
mod lint;
mod package;
mod side_by_side;
mod standing;
mod test;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use xtask::{command, folders, interrupt, lock, services, tools, wait};

/// Tests, measures and lints Fleetward, and runs the services that cluster mode needs.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run every test, against a private Kafka, Redis and Postgres
    Test {
        /// Passed on to `cargo test`; those after a second `--` go to the test binaries
        #[arg(last = true)]
        args: Vec<String>,
    },
    /// Measure a release build on both back ends, and print the figures as Markdown
    Bench {
        /// Passed on to the load generator; try `-- --help`
        #[arg(last = true)]
        args: Vec<String>,
    },
    /// Break a real plane under a working fleet, and check its promises
    Faults {
        /// Passed on to the suite; try `-- --help`
        #[arg(last = true)]
        args: Vec<String>,
    },
    /// Feed damaged input to every parser, and check what must hold for any input
    Fuzz {
        /// Passed on to the fuzzer; try `-- --help`
        #[arg(last = true)]
        args: Vec<String>,
    },
    /// Check formatting and lints, in Rust, protobuf, Python and TypeScript
    Lint,
    /// Pack a release build with its manual, and print where the archive is
    Package,
    /// Start Kafka, Redis and Postgres, and print their addresses for `eval`
    Up,
    /// Stop what `up` started and remove its data
    Down,
}

impl Task {
    fn run(self) -> Result<()> {
        interrupt::catch()?;
        match self {
            Self::Test { args } => test::run(&args),
            Self::Bench { args } => bench::run(&args),
            Self::Faults { args } => faults::run(&args),
            Self::Fuzz { args } => fuzz::run(&args),
            Self::Lint => lint::run(),
            Self::Package => package::run(),
            Self::Up => standing::up(),
            Self::Down => standing::down(),
        }
    }
}

fn main() -> ExitCode {
    match Task::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) if interrupt::check().is_err() => ExitCode::from(interrupt::EXIT_CODE),
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
