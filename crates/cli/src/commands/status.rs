use fleetward_proto::{StatusRequest, StatusResponse};

use super::{incidents, restrictions};
use crate::context::Context;
use crate::error::Result;
use crate::output::{Table, format};

pub async fn run(cx: &Context) -> Result {
    let status = cx.operator()?.status(StatusRequest {}).await?.into_inner();
    cx.out.show(&status, |status| {
        cx.out.table(overview(status, cx.url()))?;
        cx.out.section("Orders in force", restrictions::table(&status.orders))?;
        cx.out.section("Open incidents", incidents::table(&status.open_incidents))?;
        cx.out.section("Replicas", replicas(status))
    })
}

fn overview(status: &StatusResponse, url: &str) -> Table {
    let mut fields = Table::fields();
    fields.field("Plane", format_args!("{url} ({}, version {})", status.backend, status.version));
    for problem in &status.problems {
        fields.field("PROBLEM", problem);
    }
    for replica in status.replicas.iter().filter(|replica| !replica.config_error.is_empty()) {
        let (name, error) = (&replica.name, &replica.config_error);
        fields.field("PROBLEM", format_args!("{name} keeps its old configuration: {error}"));
    }
    let escalations = match status.open_escalations {
        0 => "none open".to_owned(),
        open => format!("{open} open: see `fleetward escalations`"),
    };
    let approvals = match status.pending_holds {
        0 => "none waiting".to_owned(),
        waiting => format!("{waiting} waiting: see `fleetward approvals`"),
    };
    let (live, paused) = (status.live_runs, status.paused_runs);
    let (detection, recording) = (status.detection_lag, status.recording_lag);
    fields
        .field("Runs", format_args!("{live} live, {paused} paused by the gate"))
        .field("Escalations", escalations)
        .field("Approvals", approvals)
        .field("Lag", format_args!("{detection} to detect, {recording} to record"))
        .field("Remediations", format_args!("{} pending", status.pending_remediations))
        .field("Policy", &status.policy_version);
    fields
}

fn replicas(status: &StatusResponse) -> Table {
    let mut table = Table::new(&["NAME", "VERSION", "POLICY", "SEEN", "ROLES"]);
    for replica in &status.replicas {
        table.row(&[
            &replica.name,
            &replica.version,
            &replica.policy_version,
            &format::ago(replica.seen_at),
            &replica.roles.join(","),
        ]);
    }
    table
}
