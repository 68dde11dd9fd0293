//! A file for each command: its `Args`, and their `run`.

mod approvals;
mod beliefs;
mod budgets;
mod check;
mod completions;
mod config;
mod decisions;
mod demo;
mod detectors;
mod doctor;
mod erase;
mod escalations;
mod export;
mod flag;
mod hook;
mod incidents;
mod init;
mod judges;
mod ledger;
mod mcp;
mod migrate;
mod notifications;
mod policy;
mod proof;
mod replay;
mod report;
mod restrict;
mod restrictions;
mod resume;
mod runs;
mod serve;
mod severity;
mod silences;
mod sql;
mod status;
mod tail;
mod timeline;
mod tokens;

use fleetward_proto::Measure;

use crate::context::Context;
use crate::error::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the plane: on this machine alone, or as a replica of a cluster
    Serve(serve::Args),
    /// Check what `serve` would use for settings that are dangerous, and say how to mend them
    Doctor(doctor::Args),
    /// Bring a cluster's tables up to date, and with --kafka create its topics
    Migrate(migrate::Args),
    /// Watch a real plane look after a small scripted fleet
    Demo(demo::Args),
    /// Show what needs attention, and whether the plane is healthy
    Status,
    /// Stop an agent, a run, a label or the fleet, and see who has stopped
    Kill(restrict::Stop),
    /// Have an agent, a run, a label or the fleet wait until it is resumed
    Pause(restrict::Stop),
    /// Stop all automatic action, in the whole fleet unless a scope is given
    Suspend(restrict::Suspend),
    /// Lift kills, pauses and remedies, or a suspension
    Resume(resume::Args),
    /// List the orders in force, or show one with its acknowledgements
    Restrictions(restrictions::Args),
    /// Make the policy more or less wary of an agent, a run, a label or the fleet
    Severity(severity::Args),
    /// List, show, approve and reject the calls that are held
    Approvals(approvals::Args),
    /// List, show, promote and quarantine what agents believe
    Beliefs(beliefs::Args),
    /// List, show and resolve the runs that wait for a person
    Escalations(escalations::Args),
    /// List trouble that is wider than one run
    Incidents(incidents::Args),
    /// Show how budgets stand, or raise one
    Budgets(budgets::Args),
    /// List notifications, see how one would be routed, or send a test
    Notifications(notifications::Args),
    /// List, add and end silences, which hold back notifications
    Silences(silences::Args),
    /// List runs
    Runs(runs::Args),
    /// Show a run's events and decisions, oldest first
    Timeline(timeline::Args),
    /// Write a run's story as Markdown or one HTML file (to hand in a finding, see `flag`)
    Report(report::Args),
    /// Follow events and rulings as they happen
    Tail(tail::Args),
    /// List verdicts, rulings and operators' acts
    Decisions(decisions::Args),
    /// Run a read-only SQL query on the plane's views
    Sql(sql::Args),
    /// Erase one end user's content from all that is stored
    Erase(erase::Args),
    /// Show how each detector's remedies have turned out
    Detectors,
    /// Try the configured judges, with no server
    #[command(subcommand)]
    Judges(judges::Command),
    /// Hand the gate a finding from a detector of your own
    Flag(flag::Args),
    /// Put recorded runs through the detectors and the gate, with no server
    Replay(replay::Args),
    /// Write stored events as JSON lines, which `replay` reads
    Export(export::Args),
    /// Verify or export the signed record of decisions, and manage its keys
    #[command(subcommand)]
    Ledger(ledger::Command),
    /// Print the proof that one decision was signed, or check one
    Proof(proof::Args),
    /// Guard a coding agent from its hooks
    #[command(subcommand)]
    Hook(hook::Command),
    /// Guard an MCP server: check and record every call to its tools
    Mcp(mcp::Args),
    /// Create, list and revoke tokens
    Tokens(tokens::Args),
    /// Ask whether a call may run, of a plane or offline
    Check(check::Args),
    /// Show the policy, or test it against scenarios
    #[command(subcommand)]
    Policy(policy::Command),
    /// Write a configuration file to start from
    Init(init::Args),
    /// Work with configuration files
    #[command(subcommand)]
    Config(config::Command),
    /// Print a shell's completion script
    Completions(completions::Args),
}

impl Command {
    /// The others run on one thread, which starts sooner.
    pub fn needs_every_core(&self) -> bool {
        matches!(self, Self::Serve(_) | Self::Demo(_) | Self::Replay(_))
            || matches!(self, Self::Mcp(args) if args.listens())
    }

    pub async fn run(self, cx: &Context) -> Result {
        match self {
            Self::Serve(args) => args.run(cx).await,
            Self::Doctor(args) => args.run(cx).await,
            Self::Migrate(args) => args.run(cx).await,
            Self::Demo(args) => args.run(cx).await,
            Self::Status => status::run(cx).await,
            Self::Kill(args) => args.run(Measure::Kill, cx).await,
            Self::Pause(args) => args.run(Measure::Pause, cx).await,
            Self::Suspend(args) => args.run(cx).await,
            Self::Resume(args) => args.run(cx).await,
            Self::Restrictions(args) => args.run(cx).await,
            Self::Severity(args) => args.run(cx).await,
            Self::Approvals(args) => args.run(cx).await,
            Self::Beliefs(args) => args.run(cx).await,
            Self::Escalations(args) => args.run(cx).await,
            Self::Incidents(args) => args.run(cx).await,
            Self::Budgets(args) => args.run(cx).await,
            Self::Notifications(args) => args.run(cx).await,
            Self::Silences(args) => args.run(cx).await,
            Self::Runs(args) => args.run(cx).await,
            Self::Timeline(args) => args.run(cx).await,
            Self::Tail(args) => args.run(cx).await,
            Self::Decisions(args) => args.run(cx).await,
            Self::Sql(args) => args.run(cx).await,
            Self::Erase(args) => args.run(cx).await,
            Self::Judges(command) => command.run(cx).await,
            Self::Detectors => detectors::run(cx).await,
            Self::Flag(args) => args.run(cx).await,
            Self::Report(args) => args.run(cx).await,
            Self::Replay(args) => args.run(cx).await,
            Self::Export(args) => args.run(cx).await,
            Self::Ledger(command) => command.run(cx).await,
            Self::Proof(args) => args.run(cx).await,
            Self::Hook(command) => command.run(cx).await,
            Self::Mcp(args) => args.run(cx).await,
            Self::Tokens(args) => args.run(cx).await,
            Self::Check(args) => args.run(cx).await,
            Self::Policy(command) => command.run(cx),
            Self::Init(args) => args.run(cx),
            Self::Config(command) => command.run(cx),
            Self::Completions(args) => args.run(cx),
        }
    }
}
