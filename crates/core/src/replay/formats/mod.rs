//! The formats of recorded runs, and how to tell them apart.

mod steps;

use std::collections::BTreeMap;

use fleetward_proto::Admitted;
use serde::de::IgnoredAny;

use super::documents::Document;
use super::{ReadError, Recording};

pub(super) enum Content {
    Runs(Vec<Recording>),
    /// One event of an export.
    Exported(Box<Admitted>),
}

pub(super) fn parse(document: &Document) -> Result<Content, ReadError> {
    recognise(&document.text).map_err(|error| {
        let message = error.to_string();
        let (cause, _) = message.rsplit_once(" at line ").unwrap_or((&message, ""));
        let lines_in = error.line().saturating_sub(1) as u64;
        ReadError { line: document.line + lines_in, cause: cause.to_owned() }
    })
}

fn recognise(text: &str) -> serde_json::Result<Content> {
    let text = text.trim_end();
    let keys: BTreeMap<String, IgnoredAny> = serde_json::from_str(text)?;
    if keys.contains_key("event") {
        return serde_json::from_str(text).map(Content::Exported);
    }
    Ok(Content::Runs(vec![steps::parse(text)?]))
}

/// The id of a run whose file gives it none: the same each time, and unlike any other's.
fn id_from_content(text: &str) -> String {
    crate::ids::derive("run", &[text])
}
