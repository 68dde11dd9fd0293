//! Finds the places in a text where a secret's name is given a value.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::names::{self, Kind};
use super::scan::{is_blank, is_name, is_quote, is_word, leading, split_trailing, within};
use super::values::{Assignment, Syntax};
use super::{Spans, urls};

static DASHES: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new("--"));

pub(super) fn find(text: &[u8], found: &mut Spans) {
    // The shortest is `jwt=` and a value.
    if text.len() > 4 {
        collect(text, memchr::memchr3_iter(b':', b'=', b'>', text), at_separator, found);
        collect(text, DASHES.find_iter(text), at_flag, found);
    }
}

/// `secret_at` gets the text before a place and the text from there, and answers within the latter.
fn collect(
    text: &[u8],
    places: impl Iterator<Item = usize>,
    secret_at: impl Fn(&[u8], &[u8]) -> Option<Range<usize>>,
    found: &mut Spans,
) {
    let mut done = 0;
    for place in places {
        let (before, rest) = text.split_at(place);
        if place >= done
            && let Some(secret) = secret_at(before, rest)
        {
            done = place + secret.end;
            found.push(place + secret.start..done);
        }
    }
}

fn at_separator(before: &[u8], rest: &[u8]) -> Option<Range<usize>> {
    let (value, syntax) = match rest {
        [b':', b'/', b'/', url @ ..] => return Some(within(rest, url, urls::userinfo(url)?)),
        [b'=', b'=', ..] | [b':', b':', ..] => return None,
        [b'=', b'>', value @ ..] | [b':', b'=', value @ ..] => (value, Syntax::Spaced),
        [b'=', value @ ..] if before.ends_with(b" ") => (value, Syntax::Spaced),
        [b'=', value @ ..] => (value, Syntax::Tight),
        [b':', value @ ..] => (value, Syntax::Colon),
        [_, value @ ..] => (value, Syntax::Element),
        [] => return None,
    };
    let (before, name) = last_name(before)?;
    let (kind, name) = match names::kind(name) {
        Some(kind) => (kind, name),
        None if name.eq_ignore_ascii_case(b"value") => name_of_pair(before)?,
        None => return None,
    };
    let syntax = match (before.last(), syntax) {
        (Some(b'?' | b'&'), Syntax::Tight) => Syntax::Query,
        // An escaped `&`: `&amp;` or `\u0026`.
        (_, Syntax::Tight) if before.ends_with(b"&amp;") || name.starts_with(b"u0026") => {
            Syntax::Query
        }
        (Some(b'<'), Syntax::Element) => Syntax::Element,
        // A test's verdict.
        (_, Syntax::Colon) if name == b"PASS" => return None,
        // A path or an ARN.
        (_, Syntax::Element) | (Some(b'/' | b':'), Syntax::Colon) => return None,
        _ => syntax,
    };
    let assignment = Assignment { before, name, kind, syntax };
    Some(within(rest, value, assignment.secret(value)?))
}

/// `--password value`. With `=` it is found at the separator.
fn at_flag(before: &[u8], rest: &[u8]) -> Option<Range<usize>> {
    if !rest.get(2)?.is_ascii_alphabetic() || before.last().is_some_and(|byte| is_name(*byte)) {
        return None;
    }
    let name = leading(rest, is_name);
    let kind = names::kind(name)?;
    let (value, syntax) = match &rest[name.len()..] {
        [b' ', value @ ..] => (value, Syntax::Flag),
        // An argument list, written out.
        [b'"' | b'\'', b',', value @ ..] | [b'\\', b'"', b',', value @ ..] => {
            (value, Syntax::Spaced)
        }
        _ => return None,
    };
    let assignment = Assignment { before, name, kind, syntax };
    Some(within(rest, value, assignment.secret(value)?))
}

/// The name in `name`, `"name" `, `\"name\"` or `["name"] `, and the text before it.
fn last_name(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let (text, _) = split_trailing(text, is_blank);
    let text = text.strip_suffix(b"]").unwrap_or(text);
    let (text, _) = split_trailing(text, |byte| is_quote(byte) || byte == b'\\');
    if !names::may_end_in_one(text) {
        return None;
    }
    let (before, name) = split_name(text);
    Some(match before {
        // Prose spells it as two words.
        [.., b'A' | b'a', b'P' | b'p', b'I' | b'i', b' '] => text.split_at(before.len() - 4),
        _ => (before, name),
    })
}

/// The `n` of an escaped line break is no part of the name that follows it.
fn split_name(text: &[u8]) -> (&[u8], &[u8]) {
    match split_trailing(text, is_name) {
        (before @ [.., b'\\'], [b'n' | b'r' | b't', ..]) => text.split_at(before.len() + 1),
        split => split,
    }
}

/// Steps back over punctuation and one escaped line break.
fn last_word(text: &[u8]) -> (&[u8], &[u8]) {
    let (text, _) = split_trailing(text, |byte| !is_word(byte));
    let text = text.strip_suffix(br"\n").unwrap_or(text);
    split_name(split_trailing(text, |byte| !is_word(byte)).0)
}

/// In `"name": "DB_PASSWORD", "value"`, and in the same as YAML or XML attributes.
fn name_of_pair(before: &[u8]) -> Option<(Kind, &[u8])> {
    let (before, name) = last_word(before);
    let (_, label) = last_word(before);
    let is_pair = label.eq_ignore_ascii_case(b"name") || label.eq_ignore_ascii_case(b"key");
    Some((names::kind(name).filter(|_| is_pair)?, name))
}
