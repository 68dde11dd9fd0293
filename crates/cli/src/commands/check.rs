//! `check`: ask about one call, of a plane or of a configuration file alone.

use std::io;
use std::path::PathBuf;

use fleetward_core::policy::Rehearsal;
use fleetward_proto::{CheckRequest, CheckResponse, Event, Json, Severity, Verdict};
use miette::{IntoDiagnostic, WrapErr};

use crate::args;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::output::{Table, format};

const STDIN: &str = "-";
const HELD: u8 = 3;
const DENIED: u8 = 4;

#[derive(clap::Args)]
pub struct Args {
    /// The tool that would be called
    #[arg(long, value_name = "NAME", value_parser = args::name, required_unless_present = "model")]
    tool: Option<String>,
    /// The model that would be called, in place of a tool
    #[arg(long, value_name = "NAME", value_parser = args::name, conflicts_with = "tool")]
    model: Option<String>,
    /// The call's arguments. `-` reads them from standard input
    #[arg(long, value_name = "JSON", allow_negative_numbers = true)]
    args: Option<String>,
    /// The agent that asks
    #[arg(long, value_name = "NAME", default_value = "cli", value_parser = args::name)]
    agent: String,
    /// Its run
    #[arg(long, value_name = "ID", default_value = "cli", value_parser = args::name)]
    run: String,
    /// Its version
    #[arg(long, value_name = "VERSION")]
    agent_version: Option<String>,
    /// One of its labels. Can be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = args::pair)]
    labels: Vec<(String, String)>,
    /// Whom the run is for
    #[arg(long, value_name = "ID")]
    end_user: Option<String>,
    /// The absolute path of the folder in which cleaning up is everyday work
    #[arg(long, value_name = "DIR")]
    working_folder: Option<String>,
    /// The state that the call would enter
    #[arg(long, value_name = "NAME")]
    state: Option<String>,
    /// Answer here, with no server, and record nothing
    #[arg(long)]
    offline: bool,
    /// With --offline, the configuration to answer by [default: the built-in one]
    #[arg(long, value_name = "FILE", requires = "offline")]
    config: Option<PathBuf>,
    /// With --offline, the severity to answer at [default: active]
    #[arg(long, value_parser = args::named::<Severity>(), requires = "offline")]
    severity: Option<Severity>,
    /// Exit with 3 for a hold and 4 for a denial. Without it, any verdict exits with 0
    #[arg(long)]
    exit_code: bool,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        let call = Event {
            agent: self.agent,
            run: self.run,
            version: self.agent_version.unwrap_or_default(),
            labels: self.labels.into_iter().collect(),
            end_user: self.end_user.unwrap_or_default(),
            tool: self.tool.unwrap_or_default(),
            model: self.model.unwrap_or_default(),
            args: self.args.map(read_args).transpose()?,
            working_folder: self.working_folder.unwrap_or_default(),
            state: self.state.unwrap_or_default(),
            ..Event::default()
        };
        let answer = if self.offline {
            let config = self.config.as_deref().map(args::read_config).transpose()?;
            Rehearsal::new(&config.unwrap_or_default(), self.severity.unwrap_or_default())
                .check(call)
                .into_diagnostic()?
        } else {
            let request = CheckRequest { event: Some(call), ..CheckRequest::default() };
            cx.gateway()?.check(request).await?.into_inner()
        };
        let shown = cx.out.show(&answer, |answer| cx.out.table(describe(answer)));
        // A closed pipe counts as success, which must not pass for an allow.
        match answer.verdict() {
            Verdict::Hold if self.exit_code => Err(Error::Exit(HELD)),
            Verdict::Deny if self.exit_code => Err(Error::Exit(DENIED)),
            _ => shown,
        }
    }
}

fn read_args(written: String) -> Result<Json> {
    if written != STDIN {
        return Ok(Json { text: written });
    }
    let text = io::read_to_string(io::stdin()).into_diagnostic();
    Ok(Json { text: text.wrap_err("cannot read the arguments from standard input")? })
}

fn describe(answer: &CheckResponse) -> Table {
    let mut table = Table::fields();
    table
        .field("verdict", answer.verdict())
        .field("if enforced", answer.observed())
        .field("reason", &answer.reason)
        .field("rule", &answer.rule)
        .field("risk", answer.risk)
        .field("hold", &answer.hold)
        .field("deadline", format::time(answer.deadline))
        .field("decision", &answer.decision);
    table
}
