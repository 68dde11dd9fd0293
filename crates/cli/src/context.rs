//! What every command is given: the way to the plane, and the way to the user.

use std::env;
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
    /// A file with the token, which is read again as it is renewed
    #[arg(long, global = true, env = "FLEETWARD_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Who signed the certificate of an https:// plane [default: the system's CAs]
    #[arg(long, global = true, env = "FLEETWARD_CA", value_name = "FILE")]
    ca: Option<PathBuf>,
    /// A certificate, for a plane that asks for one
    #[arg(long, global = true, env = "FLEETWARD_CLIENT_CERT", value_name = "FILE")]
    client_cert: Option<PathBuf>,
    /// Its key [default: in the same file]
    #[arg(long, global = true, env = "FLEETWARD_CLIENT_KEY", value_name = "FILE")]
    client_key: Option<PathBuf>,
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
    /// Those that lead to the plane, by their flags.
    pub files: Vec<(&'static str, PathBuf)>,
    connection: Connection,
}

impl Context {
    pub fn new(globals: Globals) -> Self {
        let Globals { url, token, token_file, ca, client_cert, client_key, data, json } = globals;
        let files = [
            ("--token-file", &token_file),
            ("--ca", &ca),
            ("--client-cert", &client_cert),
            ("--client-key", &client_key),
        ];
        let files = files.into_iter().filter_map(|(flag, file)| Some((flag, file.clone()?)));
        let files = files.collect();
        let data_folder = data.unwrap_or_else(fleetward::data_folder);
        let mut connection = Connection::from_env().with_data_folder(&data_folder);
        if let Some(url) = url {
            connection = connection.with_url(url);
        }
        // A flag wins over a variable, whichever of the two each is.
        let file_is_flag = token_file.is_some()
            && token_file != env::var_os("FLEETWARD_TOKEN_FILE").map(PathBuf::from);
        let token_is_flag = token != env::var("FLEETWARD_TOKEN").ok();
        if let Some(file) = token_file {
            connection = connection.with_token_file(file);
        }
        if let Some(token) = token.filter(|_| token_is_flag || !file_is_flag) {
            connection = connection.with_token(token);
        }
        if let Some(ca) = ca {
            connection = connection.with_ca(ca);
        }
        // A certificate's file may hold its key too.
        if let Some(cert) = client_cert {
            let key = client_key.unwrap_or_else(|| cert.clone());
            connection = connection.with_client_cert(cert, key);
        }
        Self { out: Output::new(json), data_folder, files, connection }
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
