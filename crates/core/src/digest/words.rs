//! A value as a bag of words, in any script.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Fields that differ between two tries of the same call, or only bound its answer.
const CALL_NOISE: &[&str] = &[
    "attempt",
    "idempotency_key",
    "limit",
    "max_lines",
    "max_results",
    "nonce",
    "tail",
    "timeout",
    "timeout_ms",
    "top_k",
    "trace_id",
    "traceparent",
];
/// Fields that only comment on a command.
const COMMAND_NOISE: &[&str] = &["description", "explanation", "reason", "thought", "timeout"];
/// Fields of a provider's envelope, which are no part of what was said.
const TALK_NOISE: &[&str] = &[
    "cache_control",
    "call_id",
    "created",
    "created_at",
    "id",
    "role",
    "system_fingerprint",
    "tool_call_id",
    "tool_use_id",
    "type",
    "usage",
];

const BINS: usize = 16;

pub(super) struct Words {
    noise: &'static [&'static str],
    /// Sums of hashes, since a sum does not depend on order.
    all: u64,
    numbers: u64,
    count: usize,
    /// The least hash that has fallen in each bin.
    least: [u64; BINS],
}

impl Words {
    pub(super) fn of_call(value: &Value) -> Self {
        Self::of(value, CALL_NOISE)
    }

    pub(super) fn of_command(value: &Value) -> Self {
        Self::of(value, COMMAND_NOISE)
    }

    pub(super) fn of_talk(value: &Value) -> Self {
        Self::of(value, TALK_NOISE)
    }

    fn of(value: &Value, noise: &'static [&'static str]) -> Self {
        let mut words = Self { noise, all: 0, numbers: 0, count: 0, least: [u64::MAX; BINS] };
        words.add_value(value, 0);
        words
    }

    /// The same for values that differ only in case, spacing and the order of words in a field.
    pub(super) fn hash(&self) -> u64 {
        self.all
    }

    pub(super) fn count(&self) -> usize {
        self.count
    }

    /// Texts with different numbers are about different things, so theirs have nothing in common.
    /// Nor have those with different `context`.
    pub(super) fn sketch(&self, context: u64) -> Sketch {
        let digit = |least: u64| match least {
            u64::MAX => 0,
            _ => 1 + xxh3_64_with_seed(&least.to_le_bytes(), self.numbers ^ context) % 15,
        };
        Sketch(self.least.iter().fold(0, |sketch, least| sketch << 4 | digit(*least)))
    }

    /// `field` is a hash of the path to the value.
    fn add_value(&mut self, value: &Value, field: u64) {
        match value {
            Value::String(text) => self.add_text(text, field),
            Value::Array(items) => items.iter().for_each(|item| self.add_value(item, field)),
            Value::Object(fields) => {
                for (key, value) in fields {
                    if !self.noise.contains(&key.as_str()) {
                        self.add_value(value, xxh3_64_with_seed(key.as_bytes(), field));
                    }
                }
            }
            Value::Null => {}
            scalar => self.add_text(&scalar.to_string(), field),
        }
    }

    fn add_text(&mut self, text: &str, field: u64) {
        let text = text.to_lowercase();
        let bytes = text.as_bytes();
        let (mut word_start, mut has_digit) = (0, false);
        let mut pair_start = None;
        for (at, character) in text.char_indices() {
            let unspaced = is_unspaced(character);
            if character.is_alphanumeric() && !unspaced {
                has_digit |= character.is_ascii_digit();
                pair_start = None;
                continue;
            }
            self.add_word(&bytes[word_start..at], std::mem::take(&mut has_digit), field);
            word_start = at + character.len_utf8();
            if unspaced {
                self.add_word(&bytes[pair_start.unwrap_or(at)..word_start], false, field);
            } else if !character.is_whitespace() {
                // A sign is no word, but `a + b` is not `a - b`.
                let sign = xxh3_64_with_seed(&bytes[at..word_start], field);
                self.all = self.all.wrapping_add(sign);
            }
            pair_start = unspaced.then_some(at);
        }
        self.add_word(&bytes[word_start..], has_digit, field);
    }

    fn add_word(&mut self, word: &[u8], has_digit: bool, field: u64) {
        if word.is_empty() {
            return;
        }
        let hash = xxh3_64_with_seed(word, field);
        self.count += 1;
        self.all = self.all.wrapping_add(hash);
        self.numbers = self.numbers.wrapping_add(if has_digit { hash } else { 0 });
        let least = &mut self.least[hash as usize % BINS];
        *least = hash.min(*least);
    }
}

/// Scripts that put no spaces between words. Each pair of their characters counts as a word.
pub(super) fn is_unspaced(character: char) -> bool {
    matches!(character,
        '\u{0e00}'..='\u{0eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}'
        | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

/// A one-permutation MinHash: sixteen bins of four bits, zero where no word fell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
// So that a remembered step needs no padding.
#[repr(Rust, packed(4))]
pub(crate) struct Sketch(pub(crate) u64);

impl Sketch {
    /// Whether about `percent` of the texts' words are shared. Two words make no resemblance.
    pub(crate) fn resembles(self, other: Self, percent: u32) -> bool {
        let filled = |bins: u64| {
            ((bins | bins >> 1 | bins >> 2 | bins >> 3) & 0x1111_1111_1111_1111).count_ones()
        };
        let either = filled(self.0 | other.0);
        let shared = either - filled(self.0 ^ other.0);
        shared >= 3 && shared * 100 >= either * percent
    }
}
