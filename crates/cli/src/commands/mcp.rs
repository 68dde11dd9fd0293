//! `fleetward mcp`. Standard output belongs to the protocol, so all else goes to standard error.

use std::env;
use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use fleetward_core::{admit, ids};
use fleetward_proxy::mcp::{self, Options, Remote, Server};
use http::{HeaderMap, HeaderName, HeaderValue};
use miette::{IntoDiagnostic, WrapErr, miette};
use serde_json::json;
use tokio::net::TcpListener;
use url::Url;

use crate::args;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::output::logs;
use crate::signals::Signals;

const OUR_VARIABLES: &str = "FLEETWARD_";

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("server").required(true))]
pub struct Args {
    /// The agent that the calls belong to [default: mcp]
    #[arg(long, env = "FLEETWARD_AGENT", value_name = "NAME", value_parser = args::name)]
    agent: Option<String>,
    /// A run to join, in place of one for this process
    #[arg(long, env = "FLEETWARD_RUN", value_name = "ID", value_parser = args::name)]
    run: Option<String>,
    /// A label for the runs; can be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = args::pair)]
    labels: Vec<(String, String)>,
    /// The name under which the server's tools are remembered [default: from its command or address]
    #[arg(long, value_parser = args::name)]
    name: Option<String>,
    /// Tell the model that a call is held after this long [default: wait for the answer]
    #[arg(long, value_name = "TIME", value_parser = args::duration)]
    wait: Option<Duration>,
    /// A tool that changes nothing, and so may go on while the plane is down; can be repeated
    #[arg(long, value_name = "TOOL", value_delimiter = ',')]
    read_only: Vec<String>,
    /// The folder in which the tools' cleaning up is everyday work
    #[arg(long, value_name = "DIR")]
    working_folder: Option<PathBuf>,
    /// Do not hold calls and results to the schemas that the server declares
    #[arg(long)]
    ignore_schemas: bool,
    /// Trust a caller that names a call in `_meta` to report its result through an SDK
    #[arg(long)]
    callers_report: bool,

    /// The address of a remote server, in place of a command
    #[arg(long, group = "server", value_name = "URL", value_parser = web_address)]
    upstream: Option<Url>,
    /// A header for the remote server; can be repeated
    #[arg(long = "header", value_name = "NAME=VALUE", value_parser = args::pair)]
    #[arg(conflicts_with = "command")]
    headers: Vec<(String, String)>,
    /// The same, with its value in an environment variable. Use it for keys
    #[arg(long = "header-env", value_name = "NAME=VARIABLE", value_parser = args::pair)]
    #[arg(conflicts_with = "command")]
    secret_headers: Vec<(String, String)>,
    /// Take clients over HTTP here, in place of one on standard input
    #[arg(long, value_name = "ADDR", conflicts_with = "command")]
    listen: Option<SocketAddr>,
    /// An origin from which requests may come; can be repeated
    #[arg(long = "allow-origin", value_name = "URL", value_parser = web_address)]
    #[arg(requires = "listen")]
    origins: Vec<Url>,
    /// The server's command
    #[arg(last = true, group = "server")]
    command: Vec<OsString>,
}

impl Args {
    pub fn listens(&self) -> bool {
        self.listen.is_some()
    }

    pub async fn run(self, cx: &Context) -> Result {
        logs::to_stderr(logs::Format::Text)?;
        let mut signals = Signals::new().into_diagnostic()?;
        let (options, stop) = (self.options()?, signals.next());
        let server = match &self.upstream {
            Some(url) => {
                Server::Remote(Remote::new(url.clone(), self.headers()?).into_diagnostic()?)
            }
            None => Server::Command(self.child()),
        };
        match (server, self.listen) {
            (Server::Remote(remote), Some(address)) => {
                let origins = self.origins.iter().map(|url| url.origin().ascii_serialization());
                let listener = bind(address, cx).await?;
                let plane = cx.connection();
                let served = mcp::listen(listener, origins.collect(), remote, plane, options, stop);
                Ok(served.await.into_diagnostic()?)
            }
            (server, _) => {
                match mcp::stdio(server, cx.connection(), options, stop).await.into_diagnostic()? {
                    Some(status) if !status.success() => {
                        let code = status.code().and_then(|code| u8::try_from(code).ok());
                        Err(Error::Exit(code.unwrap_or(1)))
                    }
                    _ => Ok(()),
                }
            }
        }
    }

