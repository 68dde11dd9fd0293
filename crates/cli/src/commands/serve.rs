use std::convert::Infallible;
use std::io::IsTerminal;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use fleetward_proto::DEFAULT_ADDRESS;
use fleetward_proxy::llm::Upstream;
use fleetward_server::keys::KeySource;
use fleetward_server::{Location, Options, Role, Security};
use miette::{IntoDiagnostic, Report, WrapErr, miette};
use serde_json::json;

use crate::context::Context;
use crate::error::Result;
use crate::output::{Table, format, logs};
use crate::plane::{self, Console};
use crate::services::{ClusterArgs, tls_files};
use crate::signals::Signals;
use crate::{args, secrets};

const ADMIN_TOKEN: &str = "FLEETWARD_ADMIN_TOKEN";
const LEDGER_KEY: &str = "FLEETWARD_LEDGER_KEY";

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "\
FLEETWARD_ADMIN_TOKEN, if set, is accepted as an admin token. \
FLEETWARD_LEDGER_KEY may hold the text of a key file, in place of --ledger-key-file. \
The admin token, each password and each service's URL can also come from a file, named in its variable with _FILE added. \
FLEETWARD_OPENAI_URL, FLEETWARD_ANTHROPIC_URL and FLEETWARD_GOOGLE_URL say where the LLM proxy sends requests, \
and FLEETWARD_NAME_API_KEY holds the key for the upstream NAME. \
FLEETWARD_LOG filters the logs on stderr, as in `debug` or `warn,fleetward_server=debug`.")]
pub struct Args {
    /// For gRPC and HTTP. Port 0 takes a free one
    #[arg(long, env = "FLEETWARD_LISTEN", value_name = "ADDR", default_value = DEFAULT_ADDRESS)]
    #[arg(value_parser = address)]
    listen: SocketAddr,
    /// After SIGTERM, how long to go on serving while `/readyz` fails, so that load balancers can
    /// turn away first [default: 5s for a cluster's gateway, else 0]
    #[arg(long, env = "FLEETWARD_DRAIN_DELAY", value_name = "TIME", value_parser = args::duration)]
    drain_delay: Option<Duration>,
    /// The YAML configuration. It is read again whenever it changes
    #[arg(long, env = "FLEETWARD_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// The gRPC address of a remediator that the configuration names. Repeatable
    #[arg(long = "remediator", env = "FLEETWARD_REMEDIATORS", value_name = "NAME=URL")]
    #[arg(value_parser = args::pair, value_delimiter = ',', hide_env_values = true)]
    remediators: Vec<(String, String)>,
    /// Another server with OpenAI's API, which the LLM proxy serves at /upstreams/NAME/v1. Repeatable
    #[arg(long = "upstream", env = "FLEETWARD_UPSTREAMS", value_name = "NAME=URL")]
    #[arg(value_parser = args::pair, value_delimiter = ',', hide_env_values = true)]
    upstreams: Vec<(String, String)>,
    /// The key that signs the ledger, the same for every replica [default: one made in the data folder]
    #[arg(long, env = "FLEETWARD_LEDGER_KEY_FILE", value_name = "FILE")]
    ledger_key_file: Option<PathBuf>,
    /// How the logs on stderr are written
    #[arg(long, env = "FLEETWARD_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    #[arg(ignore_case = true)]
    log_format: logs::Format,
    /// Run only these of gateway, detector, gate, recorder and proxy. Repeatable [default: all]
    #[arg(long = "role", env = "FLEETWARD_ROLE", value_name = "ROLE", value_delimiter = ',')]
    roles: Vec<Role>,
    #[command(flatten)]
    security: SecurityArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Security (these files are read again when they change)")]
struct SecurityArgs {
    /// Speak TLS with this certificate, followed by any intermediate ones
    #[arg(long, env = "FLEETWARD_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its key
    #[arg(long, env = "FLEETWARD_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Let in only clients with a certificate from this CA. They still need a token
    #[arg(long, env = "FLEETWARD_TLS_CLIENT_CA", value_name = "FILE", requires = "tls_cert")]
    tls_client_ca: Option<PathBuf>,
    /// A second port with only /healthz, /readyz and /metrics, in plain HTTP
    #[arg(long, env = "FLEETWARD_PROBE_LISTEN", value_name = "ADDR", value_parser = address)]
    probe_listen: Option<SocketAddr>,
    /// The YAML file that says whose JWTs count, and for what
    #[arg(long, env = "FLEETWARD_ISSUERS", value_name = "FILE")]
    issuers: Option<PathBuf>,
    /// Who signed the certificates of https:// remediators [default: the system's CAs]
    #[arg(long, env = "FLEETWARD_REMEDIATOR_CA", value_name = "FILE")]
    remediator_ca: Option<PathBuf>,
    /// A client certificate to show them
    #[arg(
        long,
        env = "FLEETWARD_REMEDIATOR_CERT",
        value_name = "FILE",
        requires = "remediator_key"
    )]
    remediator_cert: Option<PathBuf>,
    /// Its key
    #[arg(
        long,
        env = "FLEETWARD_REMEDIATOR_KEY",
        value_name = "FILE",
        requires = "remediator_cert"
    )]
    remediator_key: Option<PathBuf>,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        logs::to_stderr(self.log_format)?;
        let drain_delay = self.drain_delay;
        let upstreams = Upstream::all(&self.upstreams, secrets::read)?;
        let options = self.into_options(cx)?;
        // Listening from before the start, so that no signal falls between the two.
        let mut signals = Signals::new().into_diagnostic().wrap_err("cannot listen for signals")?;
        let (mut server, console, proxy) = tokio::select! {
            started = plane::start(options.clone(), upstreams) => started.map_err(Report::new)?,
            () = signals.next() => return Ok(()),
        };
        // A plane must not stop because nobody reads its stdout.
        let _ = announce(server.address(), &console, &options, cx).await;

        tokio::select! {
            failure = server.failed() => return Err(Report::new(failure).into()),
            never = give_back_memory() => match never {},
            () = signals.next() => tracing::info!("draining; a second signal stops at once"),
        }
        let stop = async {
            server.drain(drain_delay.unwrap_or_else(|| usual_drain_delay(&options))).await;
            if let Some(proxy) = proxy {
                proxy.drain().await;
            }
            server.stop().await;
        };
        tokio::select! {
            () = stop => Ok(()),
            () = signals.next() => Err(miette!("stopped before draining").into()),
        }
    }

    pub fn into_options(self, cx: &Context) -> Result<Options> {
        let mut roles = Role::ALL.to_vec();
        roles.retain(|role| self.roles.is_empty() || self.roles.contains(role));
        let admin_token = secrets::read(ADMIN_TOKEN)?;
        let cluster = self.cluster.into_cluster()?;
        if cluster.is_none() && roles != Role::ALL {
            return Err(miette!(
                help = "leave it out, or give --kafka, --redis-url and --postgres-url",
                "--role needs the cluster back end: an embedded plane is one process with every role"
            )
            .into());
        }
        let folder = &cx.data_folder;
        let key_text = std::env::var(LEDGER_KEY).ok().filter(|text| !text.trim().is_empty());
        let ledger_key = match (self.ledger_key_file, key_text) {
            (Some(file), None) => KeySource::File(file),
            (None, Some(text)) => KeySource::Text(text),
            (None, None) => match admin_token.clone() {
                Some(secret) => KeySource::Vouched { folder: folder.clone(), secret },
                None => KeySource::Folder(folder.clone()),
            },
            (Some(_), Some(_)) => {
                return Err(miette!("give {LEDGER_KEY} or --ledger-key-file, and not both").into());
            }
        };
        Ok(Options {
            token_folder: (cluster.is_none() || admin_token.is_none()).then(|| folder.clone()),
            location: cluster.map_or_else(|| Location::Embedded(folder.clone()), Location::Cluster),
            listen: self.listen,
            roles,
            config: self.config,
            admin_token,
            ledger_key,
            security: self.security.into(),
            remediators: self.remediators.into_iter().collect(),
        })
    }
}

