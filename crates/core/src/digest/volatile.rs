//! Hashes a result without the parts that change though nothing has: ids, clocks and timings.
//!
//! Any other number stays, since a count or a percentage that moves is progress.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::among;
use super::reading::pattern;

/// A number after one of these words is volatile.
const LABELS: &[&str] = &[
    "attempt",
    "cpu",
    "duration",
    "elapsed",
    "latency",
    "ms",
    "nonce",
    "now",
    "pid",
    "poll",
    "retries",
    "retry",
    "rss",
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
    "audit",
    "call",
    "correlation",
    "decision",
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
const UNITS: &[&str] =
    &["min", "mins", "minute", "minutes", "ms", "ns", "s", "sec", "seconds", "secs", "us", "µs"];
const SIZES: &[&str] = &["bytes", "gb", "gib", "kb", "kib", "mb", "mib"];
/// Next to one of these, a number counts how often a poll has asked.
const POLLS: &[&str] = &[
    "ago",
    "attempts",
    "check",
    "checked",
    "elapsed",
    "heartbeat",
    "polled",
    "polls",
    "tick",
    "times",
    "tries",
];
/// Next to one of these, a time is a measurement or a countdown, and not how long the call took.
const MEASURED: &[&str] = &[
    "above",
    "actual",
    "budget",
    "eta",
    "exceeded",
    "exceeds",
    "expected",
    "got",
    "left",
    "limit",
    "over",
    "remaining",
    "slow",
    "target",
    "threshold",
    "under",
];
/// How the words start that stand next to a score.
const SCORED: &[&str] = &[
    "actual", "assert", "error", "fail", "found", "got", "issue", "pass", "problem", "remain",
    "score", "test", "warn",
];
/// How far before a number its label may start.
const LABEL_REACH: usize = 24;

const QUERY_KEYS: &[&str] = &["keywords", "pattern", "q", "query", "terms"];
/// How far into a result it may say what was searched for.
const ECHO_REACH: usize = 80;

static TEMPORARY: LazyLock<Regex> = LazyLock::new(|| pattern(r"/tmp\.?\w{6,10}\b"));
static ECHO: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#""query":|\b(?:results?|match(?:es)?|hits?|found) for\b"#));

/// Which numbers are left out, besides ids, clocks and timings.
#[derive(Clone, Copy)]
pub(super) enum Masking {
    Volatile,
    /// For a poll with nothing to tell: it may count how often it was asked.
    PollCounts,
    /// For a failure: an edit moves its line numbers without fixing anything.
    LineNumbers,
    /// For a long failure, which is full of sizes, offsets and temporary names.
    AllButScores,
}

pub(super) fn hash(value: &Value, masking: Masking) -> u64 {
    Masker { masking, masked: Vec::new(), lists: 0 }.hash(value, "")
}

struct Masker {
    masking: Masking,
    masked: Vec<u8>,
    /// How many lists the value is inside.
    lists: usize,
}

impl Masker {
    fn hash(&mut self, value: &Value, key: &str) -> u64 {
        match value {
            Value::String(text) => self.hash_text(key, text),
            Value::Array(items) => {
                let add = |hash: u64, item: u64| match QUERY_KEYS.contains(&key) {
                    true => hash.wrapping_add(item),
                    false => xxh3_64_with_seed(&item.to_le_bytes(), hash),
                };
                self.lists += 1;
                let hash = items.iter().map(|item| self.hash(item, key)).fold(0, add);
                self.lists -= 1;
                hash
            }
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
        let text = TEMPORARY.replace_all(text.trim_ascii().as_bytes(), b"/tmp");
        let mut rest = &*text;
        let start = self.masked.len();
        let listed = self.lists > 0 && !rest.contains(&b' ');
        // How many lists of printed JSON are open.
        let nesting = |it: &u8| i32::from(*it == b'[') - i32::from(*it == b']');
        let mut brackets = 0;
        while let Some(digit) = first_digit(rest) {
            let letters = rest[..digit].iter().rev().take_while(|it| it.is_ascii_alphabetic());
            let (plain, from_token) = rest.split_at(digit - letters.count());
            self.masked.extend_from_slice(plain);
            let (token, after) = from_token.split_at(token_length(from_token));
            brackets += plain.iter().map(nesting).sum::<i32>();
            let is_item = match self.masked[start..] {
                _ if !matches!(self.masking, Masking::Volatile) => false,
                [] => listed || (key.is_empty() && !after.is_empty()),
                [.., b'\n'] => true,
                [.., b'"' | b'_'] if brackets > 0 => true,
                _ => listed,
            };
            let volatile = is_volatile(&self.masked, token, after, is_item)
                || match self.masking {
                    Masking::Volatile => false,
                    Masking::PollCounts => is_beside(POLLS, &self.masked, after),
                    Masking::LineNumbers => is_line_number(&self.masked, token, after),
                    Masking::AllButScores => !is_score(&self.masked, token, after),
                };
            self.masked.extend_from_slice(if volatile { b"#" } else { token });
            rest = after;
        }
        self.masked.extend_from_slice(rest);
        self.hash_masked(key, start)
    }

    /// The text begins at `start`, after its key.
    fn hash_masked(&self, key: &str, start: usize) -> u64 {
        if QUERY_KEYS.contains(&key)
            || ECHO.is_match(&self.masked[..self.masked.len().min(ECHO_REACH)])
        {
            // It quotes the query, whose words may come in any order.
            let words = self.masked.split(|it| it.is_ascii() && !it.is_ascii_alphanumeric());
            return words.fold(0, |sum, word| sum.wrapping_add(xxh3_64_with_seed(word, 0)));
        }
        if self.masked.contains(&b'\n') {
            // Hits and tests that run side by side come in any order.
            let (text, mut next) = (&self.masked[start..], 0);
            let ends = memchr::memchr_iter(b'\n', text).chain([text.len()]);
            let lines = ends.map(|end| &text[std::mem::replace(&mut next, end + 1)..end]);
            return lines.fold(0, |sum, line| sum.wrapping_add(xxh3_64_with_seed(line, 0)));
        }
        xxh3_64_with_seed(&self.masked, 0)
    }
}

/// With no early exit inside a block, each is tested in one instruction.
fn first_digit(text: &[u8]) -> Option<usize> {
    let is_plain =
        |block: &&[u8; 16]| !block.iter().fold(false, |any, it| any | it.is_ascii_digit());
    let plain = text.as_chunks().0.iter().take_while(is_plain).count() * 16;
    Some(plain + text[plain..].iter().position(u8::is_ascii_digit)?)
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

/// An id that starts a line or is in a list names an item, and a new item is progress.
fn is_volatile(before: &[u8], token: &[u8], after: &[u8], is_item: bool) -> bool {
    let names_item = is_item && token.iter().any(u8::is_ascii_alphabetic);
    if is_duration(token, after) && !is_id(token) {
        return !is_beside(MEASURED, before, after);
    }
    if is_clock(token) {
        return !is_beside(MEASURED, before, b"");
    }
    (is_id(token) && !names_item) || is_labelled(before)
}

/// Whether one of `words` comes just before the number, or just after it and its unit.
fn is_beside(words: &[&str], before: &[u8], after: &[u8]) -> bool {
    let in_phrase = |it: &&u8| it.is_ascii_alphabetic() || b" (,".contains(it);
    let phrase = &after[..after.iter().take(LABEL_REACH).take_while(in_phrase).count()];
    let mut following = phrase.split(|it| !it.is_ascii_alphabetic()).filter(|it| !it.is_empty());
    let next = following.find(|word| !among(UNITS, word) && !among(SIZES, word));
    let previous =
        words_before(before).find(|word| !among(&["count", "number"], word) && !among(UNITS, word));
    previous.into_iter().chain(next).any(|word| among(words, word))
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
        Some(word) if among(&["at", "count", "kb", "mb", "s", "sec", "seconds"], word) => {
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
        || is_beside(MEASURED, before, after)
        || after.starts_with(b"%")
        || token.contains(&b'.')
        || after.strip_prefix(b" ").is_some_and(counts)
        || words_before(before).next().is_some_and(counts)
}

/// The words that end `text`, last first, as far back as the previous value or line.
fn words_before(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let in_label = |it: &&u8| it.is_ascii_alphabetic() || b" \t_-:=\"'\\".contains(it);
    // The sign of `check #4`. One that stands for a masked value has no digit straight after it.
    let text = text.strip_suffix(b"#").unwrap_or(text);
    let label =
        &text[text.len() - text.iter().rev().take(LABEL_REACH).take_while(in_label).count()..];
    let humps = label.chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase())).rev();
    humps.flat_map(|hump| hump.rsplit(|it| !it.is_ascii_alphabetic())).filter(|it| !it.is_empty())
}
