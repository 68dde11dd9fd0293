//! Why a command ends early, and what the user can do about it.

use fleetward_core::text::root_cause;
use fleetward_proto::Code;
use miette::{Report, miette};
use tonic::Status;

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub enum Error {
    /// The reader has seen enough, as `head` has. It is no failure.
    ClosedPipe,
    /// All has been said, and a script wants the outcome as this exit code.
    Exit(u8),
    Call(Status),
    Other(Report),
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        Self::Call(status)
    }
}

impl From<Report> for Error {
    fn from(report: Report) -> Self {
        Self::Other(report)
    }
}

/// For `map_err` on a call that names something: if it does not exist, points at the command that
/// lists those that do.
pub fn listed_by(command: &'static str) -> impl Fn(Status) -> Error {
    move |status| match status.code() {
        tonic::Code::NotFound => {
            let help = format!("`fleetward {command}` lists them");
            miette!(help = help, "{}", status.message()).into()
        }
        _ => status.into(),
    }
}

/// The cause of a failed call to the plane at `url`, and its fix.
pub fn explain(status: &Status, url: &str) -> Report {
    let message = status.message();
    if Code::in_trailer(status).is_none() {
        let cause =
            std::error::Error::source(status).map_or_else(|| message.to_owned(), root_cause);
        if cause.contains("CaUsedAsEndEntity") {
            return miette!(
                help =
                    "make it with `openssl req -x509 -addext basicConstraints=critical,CA:FALSE`",
                "no TLS with the plane at {url}: its certificate is that of a CA, and not of a server"
            );
        }
        if cause.to_lowercase().contains("certificate") {
            return miette!(
                help = "--ca says who signed its certificate; --client-cert and --client-key give yours",
                "no TLS with the plane at {url}: {cause}"
            );
        }
        return match status.code() {
            tonic::Code::Unavailable => miette!(
                help = "start one with `fleetward serve`, or give its address with --url or FLEETWARD_URL",
                "cannot reach a plane at {url}: {cause}"
            ),
            tonic::Code::Unimplemented => miette!(
                help = "give --url the address of a Fleetward gateway as new as this command",
                "the server at {url} does not know this call"
            ),
            // In TLS 1.3 a refused client certificate often shows only as a closed connection.
            _ if url.starts_with("https:") => miette!(
                help = "check that the plane is running, and give --client-cert if it asks for a certificate",
                "no answer from the plane at {url}: {cause}"
            ),
            _ => miette!(
                help = "check that the plane is running, and that --url is its address, with https:// if it speaks TLS",
                "no answer from the plane at {url}: {cause}"
            ),
        };
    }
    match status.code() {
        tonic::Code::Unauthenticated => miette!(
            help = "give one of its tokens with --token or FLEETWARD_TOKEN, or its data folder with --data",
            "the plane at {url} does not accept this token: {message}"
        ),
        tonic::Code::PermissionDenied => miette!(
            help = "an admin can make a token with another role: `fleetward tokens create`",
            "{message}"
        ),
        tonic::Code::Unavailable => {
            miette!(help = "try again; `fleetward status` shows what is down", "{message}")
        }
        _ => miette!("{message}"),
    }
}
