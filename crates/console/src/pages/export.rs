//! Every decision that matches the history's filters, as a download of any length.

use axum::body::Body;
use axum::extract::Query;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::{BoxError, Extension};
use fleetward_core::text::{inert_cell, inert_json};
use fleetward_proto::{Decision, Named};
use fleetward_server::desk::{DecisionFilter, Desk};
use futures::{StreamExt, stream};

use super::decisions::Wanted;
use crate::frame::Shown;

const AT_ONCE: u32 = 1000;

type Column = (&'static str, fn(&Decision) -> String);

/// Named as in the `decisions` view.
const COLUMNS: [Column; 16] = [
    ("id", |it| it.id.clone()),
    ("decided_at", |it| it.decided_at.unwrap_or_default().to_string()),
    ("verdict", |it| it.verdict().name().into()),
    ("measure", |it| it.measure().name().into()),
    ("agent", |it| it.agent.clone()),
    ("run", |it| it.run.clone()),
    ("tool", |it| it.tool.clone()),
    ("reason", |it| it.reason.clone()),
    ("rule", |it| it.rule.clone()),
    ("decided_by", |it| it.decided_by.clone()),
    ("dimension", |it| it.dimension.clone()),
    ("risk", |it| it.risk.to_string()),
    ("observed", |it| it.observed.to_string()),
    ("event", |it| it.event.clone()),
    ("args_digest", |it| it.args_digest.clone()),
    ("policy_version", |it| it.policy_version.clone()),
];

pub async fn csv(
    Extension(desk): Extension<Desk>,
    Query(wanted): Query<Wanted>,
) -> Shown<Response> {
    // Without the byte order mark, Excel does not read it as UTF-8.
    let head = format!("\u{feff}{}\r\n", COLUMNS.map(|(name, _)| name).join(","));
    let write = |decisions: &[Decision]| -> Result<Vec<u8>, BoxError> {
        let mut sheet = csv::WriterBuilder::new()
            .quote_style(csv::QuoteStyle::Always)
            .terminator(csv::Terminator::CRLF)
            .from_writer(Vec::new());
        for decision in decisions {
            sheet.write_record(
                COLUMNS.map(|(_, value)| inert_cell(&value(decision)).into_owned()),
            )?;
        }
        Ok(sheet.into_inner()?)
    };
    download(desk, wanted.filter()?, ("csv", "text/csv; charset=utf-8"), head, write).await
}

pub async fn json_lines(
    Extension(desk): Extension<Desk>,
    Query(wanted): Query<Wanted>,
) -> Shown<Response> {
    let write = |decisions: &[Decision]| -> Result<Vec<u8>, BoxError> {
        let line = |it| serde_json::to_string(it).map(|json| format!("{}\n", inert_json(&json)));
        Ok(decisions.iter().map(line).collect::<Result<String, _>>()?.into())
    };
    download(desk, wanted.filter()?, ("jsonl", "application/x-ndjson"), String::new(), write).await
}

/// A failure midway breaks the connection off, so that a part never passes for the whole.
async fn download(
    desk: Desk,
    filter: DecisionFilter,
    (extension, kind): (&str, &str),
    head: String,
    write: fn(&[Decision]) -> Result<Vec<u8>, BoxError>,
) -> Shown<Response> {
    let first = desk.find_decisions(&filter, AT_ONCE).await?;
    let pages = stream::try_unfold(first, move |page| {
        let (desk, filter) = (desk.clone(), filter.clone());
        async move {
            let Some(last) = page.last() else { return Ok::<_, BoxError>(None) };
            let after = Some((last.decided_at.unwrap_or_default(), last.id.clone()));
            let next = desk.find_decisions(&DecisionFilter { after, ..filter }, AT_ONCE).await;
            Ok(Some((write(&page)?, next.map_err(|failure| failure.0)?)))
        }
    });
    let body = Body::from_stream(stream::iter([Ok(head.into_bytes())]).chain(pages));
    let name = format!("attachment; filename=\"decisions.{extension}\"");
    Ok(([(CONTENT_TYPE, kind), (CONTENT_DISPOSITION, name.as_str())], body).into_response())
}
