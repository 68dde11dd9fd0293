use std::time::Duration;

use fleetward_core::notify::describe_filter;
use fleetward_proto::{
    ConcernFilter, ConcernKind, CreateSilenceRequest, EndSilenceRequest, ListSilencesRequest,
    Silence, Timestamp, Urgency,
};

use crate::args;
use crate::context::Context;
use crate::error::{Result, listed_by};
use crate::output::{Table, format};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List those in force (the default)
    List,
    /// Hold back new notifications that match every flag given
    Add {
        #[command(flatten)]
        filter: Filter,
        /// How long it lasts, such as 2h
        #[arg(long = "for", value_name = "TIME", value_parser = args::duration)]
        lasts: Duration,
        /// Why, for whoever finds it
        #[arg(long, value_name = "TEXT", value_parser = args::name)]
        reason: String,
    },
    /// End one early. What it held back is sent, if that is still open
    End { id: String },
}

#[derive(clap::Args)]
#[group(required = true)]
struct Filter {
    /// About this agent
    #[arg(long, value_name = "NAME", value_parser = args::name)]
    agent: Option<String>,
    /// About agents with this label. Repeat to narrow
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = args::pair)]
    labels: Vec<(String, String)>,
    /// Of any of these kinds
    #[arg(long = "kind", value_name = "KIND", value_delimiter = ',')]
    #[arg(value_parser = args::named::<ConcernKind>(), ignore_case = true)]
    kinds: Vec<ConcernKind>,
    /// Of any of these severities
    #[arg(long = "severity", value_name = "SEVERITY", value_delimiter = ',')]
    #[arg(value_parser = args::named::<Urgency>(), ignore_case = true)]
    severities: Vec<Urgency>,
    /// With this dimension, rule or budget, or an incident with this cause
    #[arg(long, value_name = "NAME", value_parser = args::name)]
    cause: Option<String>,
    /// All notifications
    #[arg(long, conflicts_with_all = ["agent", "labels", "kinds", "severities", "cause"])]
    everything: bool,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        let mut operator = cx.operator()?;
        match self.command.unwrap_or(Command::List) {
            Command::List => {
                let listed = operator.list_silences(ListSilencesRequest {}).await?.into_inner();
                cx.out.show(&listed, |it| cx.out.table_or(table(&it.silences), "No silences."))
            }
            Command::Add { filter, lasts, reason } => {
                let Filter { agent, labels, kinds, severities, cause, everything } = filter;
                let filter = Some(ConcernFilter {
                    kinds: kinds.into_iter().map(Into::into).collect(),
                    severities: severities.into_iter().map(Into::into).collect(),
                    cause: cause.unwrap_or_default(),
                    agent: agent.unwrap_or_default(),
                    labels: args::distinct(labels)?,
                });
                let expires_at = Some(Timestamp::now() + lasts);
                let request = CreateSilenceRequest { filter, everything, reason, expires_at };
                let silence = operator.create_silence(request).await?.into_inner();
                cx.out.show(&silence, |silence| {
                    let (what, until) = (covers(silence), format::time(silence.expires_at));
                    cx.out.line(format_args!("Silenced {what} until {until}, as {}.", silence.id))
                })
            }
            Command::End { id } => {
                let ended = operator.end_silence(EndSilenceRequest { id }).await;
                let ended = ended.map_err(listed_by("silences"))?.into_inner();
                cx.out.show(&ended, |it| {
                    cx.out.line(format_args!("Ended the silence of {}.", covers(it)))
                })
            }
        }
    }
}

fn covers(silence: &Silence) -> String {
    format::list(silence.filter.iter().map(describe_filter))
}

pub fn table(silences: &[Silence]) -> Table {
    let mut table = Table::new(&["ID", "ENDS", "BY", "COVERS", "REASON"]);
    for silence in silences {
        let Silence { id, created_by, reason, expires_at, .. } = silence;
        table.row(&[id, &format::ahead(*expires_at), created_by, &covers(silence), reason]);
    }
    table
}
