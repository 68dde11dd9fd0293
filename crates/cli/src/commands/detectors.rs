use fleetward_proto::ListTrackRecordsRequest;

use crate::context::Context;
use crate::error::Result;
use crate::output::Table;

pub async fn run(cx: &Context) -> Result {
    let listed = cx.operator()?.list_track_records(ListTrackRecordsRequest {}).await?.into_inner();
    cx.out.show(&listed, |listed| {
        let mut table = Table::new(&[
            "DETECTOR",
            "REMEDY",
            "APPLIED",
            "DID NOT HELP",
            "REAL",
            "FALSE ALARMS",
            "AUTOMATIC",
        ]);
        for record in &listed.records {
            table.row(&[
                &record.dimension,
                &record.measure(),
                &record.applied,
                &record.did_not_help,
                &record.real,
                &record.false_alarms,
                &if record.withdrawn { "withdrawn" } else { "yes" },
            ]);
        }
        cx.out.table_or(table, "The gate has applied no remedy yet.")
    })
}