impl From<SecurityArgs> for Security {
    fn from(args: SecurityArgs) -> Self {
        Self {
            tls: tls_files(args.tls_client_ca, args.tls_cert, args.tls_key),
            probe_listen: args.probe_listen,
            issuers: args.issuers,
            remediator_tls: tls_files(
                args.remediator_ca,
                args.remediator_cert,
                args.remediator_key,
            ),
        }
    }
}

/// The allocator does so only while it is busy, and a plane would stay as large as its last burst.
async fn give_back_memory() -> Infallible {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        mimalloc::collect(true);
    }
}

/// Only a cluster has a load balancer, and it sends workers nothing.
fn usual_drain_delay(options: &Options) -> Duration {
    let is_worker = |role: &Role| matches!(role, Role::Detector | Role::Gate | Role::Recorder);
    let is_balanced =
        matches!(options.location, Location::Cluster(_)) && !options.roles.iter().all(is_worker);
    Duration::from_secs(if is_balanced { 5 } else { 0 })
}

async fn announce(
    address: SocketAddr,
    console: &Console,
    options: &Options,
    cx: &Context,
) -> Result {
    let is_tls = options.security.tls.identity.is_some();
    let url = format!("{}://{address}", if is_tls { "https" } else { "http" });
    let listening = format!("Fleetward is listening on {url}");
    // A log must not let its readers into a plane that they can reach.
    let is_private = address.ip().is_loopback() || std::io::stdout().is_terminal();
    let link = match options.token_folder.as_ref().filter(|_| is_private && !cx.out.json) {
        Some(folder) => console.link(&url.replace("//0.0.0.0:", "//127.0.0.1:"), folder).await,
        None => None,
    };
    cx.out.show(&json!({ "url": url, "message": listening }), |_| {
        cx.out.line(&listening)?;
        let mut fields = Table::fields();
        match &options.location {
            Location::Embedded(folder) => fields.field("Data", folder.display()),
            Location::Cluster(_) => fields.field("Roles", format::list(&options.roles)),
        };
        if options.roles.contains(&Role::Gateway) {
            let mut status = "fleetward status".to_owned();
            if is_tls || address.to_string() != DEFAULT_ADDRESS {
                status += &format!(" --url {url}");
            }
            // On a cluster, only the replica that started first has them.
            match options.token_folder.as_ref().filter(|it| it.join("admin.token").exists()) {
                Some(folder) => {
                    let shown = folder.display();
                    fields.field("Tokens", format_args!("admin.token and agent.token in {shown}"));
                    if *folder != fleetward::data_folder() {
                        status += &format!(" --data {shown}");
                    }
                }
                None => status += " --token TOKEN",
            }
            fields.field("Try", status);
        }
        cx.out.table(fields)?;
        // On a line of its own, where it is never wrapped.
        match &link {
            Some(link) => cx.out.paragraph(format_args!("Open the console: {link}")),
            None => Ok(()),
        }
    })
}

/// Parses `HOST:PORT`, where the host may be a name such as `localhost`.
fn address(written: &str) -> Result<SocketAddr, String> {
    let found = written.to_socket_addrs().ok().and_then(Iterator::min);
    found.ok_or_else(|| format!("expected a host and a port, such as {DEFAULT_ADDRESS}"))
}
