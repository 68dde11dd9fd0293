//! A plane's logs, which quote agents' names and words.

use std::borrow::Cow;
use std::io::{self, Write};

use miette::miette;
use tracing_subscriber::EnvFilter;

use super::text;
use crate::error::Result;

const FILTER: &str = "FLEETWARD_LOG";
const DEFAULT_FILTER: &str = "warn,fleetward=info";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    /// One object a line
    Json,
}

pub fn to_stderr(format: Format) -> Result {
    let written = std::env::var(FILTER).ok().filter(|filter| !filter.is_empty());
    let filter =
        EnvFilter::try_new(written.as_deref().unwrap_or(DEFAULT_FILTER)).map_err(|error| {
            miette!(help = "try `debug` or `warn,fleetward_server=debug`", "{FILTER}: {error}")
        })?;
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_ansi(false);
    match format {
        Format::Text => logs.with_writer(|| Inert(text::inert)).init(),
        Format::Json => {
            logs.json().flatten_event(true).with_writer(|| Inert(text::inert_json)).init()
        }
    }
    Ok(())
}

/// Is given one whole record at a time, and keeps it to one line.
struct Inert(fn(&str) -> Cow<'_, str>);

impl Write for Inert {
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        let line = format!("{}\n", self.0(String::from_utf8_lossy(record).trim_end()));
        // On an error the subscriber would complain to stderr too, and panic.
        let _ = io::stderr().write_all(line.as_bytes());
        Ok(record.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
