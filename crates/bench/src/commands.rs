//! The command line and the OTLP intake.

use std::process::Stdio;
use std::time::Instant;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use crate::plane::{Plane, http_client};
use crate::samples::{Latencies, Rate};
use crate::workload::{self, AGENT, Size, TOOL};

const SPANS_PER_TRACE: usize = 20;
/// What exporters send by default.
const SPANS_PER_EXPORT: usize = 512;

/// From starting `fleetward ARGS` until it has exited, `times` times.
pub async fn latency(plane: &Plane, args: &[String], times: usize) -> Result<Latencies> {
    let mut command = plane.command()?;
    command.args(args).stdout(Stdio::null()).stderr(Stdio::null());
    let mut waits = Vec::new();
    for _ in 0..times {
        let started = Instant::now();
        ensure!(command.status().await?.success(), "`fleetward {}` failed", args.join(" "));
        waits.push(started.elapsed());
    }
    Ok(waits.into())
}

/// Tool spans as OTLP JSON, the slower of its two forms.
pub async fn spans(plane: &Plane, count: usize) -> Result<Rate> {
    let text = |key: &str, value: &str| json!({ "key": key, "value": { "stringValue": value } });
    let spans = workload::results(Size::Small, 1).take(count).enumerate().map(|(number, event)| {
        let [args, result] = [event.args, event.result].map(|json| json.unwrap_or_default().text);
        json!({
            "traceId": format!("{:032x}", 1 + number / SPANS_PER_TRACE),
            "spanId": format!("{:016x}", 2 + number),
            "parentSpanId": format!("{:016x}", 1),
            "attributes": [
                text("gen_ai.operation.name", "execute_tool"),
                text("gen_ai.tool.name", TOOL),
                text("gen_ai.tool.call.arguments", &args),
                text("gen_ai.tool.call.result", &result),
            ],
        })
    });
    let export = |spans: &[Value]| {
        let resource = json!({ "attributes": [text("service.name", AGENT)] });
        json!({ "resourceSpans": [{ "resource": resource, "scopeSpans": [{ "spans": spans }] }] })
            .to_string()
    };
    let exports: Vec<_> = spans.collect::<Vec<_>>().chunks(SPANS_PER_EXPORT).map(export).collect();

    let http = http_client()?;
    let send = async |body| {
        let request = http.post(format!("{}/v1/traces", plane.url)).bearer_auth(&plane.token);
        request
            .header("content-type", "application/json")
            .body(body)
            .send()
            .await?
            .error_for_status()
            .map(drop)
    };
    let send_all = async {
        stream::iter(exports).map(send).buffer_unordered(4).try_collect::<()>().await?;
        Ok(count)
    };
    let rate = plane.time(send_all).await?;
    plane
        .expect_rows(
            "SELECT count(*) FROM events WHERE agent = 'bench' AND kind = 'tool_result'",
            count,
        )
        .await?;
    Ok(rate)
}
