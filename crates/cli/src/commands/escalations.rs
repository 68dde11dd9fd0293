use clap::ArgGroup;
use fleetward_proto::{
    Escalation, GetEscalationRequest, GetEscalationResponse, ListEscalationsRequest, Resolution,
    ResolveEscalationRequest,
};

use crate::args::{self, Limit};
use crate::context::Context;
use crate::error::{Result, listed_by};
use crate::output::entry::{self, EntryStyle};
use crate::output::{Output, Table, format};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    list: List,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the open ones (the default)
    List(List),
    /// Show one, with its findings and its run's last steps
    Show(Show),
    /// Say whether the fault was real
    Resolve(Resolve),
}

#[derive(clap::Args)]
struct List {
    /// Resolved ones too
    #[arg(long)]
    all: bool,
    /// Only this agent's
    #[arg(long, value_name = "NAME", value_parser = args::name)]
    agent: Option<String>,
    #[command(flatten)]
    limit: Limit,
}

#[derive(clap::Args)]
struct Show {
    id: String,
    /// Show arguments and results whole
    #[arg(long)]
    full: bool,
}

#[derive(clap::Args)]
#[command(group = ArgGroup::new("resolution").required(true))]
struct Resolve {
    id: String,
    /// The fault was real. The run stays paused
    #[arg(long, group = "resolution")]
    real: bool,
    /// The run was healthy. It is resumed, and the detector's record suffers
    #[arg(long, group = "resolution")]
    false_alarm: bool,
    /// Resume the run although the fault was real
    #[arg(long)]
    resume: bool,
    /// What you found, for the record
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        match self.command {
            None => self.list.run(cx).await,
            Some(Command::List(list)) => list.or(self.list).run(cx).await,
            Some(Command::Show(show)) => show.run(cx).await,
            Some(Command::Resolve(resolve)) => resolve.run(cx).await,
        }
    }
}

impl List {
    /// Its flags may stand before `list` or after it.
    fn or(self, Self { all, agent, limit }: Self) -> Self {
        Self { all: self.all || all, agent: self.agent.or(agent), limit: self.limit.or(limit) }
    }

    async fn run(self, cx: &Context) -> Result {
        let agent = self.agent.unwrap_or_default();
        let request = ListEscalationsRequest {
            all: self.all,
            agent,
            run: String::new(),
            limit: self.limit.rows,
        };
        let listed = cx.operator()?.list_escalations(request).await?.into_inner();
        cx.out.show(&listed, |listed| {
            let mut table =
                Table::new(&["ID", "OPENED", "STATE", "AGENT", "RUN", "DETECTOR", "REASON"]);
            for it in &listed.escalations {
                let opened = format::ago(it.opened_at);
                table.row(&[
                    &it.id,
                    &opened,
                    &state(it),
                    &it.agent,
                    &it.run,
                    &it.dimension,
                    &it.reason,
                ]);
            }
            cx.out
                .table_or(table, if self.all { "No escalations." } else { "No open escalations." })
        })?;
        self.limit.note_if_reached(listed.escalations.len(), cx.out);
        Ok(())
    }
}

impl Show {
    async fn run(self, cx: &Context) -> Result {
        let request = GetEscalationRequest { id: self.id.clone() };
        let found = cx.operator()?.get_escalation(request).await;
        let found = found.map_err(listed_by("escalations --all"))?.into_inner();
        cx.out.show(&found, |found| self.print(found, cx.out))
    }

    fn print(&self, found: &GetEscalationResponse, out: Output) -> Result {
        let escalation = found.escalation.clone().unwrap_or_default();
        let mut fields = Table::fields();
        fields
            .field("Escalation", &escalation.id)
            .field("State", state(&escalation))
            .field("Agent", &escalation.agent)
            .field("Run", &escalation.run)
            .field("Reason", &escalation.reason)
            .field("Opened", format::moment(escalation.opened_at))
            .field("Paused by", &escalation.restriction)
            .field("Resolved", format::moment(escalation.resolved_at))
            .field("Resolved by", &escalation.resolved_by)
            .field("Note", &escalation.note);
        for finding in &escalation.findings {
            fields.field("Finding", entry::finding(finding));
        }
        out.table(fields)?;

        if !found.replay.is_empty() {
            out.paragraph("Replay")?;
        }
        let style = EntryStyle { full: self.full, names: false };
        found.replay.iter().try_for_each(|entry| style.print(entry, out))?;
        if escalation.resolution() == Resolution::Unspecified {
            let resolve = format!("fleetward escalations resolve {}", escalation.id);
            out.paragraph(format_args!("To keep it paused:  {resolve} --real"))?;
            out.line(format_args!("To let it go on:    {resolve} --false-alarm"))?;
        }
        Ok(())
    }
}

impl Resolve {
    async fn run(self, cx: &Context) -> Result {
        let resolution = if self.real { Resolution::Real } else { Resolution::FalseAlarm };
        let request = ResolveEscalationRequest {
            id: self.id,
            resolution: resolution.into(),
            resume: self.resume,
            note: self.note.unwrap_or_default(),
        };
        let resolved = cx.operator()?.resolve_escalation(request).await;
        let resolved = resolved.map_err(listed_by("escalations"))?.into_inner();
        cx.out.show(&resolved, |Escalation { id, run, restriction, .. }| {
            let found = if self.false_alarm { "a false alarm" } else { "real" };
            cx.out.line(format_args!("Resolved {id} as {found}."))?;
            if restriction.is_empty() {
                Ok(())
            } else if self.false_alarm || self.resume {
                cx.out.line(format_args!("Its pause on run {run} is lifted."))
            } else {
                cx.out.line(format_args!(
                    "Run {run} stays paused until `fleetward resume {restriction}`."
                ))
            }
        })
    }
}

fn state(escalation: &Escalation) -> String {
    match escalation.resolution() {
        Resolution::Unspecified => "open".to_owned(),
        resolution => resolution.to_string(),
    }
}
