//! What every command is given: the way to the plane, and the way to the user.

use std::path::PathBuf;
use std::process::ExitCode;

use fleetward::{Connection, Gateway, Operator};
use miette::IntoDiagnostic;

use crate::error::{self, Error, Result};
use crate::output::Output;

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// The plane's address [default: http://127.0.0.1:7420]
    #[arg(long, global = true, env = "FLEETWARD_URL")]
    url: Option<String>,
    /// Whom to call it as [default: the token in the data folder, for a plane on this machine]
    #[arg(long, global = true, env = "FLEETWARD_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Where a plane on this machine keeps its data and first tokens
    #[arg(long, global = true, env = "FLEETWARD_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// Print JSON for scripts, one value a line
    #[arg(long, global = true)]
    json: bool,
}

pub struct Context {
    pub out: Output,
    pub data_folder: PathBuf,
    connection: Connection,
}

impl Context {
    pub fn new(Globals { url, token, data, json }: Globals) -> Self {
        let data_folder = data.unwrap_or_else(fleetward::data_folder);
        let mut connection = Connection::from_env().with_data_folder(&data_folder);
        if let Some(url) = url {
            connection = connection.with_url(url);
        }
        if let Some(token) = token {
            connection = connection.with_token(token);
        }
        Self { out: Output::new(json), data_folder, connection }
    }

    pub fn url(&self) -> &str {
        self.connection.url()
    }

    pub fn connection(&self) -> Connection {
        self.connection.clone()
    }

    pub fn operator(&self) -> Result<Operator> {
        Ok(self.connection.operator().into_diagnostic()?)
    }

    pub fn gateway(&self) -> Result<Gateway> {
        Ok(self.connection.gateway().into_diagnostic()?)
    }

    /// Tells the user about `error`, and gives the exit code that goes with it.
    pub fn report(&self, error: Error) -> ExitCode {
        match error {
            Error::ClosedPipe => return ExitCode::SUCCESS,
            Error::Exit(code) => return ExitCode::from(code),
            Error::Call(status) => self.out.problem(&error::explain(&status, self.url())),
            Error::Other(report) => self.out.problem(&report),
        }
        ExitCode::FAILURE
    }
}
