use fleetward_proto::{
    Acknowledged, GetRestrictionRequest, GetRestrictionResponse, ListRestrictionsRequest,
    Restriction,
};

use crate::args::Limit;
use crate::context::Context;
use crate::error::{Result, listed_by};
use crate::output::{Output, Table, format};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    limit: Limit,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List those in force (the default)
    List(Limit),
    /// Show one, in force or lifted, and who has acknowledged it
    Show { id: String },
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        let mut operator = cx.operator()?;
        match self.command.unwrap_or(Command::List(self.limit)) {
            Command::List(limit) => {
                let limit = limit.or(self.limit);
                let request = ListRestrictionsRequest { limit: limit.rows };
                let listed = operator.list_restrictions(request).await?.into_inner();
                cx.out.show(&listed, |listed| {
                    cx.out.table_or(table(&listed.restrictions), "No restrictions are in force.")
                })?;
                limit.note_if_reached(listed.restrictions.len(), cx.out);
                Ok(())
            }
            Command::Show { id } => {
                let found = operator.get_restriction(GetRestrictionRequest { id }).await;
                let found = found.map_err(listed_by("restrictions"))?.into_inner();
                cx.out.show(&found, |found| print(found, cx.out))
            }
        }
    }
}

fn print(found: &GetRestrictionResponse, out: Output) -> Result {
    let order = found.restriction.clone().unwrap_or_default();
    let mut fields = Table::fields();
    fields
        .field("Restriction", &order.id)
        .field("Measure", measure(&order))
        .field("Scope", format::scope(&order))
        .field("Reason", &order.reason)
        .field("Detector", &order.dimension)
        .field("Dependency", &order.dependency)
        .field("Message", &order.message)
        .field("Model", &order.model)
        .field("Ordered", format::moment(order.ordered_at))
        .field("Ordered by", &order.ordered_by)
        .field("Expires", format::time(order.expires_at))
        .field("Lifted", format::moment(order.lifted_at))
        .field("Lifted by", &order.lifted_by)
        .field("Acknowledged", format::count(found.acknowledged.len(), "run"));
    out.table(fields)?;
    out.section("Acknowledgements", acknowledgements(&found.acknowledged))
}

pub fn table(restrictions: &[Restriction]) -> Table {
    let mut table = Table::new(&["ID", "ORDERED", "MEASURE", "SCOPE", "BY", "REASON"]);
    for order in restrictions {
        table.row(&[
            &order.id,
            &format::ago(order.ordered_at),
            &measure(order),
            &format::scope(order),
            &order.ordered_by,
            &order.reason,
        ]);
    }
    table
}

pub fn acknowledgements<'a>(all: impl IntoIterator<Item = &'a Acknowledged>) -> Table {
    let mut table = Table::new(&["AGENT", "RUN", "INSTANCE", "AT"]);
    for one in all {
        table.row(&[&one.agent, &one.run, &one.instance, &format::time(one.at)]);
    }
    table
}

fn measure(order: &Restriction) -> String {
    match order.score {
        Some(score) => format!("severity {} ({score})", order.severity()),
        None if order.provisional => format!("{} (provisional)", order.measure()),
        None => order.measure().to_string(),
    }
}
