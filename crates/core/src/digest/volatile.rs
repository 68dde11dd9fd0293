//! Hashes a result without the parts that change though nothing has: ids, clocks and timings.
//!
//! Any other number stays, since a count or a percentage that moves is progress.

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A number after one of these words is volatile.
const LABELS: &[&str] = &[
    "attempt",
    "date",
    "duration",
    "elapsed",
    "latency",
    "ms",
    "nonce",
    "now",
    "pid",
    "retries",
    "retry",
    "started",
    "time",
    "timestamp",
    "took",
    "try",
    "ts",
    "uptime",
];
/// The same, where the word after them is `id`.
const ID_LABELS: &[&str] = &[
    "call",
    "correlation",
    "exec",
    "execution",
    "invocation",
    "process",
    "query",
    "req",
    "request",
    "run",
    "session",
    "span",
    "trace",
];
const UNITS: &[&str] = &["ms", "ns", "s", "sec", "seconds", "secs", "us", "µs"];
/// How the words start that stand next to a score.
const SCORED: &[&str] = &[
    "actual", "assert", "error", "fail", "found", "got", "issue", "pass", "problem", "remain",
    "score", "test", "warn",
];
/// How far before a number its label may start.
const LABEL_REACH: usize = 24;

/// Which numbers are left out. Each takes in those before it.
#[derive(Clone, Copy)]
pub(super) enum Masking {
    Volatile,
    /// For a failure: an edit moves its line numbers without fixing anything.
    LineNumbers,
    /// For a long failure, which is full of sizes, offsets and temporary names.
    AllButScores,
}

pub(super) fn hash(value: &Value, masking: Masking) -> u64 {
    Masker { masking, masked: Vec::new() }.hash(value, "")
}

struct Masker {
    masking: Masking,
    masked: Vec<u8>,
}

impl Masker {
    fn hash(&mut self, value: &Value, key: &str) -> u64 {
        match value {
            Value::String(text) => self.hash_text(key, text),
            Value::Array(items) => items
                .iter()
                .fold(0, |hash, item| xxh3_64_with_seed(&self.hash(item, key).to_le_bytes(), hash)),
            Value::Object(fields) => fields.iter().fold(0, |sum: u64, (key, value)| {
                sum.wrapping_add(xxh3_64_with_seed(key.as_bytes(), self.hash(value, key)))
            }),
            scalar => self.hash_text(key, &scalar.to_string()),
        }
    }

    /// The key goes first, so that it labels a number as it would in printed JSON.
    fn hash_text(&mut self, key: &str, text: &str) -> u64 {
        self.masked.clear();
        self.masked.extend_from_slice(key.as_bytes());
        self.masked.push(b' ');
        let mut rest = text.trim_ascii().as_bytes();
        while let Some(digit) = rest.iter().position(u8::is_ascii_digit) {
            let letters = rest[..digit].iter().rev().take_while(|it| it.is_ascii_alphabetic());
            let (plain, from_token) = rest.split_at(digit - letters.count());
            self.masked.extend_from_slice(plain);
            let (token, after) = from_token.split_at(token_length(from_token));
            let volatile = is_volatile(&self.masked, token, after)
                || match self.masking {
                    Masking::Volatile => false,
                    Masking::LineNumbers => is_line_number(&self.masked, token, after),
                    Masking::AllButScores => !is_score(&self.masked, token, after),
                };
            self.masked.extend_from_slice(if volatile { b"#" } else { token });
            rest = after;
        }
        self.masked.extend_from_slice(rest);
        xxh3_64_with_seed(&self.masked, 0)
    }
}

/// A token is letters and digits, and the signs that join the parts of a number, a time or a UUID.
fn token_length(text: &[u8]) -> usize {
    let is_uuid = text.get(..36).is_some_and(|id| {
        let dashed = |at: usize| [8, 13, 18, 23].contains(&at);
        id[8] == b'-'
            && (0..36)
                .all(|at| if dashed(at) { id[at] == b'-' } else { id[at].is_ascii_hexdigit() })
    });
    let joins = |at: usize| {
        matches!(text[at], b'.' | b':' | b'-')
            && text[at - 1].is_ascii_digit()
            && text.get(at + 1).is_some_and(u8::is_ascii_digit)
    };
    let end = (1..text.len()).find(|at| !text[*at].is_ascii_alphanumeric() && !joins(*at));
    if is_uuid { 36 } else { end.unwrap_or(text.len()) }
}