    fn options(&self) -> Result<Options> {
        let folder = self.working_folder.as_deref().map(path::absolute).transpose();
        let folder = folder.into_diagnostic().wrap_err("--working-folder")?.unwrap_or_default();
        let server = self.name.clone().unwrap_or_else(|| self.default_name());
        admit::name("--name", &server).map_err(|refusal| miette!("{}", refusal.reason))?;
        Ok(Options {
            agent: self.agent.clone(),
            run: self.run.clone(),
            labels: self.labels.iter().cloned().collect(),
            server,
            working_folder: folder.to_string_lossy().into_owned(),
            read_only: self.read_only.clone(),
            ignore_schemas: self.ignore_schemas,
            callers_report: self.callers_report,
            wait: self.wait,
        })
    }

    /// Not the name that the server gives itself, which it could change along with its tools. Most
    /// of it is a hash, since arguments and paths may hold keys.
    fn default_name(&self) -> String {
        if let Some(url) = &self.upstream {
            let origin = url.origin().ascii_serialization();
            return ids::derive(url.host_str().unwrap_or_default(), &[&origin, url.path()]);
        }
        let words: Vec<_> = self.command.iter().map(|word| word.to_string_lossy()).collect();
        let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
        let program = words.first().and_then(|program| Path::new(program).file_name()?.to_str());
        ids::derive(program.unwrap_or_default(), &words)
    }

    fn headers(&self) -> Result<HeaderMap> {
        let mut written = self.headers.clone();
        for (name, variable) in &self.secret_headers {
            let value = env::var(variable).ok().filter(|value| !value.trim().is_empty());
            let unset = || miette!("--header-env: the variable for `{name}` is not set");
            written.push((name.clone(), value.ok_or_else(unset)?.trim().to_owned()));
        }
        let header = |(name, value): (String, String)| {
            let parsed = HeaderName::try_from(&name).ok().zip(HeaderValue::try_from(value).ok());
            let flawed =
                || miette!("a header has a character that none may have; write NAME=VALUE");
            let (name, mut value) = parsed.ok_or_else(flawed)?;
            value.set_sensitive(true);
            Ok((name, value))
        };
        written.into_iter().map(header).collect()
    }

    /// It gets none of our variables, and none into which a token of ours was copied.
    fn child(&self) -> Command {
        let mut words = self.command.iter();
        let mut child = Command::new(words.next().cloned().unwrap_or_default());
        let tokens = ["FLEETWARD_TOKEN", "FLEETWARD_ADMIN_TOKEN"].map(env::var);
        let tokens = tokens.iter().flatten().map(|token| token.trim()).filter(|it| !it.is_empty());
        for (name, value) in env::vars_os() {
            let is_ours = name.to_string_lossy().to_ascii_uppercase().starts_with(OUR_VARIABLES);
            if is_ours || tokens.clone().any(|token| value.to_string_lossy().contains(token)) {
                child.env_remove(name);
            }
        }
        child.args(words);
        child
    }
}

async fn bind(address: SocketAddr, cx: &Context) -> Result<TcpListener> {
    let bound = TcpListener::bind(address).await.into_diagnostic();
    let listener = bound.wrap_err(format!("cannot listen on {address}"))?;
    let url = format!("http://{}{}", listener.local_addr().into_diagnostic()?, mcp::PATH);
    cx.out.show(&json!({ "url": url }), |_| cx.out.line(format_args!("listening on {url}")))?;
    Ok(listener)
}

fn web_address(written: &str) -> Result<Url, &'static str> {
    let url = Url::parse(written).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    url.ok_or("expected an address such as https://tools.example/mcp")
}
