//! Everything that the command prints goes through here, so that an agent's text stays text.

pub mod entry;
pub mod format;
pub mod logs;
mod table;

use std::fmt::Display;
use std::io::{self, Write};

pub use fleetward_core::text;
use miette::{GraphicalReportHandler, GraphicalTheme, IntoDiagnostic, Report, WrapErr};
use serde::Serialize;

pub use self::table::Table;
use crate::error::{Error, Result};

/// Results go to stdout, and notes and problems to stderr.
#[derive(Clone, Copy)]
pub struct Output {
    /// The reader is a script.
    pub json: bool,
    aside: bool,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self { json, aside: false }
    }

    /// Prints to stderr what would have gone to stdout.
    pub fn aside(self) -> Self {
        Self { aside: true, ..self }
    }

    /// Prints `value` as JSON for a script, or calls `for_people`.
    pub fn show<T: Serialize>(self, value: &T, for_people: impl FnOnce(&T) -> Result) -> Result {
        if self.json { self.json_line(value) } else { for_people(value) }
    }

    pub fn json_line(self, value: &impl Serialize) -> Result {
        let json = serde_json::to_string(value).into_diagnostic()?;
        self.print(&text::inert_json(&json))
    }

    /// One line, whatever `line` holds.
    pub fn line(self, line: impl Display) -> Result {
        self.print(&text::inert(&line.to_string()))
    }

    /// A line with an empty one above it.
    pub fn paragraph(self, line: impl Display) -> Result {
        self.line("")?;
        self.line(line)
    }

    /// Only for text of the program's own.
    pub fn verbatim(self, text: &str) -> Result {
        self.print(text)
    }

    pub fn table(self, table: Table) -> Result {
        table.lines().iter().try_for_each(|line| self.print(line))
    }

    /// The table, or `when_empty` if it has no rows.
    pub fn table_or(self, table: Table, when_empty: &str) -> Result {
        if table.is_empty() { self.line(when_empty) } else { self.table(table) }
    }

    /// The table under a title, or nothing if it has no rows.
    pub fn section(self, title: impl Display, table: Table) -> Result {
        if table.is_empty() {
            return Ok(());
        }
        self.paragraph(title)?;
        self.table(table)
    }

    pub fn note(self, note: impl Display) {
        let _ = self.aside().line(note);
    }

    pub fn problem(self, report: &Report) {
        let mut rendered = String::new();
        let mut theme = GraphicalTheme::none();
        theme.characters.error = "error:".into();
        let handler = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false);
        match handler.render_report(&mut rendered, report.as_ref()) {
            Ok(()) => rendered.trim().lines().for_each(|line| self.note(line)),
            Err(_) => self.note(report),
        }
    }

    fn print(self, line: &str) -> Result {
        if self.aside {
            // With stderr gone there is nowhere left to complain.
            let _ = writeln!(io::stderr(), "{line}");
            return Ok(());
        }
        match writeln!(io::stdout(), "{line}") {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Error::ClosedPipe),
            written => Ok(written.into_diagnostic().wrap_err("cannot write the output")?),
        }
    }
}
