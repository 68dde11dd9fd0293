//! Takes secrets out of content, by the name they go under and by their shape.
//!
//! This runs on every event, so it takes linear time and allocates only when it finds something.
//! Redacting twice changes nothing more.

mod assignments;
mod commands;
mod formats;
mod names;
mod scan;
mod structure;
mod urls;
mod values;

use std::ops::Range;

use fleetward_proto::Labels;
use serde_json::Value;

/// What stands in a secret's place.
pub const MARKER: &str = "[REDACTED]";

/// Byte ranges of a text, in any order. They may overlap.
type Spans = Vec<Range<usize>>;

pub fn json(value: &mut Value) {
    structure::redact(value);
}

pub fn text(text: &mut String) {
    // Taking one secret out can uncover another that touched it.
    for _ in 0..4 {
        let secrets = find(text);
        if secrets.is_empty() {
            return;
        }
        *text = replace(text, secrets);
    }
    // Only a contrived text gets here, and more rounds would let it cost quadratic time.
    *text = MARKER.to_owned();
}

pub fn labels(labels: &mut Labels) {
    for (key, value) in labels.iter_mut() {
        if names::kind(key.as_bytes()).is_some_and(|kind| kind.covers(value)) {
            MARKER.clone_into(value);
        }
        text(value);
    }
    if labels.keys().any(|key| has_secret(key)) {
        *labels = with_redacted_keys(std::mem::take(labels)).collect();
    }
}

/// Whether `text` holds something that is a credential by its shape alone.
pub fn has_credential(text: &str) -> bool {
    let mut found = Spans::new();
    formats::find(text.as_bytes(), &mut found);
    !found.is_empty()
}

fn has_secret(text: &str) -> bool {
    !find(text).is_empty()
}

fn find(text: &str) -> Spans {
    let (text, mut found) = (text.as_bytes(), Spans::new());
    formats::find(text, &mut found);
    assignments::find(text, &mut found);
    found.retain(|span| !span.is_empty() && text[span.clone()] != *MARKER.as_bytes());
    found
}

fn replace(text: &str, mut secrets: Spans) -> String {
    secrets.sort_unstable_by_key(|span| span.start);
    let mut redacted = String::with_capacity(text.len());
    let mut copied = 0;
    for span in secrets {
        // There is nothing to copy when this span overlaps the last.
        if let Some(between) = text.get(copied..text.floor_char_boundary(span.start)) {
            redacted.push_str(between);
            redacted.push_str(MARKER);
        }
        copied = copied.max(text.ceil_char_boundary(span.end));
    }
    redacted + text.split_at(copied).1
}

/// Redacted keys are numbered, or two of them would become one entry.
fn with_redacted_keys<V>(
    entries: impl IntoIterator<Item = (String, V)>,
) -> impl Iterator<Item = (String, V)> {
    entries.into_iter().enumerate().map(|(index, (mut key, value))| {
        if has_secret(&key) {
            key = format!("#{} {key}", index + 1);
            text(&mut key);
        }
        (key, value)
    })
}
