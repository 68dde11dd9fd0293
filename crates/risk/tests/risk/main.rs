//! Tests of the public API. The commands in them are only ever assessed, never run.

mod corpus;
mod knowledge;
mod limits;
mod report;
mod tables;

use std::sync::LazyLock;

use fleetward_risk::{Assessment, Assessor, Hints};
use serde_json::{Value, json};

static ASSESSOR: LazyLock<Assessor> = LazyLock::new(Assessor::default);

fn call(tool: &str, args: &Value) -> Assessment {
    ASSESSOR.assess(tool, args, &Hints::default())
}

fn shell(command: &str) -> Assessment {
    call("bash", &json!({ "command": command }))
}

fn sql(query: &str) -> Assessment {
    call("execute_sql", &json!({ "query": query }))
}
