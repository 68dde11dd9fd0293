//! Small steps over bytes. Every delimiter is ASCII, so none of them splits a character.

use std::ops::Range;

/// How far a guess may look. Only a secret that is certain is read to its end, and scanning goes
/// on from there, which keeps the time linear.
pub(super) const SIGHT: usize = 128;

pub(super) fn in_sight(text: &[u8]) -> &[u8] {
    &text[..text.len().min(SIGHT)]
}

pub(super) fn leading(text: &[u8], wanted: impl Fn(u8) -> bool) -> &[u8] {
    &text[..text.iter().take_while(|byte| wanted(**byte)).count()]
}

pub(super) fn skip(text: &[u8], unwanted: impl Fn(u8) -> bool) -> &[u8] {
    &text[leading(text, unwanted).len()..]
}

/// Splits off the wanted bytes at the end, as far back as is in sight.
pub(super) fn split_trailing(text: &[u8], wanted: impl Fn(u8) -> bool) -> (&[u8], &[u8]) {
    let count = text.iter().rev().take(SIGHT).take_while(|byte| wanted(**byte)).count();
    text.split_at(text.len() - count)
}

pub(super) fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// Also the alphabet of base64url.
pub(super) fn is_name(byte: u8) -> bool {
    is_word(byte) || byte == b'-'
}

pub(super) fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

pub(super) fn is_quote(byte: u8) -> bool {
    matches!(byte, b'"' | b'\'' | b'`')
}

/// A line also ends at the `\n` of JSON inside a string.
pub(super) fn at_line_end(rest: &[u8]) -> bool {
    matches!(rest, [] | [b'\n' | b'\r', ..] | [b'\\', b'n' | b'r', ..])
}

pub(super) fn has_digit(text: &[u8]) -> bool {
    text.iter().any(u8::is_ascii_digit)
}

/// Words keep to one kind of character for longer than random text does.
pub(super) fn looks_random(text: &[u8]) -> bool {
    let kind = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let changes = text.windows(2).filter(|pair| kind(pair[0]) != kind(pair[1])).count();
    text.len() >= 16 && changes * 4 >= text.len() && (has_digit(text) || changes * 2 >= text.len())
}

pub(super) fn is_one_of(word: &[u8], words: &[&str]) -> bool {
    words.iter().any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
}

/// Turns a range in `tail` into one in `text`, which ends with it.
pub(super) fn within(text: &[u8], tail: &[u8], range: Range<usize>) -> Range<usize> {
    let offset = text.len() - tail.len();
    offset + range.start..offset + range.end
}
