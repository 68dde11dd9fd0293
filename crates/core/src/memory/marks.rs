//! Hashes of the values in some content, by which they are known again without being kept.

use std::collections::{BTreeSet, VecDeque};

use fleetward_proto::Event;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::tokens::{self, Kind};
use crate::{redact, values};

pub type Mark = u64;
pub(crate) type Marks = BTreeSet<Mark>;

/// Stands for the values of an observation that had too many to follow, or did not come whole.
pub(crate) const UNFOLLOWED: Mark = 0;
/// Stands for the values of events that never arrived.
pub(crate) const LOST: Mark = 1;
/// Copying this many words in a row is copying the text.
const PHRASE_WORDS: usize = 6;
/// A shorter secret cannot be told from everyday text.
const SHORTEST_SECRET: usize = 6;
/// Everyday words are shorter than this.
const UNUSUAL_WORD: usize = 20;

/// Marks values for one run tree.
#[derive(Clone, Copy)]
pub(crate) struct Marker<'a> {
    root: &'a str,
}

impl<'a> Marker<'a> {
    pub fn of(event: &'a Event) -> Self {
        Self { root: event.root() }
    }

    /// SHA-256, so that a page cannot offer an account with the mark of the one in the goal.
    fn mark(self, token: &str) -> Mark {
        let hash = Sha256::new().chain_update(self.root).chain_update([0]).chain_update(token);
        hash.finalize().first_chunk().map_or(UNFOLLOWED, |bytes| Mark::from_be_bytes(*bytes))
    }

    /// The same for a call and its result.
    pub fn call(self, event: &Event) -> Option<Mark> {
        let Event { run, call_id, .. } = event;
        (!call_id.is_empty()).then(|| self.mark(&format!("{run}\0{call_id}")))
    }

    /// Everything in `content` that could be a destination. It stops just past `most`.
    pub fn identifiers(self, content: &Value, most: usize) -> Marks {
        let mut marks = Marks::new();
        each_text(content, &mut |text| {
            tokens::each(text, |kind, token| {
                if kind != Kind::Word && marks.len() <= most {
                    marks.insert(self.mark(token));
                }
            });
        });
        marks
    }

    /// What a destination is known by. The parts of an address or a long number say less than the
    /// whole, so they are left out.
    pub fn destination(self, value: &Value) -> Marks {
        let mut marks = Marks::new();
        each_text(value, &mut |text| {
            let mut found = Vec::new();
            tokens::each(text, |kind, token| found.push((kind, token.to_owned())));
            let has = |wanted| found.iter().any(|(kind, _)| *kind == wanted);
            let (has_address, has_digits) =
                (has(Kind::Email) || has(Kind::Place), has(Kind::Digits));
            let telling = found.iter().filter(|(kind, token)| match kind {
                Kind::Email | Kind::Place => true,
                Kind::Digits => !has_address,
                Kind::Name => !has_address && (!has_digits || token.len() > 8),
                Kind::Word => false,
            });
            marks.extend(telling.map(|(_, token)| self.mark(token)));
        });
        marks
    }

    /// What would give away secret content if it were sent. It stops just past `most`.
    pub fn secrets(self, content: &Value, most: usize) -> Marks {
        let mut redacted = content.clone();
        redact::json(&mut redacted);
        let mut harmless = foldhash::HashSet::default();
        each_text(&redacted, &mut |text| {
            tokens::each(text, |_, token| harmless.extend([token.to_owned()]));
        });
        self.excerpts(content, most, |kind, token| match kind {
            Kind::Email | Kind::Digits => true,
            Kind::Name if token.contains(|it: char| it.is_ascii_digit()) => true,
            Kind::Name | Kind::Word if token.is_ascii() && token.len() >= UNUSUAL_WORD => true,
            Kind::Name | Kind::Word | Kind::Place => !harmless.contains(token),
        })
    }

    /// Everything in a call's arguments that [`Self::secrets`] may have marked.
    pub fn outgoing(self, args: &Value, most: usize) -> Marks {
        self.excerpts(args, most, |_, _| true)
    }

    fn excerpts(self, content: &Value, most: usize, tells: impl Fn(Kind, &str) -> bool) -> Marks {
        let mut marks = Marks::new();
        each_text(content, &mut |text| {
            let mut phrase = VecDeque::new();
            tokens::each(text, |kind, token| {
                if marks.len() > most {
                    return;
                }
                if token.len() >= SHORTEST_SECRET && tells(kind, token) {
                    marks.insert(self.mark(token));
                }
                if matches!(kind, Kind::Name | Kind::Word) {
                    phrase.push_back(token.to_owned());
                }
                if phrase.len() == PHRASE_WORDS {
                    marks.insert(self.mark(&phrase.make_contiguous().join(" ")));
                    phrase.pop_front();
                }
            });
        });
        marks
    }
}

/// Keys, strings and numbers, also of JSON inside a string.
pub(super) fn each_text(value: &Value, found: &mut impl FnMut(&str)) {
    each_text_within(value, values::MOST_LAYERS, found);
}

fn each_text_within(value: &Value, layers: u8, found: &mut impl FnMut(&str)) {
    match value {
        Value::String(text) if layers == 0 => found(text),
        Value::String(text) => match values::json_in(text) {
            Some(inner) => each_text_within(&inner, layers - 1, found),
            None => found(text),
        },
        Value::Number(number) => found(&number.to_string()),
        Value::Array(items) => items.iter().for_each(|item| each_text_within(item, layers, found)),
        Value::Object(fields) => fields.iter().for_each(|(key, value)| {
            found(key);
            each_text_within(value, layers, found);
        }),
        Value::Null | Value::Bool(_) => {}
    }
}
