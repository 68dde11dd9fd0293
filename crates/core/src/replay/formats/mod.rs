//! The formats of recorded runs, and how to tell them apart.

mod atif;
mod chat;
mod counts;
mod speaker;
mod steps;
mod traces;

use std::collections::BTreeMap;

use fleetward_proto::{Admitted, Event, EventKind};
use serde::de::{Error, IgnoredAny};
use serde_json::Value;
use serde_json::value::RawValue;

pub(super) use self::traces::Traces;
use super::documents::Document;
use super::recording::Step;
use super::{ReadError, Recording};
use crate::spans;
use crate::values::{flatten, micros, name, unwrap_json};

/// Stands in the middle of a long string, and is followed by the length of the whole.
pub(super) const CUT_MARK: &str = "\n[...cut chars=";

pub(super) enum Content {
    Run(Recording),
    /// One event of an export.
    Exported(Box<Admitted>),
    /// The rest of their traces may come anywhere later in the file.
    Spans(Vec<spans::Span>),
}

pub(super) fn parse(document: &Document) -> Result<Vec<Content>, ReadError> {
    recognise(document.text.trim_end()).map_err(|error| {
        let message = error.to_string();
        let (cause, _) = message.rsplit_once(" at line ").unwrap_or((&message, ""));
        let cause = if error.is_data() { cause.to_owned() } else { format!("not JSON: {cause}") };
        ReadError { line: document.line + error.line().saturating_sub(1) as u64, cause }
    })
}

fn recognise(text: &str) -> serde_json::Result<Vec<Content>> {
    if !text.trim_start().starts_with('[') {
        return Ok(vec![recognise_object(text)?]);
    }
    let items: Vec<&RawValue> = serde_json::from_str(text)?;
    match items.first() {
        Some(first) if keys(first.get())?.contains_key("role") => {
            Ok(vec![Content::Run(chat::parse_messages(text)?)])
        }
        _ => items.iter().map(|item| recognise_object(item.get())).collect(),
    }
}

fn recognise_object(text: &str) -> serde_json::Result<Content> {
    let keys = keys(text)?;
    let has = |key: &str| keys.contains_key(key);
    match () {
        () if has("steps") && has("schema_version") => atif::parse(text).map(Content::Run),
        () if has("steps") => steps::parse(text).map(Content::Run),
        () if has("event") => serde_json::from_str(text).map(Content::Exported),
        () if has("messages") || has("fncall_messages") => chat::parse(text).map(Content::Run),
        () if has("resourceSpans") => spans::json::parse_otlp(text).map(Content::Spans),
        () if has("spans") => spans::json::parse_sdk_list(text).map(Content::Spans),
        () if has("context") && has("attributes") => {
            spans::json::parse_sdk(text).map(Content::Spans)
        }
        () => Err(Error::custom(
            "not a recorded run: it has none of `steps`, `messages`, `event`, `spans` and `resourceSpans`",
        )),
    }
}

fn keys(object: &str) -> serde_json::Result<BTreeMap<String, IgnoredAny>> {
    serde_json::from_str(object)
}

/// The id of a run whose file gives it none: the same each time, and unlike any other's.
fn id_from_content(text: &str) -> String {
    crate::ids::derive("run", &[text])
}

/// A step of `kind`. Its `thought` is no part of the event, but the model had to read it again.
fn step(kind: EventKind, thought: u64, args: Option<Value>, result: Option<Value>) -> Step {
    Step {
        turn: None,
        chars_said: thought + args.as_ref().map_or(0, chars),
        chars_heard: result.as_ref().map_or(0, chars),
        event: Event {
            kind: kind.into(),
            args: args.map(Into::into),
            result: result.map(Into::into),
            ..Event::default()
        },
    }
}

/// How long a value was before any of its strings were cut.
fn chars(value: &Value) -> u64 {
    match value {
        Value::Null => 0,
        Value::String(text) => uncut_chars(text),
        Value::Array(items) => items.iter().map(chars).sum(),
        Value::Object(fields) => fields.values().map(chars).sum(),
        scalar => scalar.to_string().len() as u64,
    }
}

fn uncut_chars(text: &str) -> u64 {
    let stated = text.split_once(CUT_MARK).and_then(|(_, rest)| rest.split_once(' '));
    let stated = stated.and_then(|(length, _)| length.parse::<u32>().ok());
    stated.map_or_else(|| text.chars().count() as u64, u64::from)
}
