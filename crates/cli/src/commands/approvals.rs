use fleetward_proto::{
    DecideHoldRequest, GetHoldRequest, Hold, HoldState, Json, ListHoldsRequest, Timestamp,
};

use crate::args::{self, Limit};
use crate::context::Context;
use crate::error::{Result, listed_by};
use crate::output::{Output, Table, format, text};

/// How much of the arguments fits in a list.
const CLIPPED: usize = 60;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    list: List,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the calls that wait for an answer (the default)
    List(List),
    /// Show one, with the exact arguments that would run
    Show { id: String },
    /// Let the call run, once
    Approve(Answer),
    /// Refuse the call, for the rest of its run
    #[command(visible_alias = "deny")]
    Reject(Answer),
}

#[derive(clap::Args)]
struct List {
    /// Answered and expired ones too
    #[arg(long)]
    all: bool,
    /// Only this agent's
    #[arg(long, value_name = "NAME", value_parser = args::name)]
    agent: Option<String>,
    #[command(flatten)]
    limit: Limit,
}

#[derive(clap::Args)]
struct Answer {
    id: String,
    /// For the record. The agent is told it too
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        match self.command {
            None => self.list.run(cx).await,
            Some(Command::List(list)) => list.or(self.list).run(cx).await,
            Some(Command::Show { id }) => {
                let found = cx.operator()?.get_hold(GetHoldRequest { id }).await;
                cx.out.show(&found.map_err(listed_by("approvals --all"))?.into_inner(), |hold| {
                    print(hold, cx.out)
                })
            }
            Some(Command::Approve(answer)) => answer.give(HoldState::Approved, cx).await,
            Some(Command::Reject(answer)) => answer.give(HoldState::Rejected, cx).await,
        }
    }
}

impl List {
    /// Its flags may stand before `list` or after it.
    fn or(self, Self { all, agent, limit }: Self) -> Self {
        Self { all: self.all || all, agent: self.agent.or(agent), limit: self.limit.or(limit) }
    }

    async fn run(self, cx: &Context) -> Result {
        let request = ListHoldsRequest {
            all: self.all,
            agent: self.agent.unwrap_or_default(),
            run: String::new(),
            limit: self.limit.rows,
        };
        let listed = cx.operator()?.list_holds(request).await?.into_inner();
        cx.out.show(&listed, |listed| {
            let mut table = Table::new(&["ID", "ASKED", "STATE", "AGENT", "RUN", "RISK", "CALL"]);
            for hold in &listed.holds {
                let call = hold.call.clone().unwrap_or_default();
                let what = format!(
                    "{}{} {}",
                    call.tool,
                    call.model,
                    text::clip(json(&call.args), CLIPPED)
                );
                table.row(&[
                    &hold.id,
                    &format::ago(hold.asked_at),
                    &hold.state(),
                    &call.agent,
                    &call.run,
                    &hold.risk,
                    &what,
                ]);
            }
            cx.out.table_or(
                table,
                if self.all { "No call has been held." } else { "No call waits for approval." },
            )
        })?;
        self.limit.note_if_reached(listed.holds.len(), cx.out);
        Ok(())
    }
}

impl Answer {
    async fn give(self, state: HoldState, cx: &Context) -> Result {
        let request = DecideHoldRequest {
            id: self.id,
            state: state.into(),
            note: self.note.unwrap_or_default(),
        };
        let hold =
            cx.operator()?.decide_hold(request).await.map_err(listed_by("approvals"))?.into_inner();
        cx.out.show(&hold, |hold| match state {
            HoldState::Approved => cx.out.line(format_args!(
                "Approved {}. The call may run once, until {}.",
                hold.id,
                format::time(hold.deadline)
            )),
            _ => cx.out.line(format_args!("Rejected {}. The run cannot make this call.", hold.id)),
        })
    }
}

fn print(hold: &Hold, out: Output) -> Result {
    let call = hold.call.clone().unwrap_or_default();
    let deadline = hold
        .deadline
        .filter(|deadline| *deadline > Timestamp::now() || hold.state() == HoldState::Expired);
    let mut fields = Table::fields();
    fields
        .field("Hold", &hold.id)
        .field("State", hold.state())
        .field("Agent", &call.agent)
        .field("Run", &call.run)
        .field("End user", &call.end_user)
        .field("Tool", &call.tool)
        .field("Model", &call.model)
        .field("Arguments", json(&call.args))
        .field("In folder", &call.working_folder)
        .field("Enters state", &call.state)
        .field("Relies on", json(&call.preconditions))
        .field("Held because", &hold.reason)
        .field("Rule", &hold.rule)
        .field("Risk", hold.risk)
        .field("Asked", format::moment(hold.asked_at))
        .field("Asked by", &hold.asked_by)
        .field("Deadline", format::time(deadline))
        .field("Answered", format::moment(hold.decided_at))
        .field("Answered by", &hold.decided_by)
        .field("Note", &hold.note);
    out.table(fields)?;
    if hold.state() == HoldState::Pending {
        out.paragraph(format_args!(
            "To let it run once:  fleetward approvals approve {}",
            hold.id
        ))?;
        out.line(format_args!("To refuse it:        fleetward approvals reject {}", hold.id))?;
    }
    Ok(())
}

fn json(value: &Option<Json>) -> &str {
    value.as_ref().map_or("", |json| &json.text)
}
