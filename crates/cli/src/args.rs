//! Arguments that several commands share.

use std::fs;
use std::path::Path;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use fleetward_core::Config;
use fleetward_core::config::Period;
pub use fleetward_proto::MAX_ROWS;
use fleetward_proto::{Labels, Named, Timestamp, UnknownName};
use miette::{IntoDiagnostic, WrapErr};

use crate::error::Result;
use crate::output::Output;

const DEFAULT_ROWS: u32 = 100;

#[derive(Clone, Copy, clap::Args)]
pub struct Limit {
    /// Show at most this many, newest first
    #[arg(long = "limit", short = 'n', value_name = "N", default_value_t = DEFAULT_ROWS)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_ROWS)))]
    pub rows: u32,
}

impl Limit {
    /// For a flag that may stand before a subcommand or after it: the one that was given.
    pub fn or(self, other: Self) -> Self {
        if self.rows == DEFAULT_ROWS { other } else { self }
    }

    /// A list that was cut short must not pass for the whole.
    pub fn note_if_reached(self, shown: usize, out: Output) {
        if shown >= self.rows as usize {
            out.note(format_args!("These are the newest {shown}. There may be more: see --limit."));
        }
    }
}

/// Parses `KEY=VALUE`.
pub fn pair(written: &str) -> Result<(String, String), &'static str> {
    match written.split_once('=') {
        Some((key, value)) if !key.trim().is_empty() => {
            Ok((key.trim().to_owned(), value.trim().to_owned()))
        }
        _ => Err("expected a name, `=` and a value"),
    }
}

/// Labels that narrow a choice. Keeping only the last of two would leave the other out, unnoticed.
pub fn distinct(pairs: Vec<(String, String)>) -> miette::Result<Labels> {
    let mut labels = Labels::new();
    for (key, value) in pairs {
        if labels.insert(key.clone(), value).is_some() {
            miette::bail!(
                help = "a run must match every label; run the command once for each value",
                "the label `{key}` is given twice"
            );
        }
    }
    Ok(labels)
}

/// Parses a name. A blank one is most likely an unset shell variable, and would widen a filter.
pub fn name(written: &str) -> Result<String, &'static str> {
    if written.trim().is_empty() { Err("it must not be blank") } else { Ok(written.to_owned()) }
}

pub fn duration(written: &str) -> Result<Duration, String> {
    if written == "0" { Ok(Duration::ZERO) } else { written.parse().map(|Period(length)| length) }
}

/// Parses a length of time before now, or an RFC 3339 time.
pub fn since(written: &str) -> Result<Timestamp, &'static str> {
    let ago = duration(written).map(|length| Timestamp::now() - length);
    ago.or_else(|_| written.parse::<jiff::Timestamp>().map(Timestamp::from))
        .map_err(|_| "expected a length of time such as 90s, 2h or 7d, or 2027-01-31T03:00:00Z")
}

/// Parses one of the API's enums, and lists its names in help and completions.
pub fn named<E>() -> impl TypedValueParser<Value = E>
where
    E: Named + std::str::FromStr<Err = UnknownName> + Send + Sync,
{
    PossibleValuesParser::new(E::NAMES.iter().map(|(_, name)| name)).try_map(|name| name.parse())
}

pub fn read_config(path: &Path) -> Result<Config> {
    let name = path.display().to_string();
    let yaml =
        fs::read_to_string(path).into_diagnostic().wrap_err(format!("cannot read {name}"))?;
    Ok(Config::parse(&name, &yaml).map_err(miette::Report::new)?)
}
