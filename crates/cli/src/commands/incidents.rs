use fleetward_proto::{Incident, ListIncidentsRequest};

use crate::args::Limit;
use crate::context::Context;
use crate::error::Result;
use crate::output::{Table, format};

#[derive(clap::Args)]
pub struct Args {
    /// Closed ones too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    limit: Limit,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        let request = ListIncidentsRequest { all: self.all, limit: self.limit.rows };
        let listed = cx.operator()?.list_incidents(request).await?.into_inner();
        let none = if self.all { "No incidents." } else { "No open incidents." };
        cx.out.show(&listed, |listed| cx.out.table_or(table(&listed.incidents), none))?;
        self.limit.note_if_reached(listed.incidents.len(), cx.out);
        Ok(())
    }
}

pub fn table(incidents: &[Incident]) -> Table {
    let mut table = Table::new(&["ID", "OPENED", "CLOSED", "CAUSE", "RUNS", "PROPOSAL", "REASON"]);
    for incident in incidents {
        table.row(&[
            &incident.id,
            &format::ago(incident.opened_at),
            &format::ago(incident.closed_at),
            &incident.cause,
            &incident.runs,
            &incident.proposal(),
            &incident.reason,
        ]);
    }
    table
}