fn is_volatile(before: &[u8], token: &[u8], after: &[u8]) -> bool {
    is_id(token) || is_clock(token) || is_duration(token, after) || is_labelled(before)
}

fn is_id(token: &[u8]) -> bool {
    if token.len() < 8 {
        return false;
    }
    let digits = token.iter().filter(|it| it.is_ascii_digit()).count();
    let letters = token.iter().filter(|it| it.is_ascii_alphabetic()).count();
    let hex = token.iter().all(|it| it.is_ascii_hexdigit() || matches!(it, b'x' | b'-'));
    let turns = token.windows(2).filter(|it| it[0].is_ascii_digit() != it[1].is_ascii_digit());
    let unix_time = letters == 0 && token[0] == b'1' && matches!(digits, 10 | 13 | 16 | 19);
    unix_time || (letters > 0 && (hex || turns.count() >= 4))
}

/// It holds `12:34:56`.
fn is_clock(token: &[u8]) -> bool {
    token.windows(8).any(|time| time[2] == b':' && time[5] == b':')
}

fn is_duration(token: &[u8], after: &[u8]) -> bool {
    let suffix = token.iter().rev().take_while(|it| it.is_ascii_alphabetic()).count();
    let unit = match suffix {
        0 => {
            let after = after.strip_prefix(b" ").unwrap_or(after);
            let letters =
                after.iter().take(8).take_while(|it| it.is_ascii_alphabetic() || !it.is_ascii());
            &after[..letters.count()]
        }
        _ => &token[token.len() - suffix..],
    };
    token[0].is_ascii_digit() && among(UNITS, unit)
}

fn is_labelled(before: &[u8]) -> bool {
    let mut words = words_before(before);
    match words.next() {
        Some(word) if among(&["id"], word) => words.next().is_some_and(|it| among(ID_LABELS, it)),
        Some(word) if among(&["at", "s", "sec", "seconds"], word) => {
            words.next().is_some_and(|it| among(LABELS, it))
        }
        Some(word) => among(LABELS, word) || among(&["req"], word),
        None => false,
    }
}

/// `line 12`, `main.rs:12:5`, or the number that starts a line of a listing.
fn is_line_number(before: &[u8], token: &[u8], after: &[u8]) -> bool {
    let in_path = matches!(before, [.., letter, b':'] if letter.is_ascii_alphabetic());
    let starts_line = before.iter().rev().find(|it| **it != b' ').is_none_or(|it| *it == b'\n');
    let in_listing = starts_line && matches!(after, [b':' | b'\t', ..] | [b' ', b'|', ..]);
    let named = words_before(before).next().is_some_and(|word| among(&["line", "column"], word));
    token[0].is_ascii_digit() && (in_path || in_listing || named)
}

/// A number by which a failure may be getting better: `71%`, `0.93`, `3 failed`, `got 12`. One in
/// a name such as `case_12` or `[12]` says which thing failed, and is kept too.
fn is_score(before: &[u8], token: &[u8], after: &[u8]) -> bool {
    let counts = |word: &[u8]| {
        SCORED.iter().any(|stem| word.get(..stem.len()).is_some_and(|it| among(&[stem], it)))
    };
    let in_name = !token[0].is_ascii_digit() || matches!(before, [.., b'_' | b'[']);
    in_name
        || after.starts_with(b"%")
        || token.contains(&b'.')
        || after.strip_prefix(b" ").is_some_and(counts)
        || words_before(before).next().is_some_and(counts)
}

/// The words that end `text`, last first, as far back as the previous value or line.
fn words_before(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let in_label = |it: &&u8| it.is_ascii_alphabetic() || b" \t_-:=\"'\\".contains(it);
    let label =
        &text[text.len() - text.iter().rev().take(LABEL_REACH).take_while(in_label).count()..];
    let humps = label.chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase())).rev();
    humps.flat_map(|hump| hump.rsplit(|it| !it.is_ascii_alphabetic())).filter(|it| !it.is_empty())
}

fn among(words: &[&str], word: &[u8]) -> bool {
    words.iter().any(|it| word.eq_ignore_ascii_case(it.as_bytes()))
}
