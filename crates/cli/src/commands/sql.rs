use std::fmt::Display;
use std::time::Duration;

use fleetward_proto::{Json, QueryRequest, QueryResponse};
use miette::{IntoDiagnostic, WrapErr, miette};
use serde_json::value::RawValue;

use crate::args;
use crate::context::Context;
use crate::error::Result;
use crate::output::{Table, text};

#[derive(clap::Args)]
pub struct Args {
    /// One SELECT over the views, or `-` to read it from standard input
    #[arg(allow_hyphen_values = true)]
    query: String,
    /// Print CSV that is safe to open in a spreadsheet
    #[arg(long)]
    csv: bool,
    /// The most rows to print
    #[arg(long, value_name = "N", default_value_t = 1000)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Stop the query after this long; at most 60s
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = args::duration)]
    timeout: Duration,
}

/// A value as a person reads it.
struct Cell {
    shown: String,
    is_text: bool,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        if self.csv && cx.out.json {
            return Err(miette!("give --csv or --json, not both").into());
        }
        let sql = match self.query.as_str() {
            "-" => std::io::read_to_string(std::io::stdin())
                .into_diagnostic()
                .wrap_err("cannot read the query")?,
            _ => self.query,
        };
        let timeout_ms = u32::try_from(self.timeout.as_millis()).unwrap_or(u32::MAX).max(1);
        let request = QueryRequest { sql, limit: self.limit, timeout_ms };
        let answer = cx.operator()?.query(request).await?.into_inner();
        cx.out
            .show(&answer, |answer| if self.csv { csv(answer, cx) } else { table(answer, cx) })?;
        if answer.truncated {
            let shown = answer.rows.len();
            cx.out.note(format_args!("These are the first {shown}. There are more: see --limit."));
        }
        Ok(())
    }
}

/// Numbers keep every digit, and a null is empty.
fn cells(row: &Json) -> Result<Vec<Cell>> {
    let values: Vec<&RawValue> = serde_json::from_str(&row.text).into_diagnostic()?;
    let cell = |value: &RawValue| match serde_json::from_str::<Option<String>>(value.get()) {
        Ok(text) => Cell { shown: text.unwrap_or_default(), is_text: true },
        Err(_) => Cell { shown: value.get().to_owned(), is_text: false },
    };
    Ok(values.into_iter().map(cell).collect())
}

fn table(answer: &QueryResponse, cx: &Context) -> Result {
    let headers: Vec<_> = answer.columns.iter().map(|name| text::inert(name)).collect();
    let mut table = Table::new(&headers.iter().map(|name| &**name).collect::<Vec<_>>());
    for row in &answer.rows {
        table.row(&cells(row)?.iter().map(|cell| &cell.shown as &dyn Display).collect::<Vec<_>>());
    }
    cx.out.table_or(table, "No rows.")
}

fn csv(answer: &QueryResponse, cx: &Context) -> Result {
    let names = answer.columns.iter().map(|name| Cell { shown: name.clone(), is_text: true });
    for row in std::iter::once(Ok(names.collect())).chain(answer.rows.iter().map(cells)) {
        let fields: Vec<_> = row?.iter().map(Cell::for_spreadsheet).collect();
        cx.out.line(fields.join(","))?;
    }
    Ok(())
}

impl Cell {
    /// All text is quoted, since some spreadsheets split at `;`.
    fn for_spreadsheet(&self) -> String {
        if !self.is_text || self.shown.is_empty() {
            return self.shown.clone();
        }
        format!("\"{}\"", text::inert_cell(&self.shown).replace('"', "\"\""))
    }
}
