//! Which names stand for a secret, in any case and spelling.
//!
//! The last word decides: `access_token` is a token, but `token_cost` is a cost.

use super::scan::{looks_random, split_trailing};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Anything under this name is secret, even a plain word or a number.
    Secret,
    /// The name has other meanings too: parsers and models also have tokens.
    Token,
    /// Most keys are not secret, so the value or its place must say so as well.
    Key,
    /// Its value starts with a scheme.
    Authorization,
    /// Its value runs to the end of the line.
    Cookie,
}

impl Kind {
    /// Whether a field of this kind makes the whole of `value` a secret.
    pub(super) fn covers(self, value: &str) -> bool {
        match self {
            _ if matches!(value, "" | "true" | "false") => false,
            Self::Key => false,
            Self::Token => !value.starts_with('/') || looks_random(value.as_bytes()),
            Self::Secret | Self::Authorization | Self::Cookie => true,
        }
    }
}

/// `ACME_KEY` with a random value.
pub(super) fn is_key_variable(name: &[u8], value: &[u8]) -> bool {
    is_variable(name) && looks_random(value)
}

/// Spelt like an environment variable.
pub(super) fn is_variable(name: &[u8]) -> bool {
    !name.iter().any(u8::is_ascii_lowercase)
}

const NOUNS: &[(&str, Kind)] = &[
    ("password", Kind::Secret),
    ("passwords", Kind::Secret),
    ("passwd", Kind::Secret),
    ("passphrase", Kind::Secret),
    ("passcode", Kind::Secret),
    ("pass", Kind::Secret),
    ("pwd", Kind::Secret),
    ("secret", Kind::Secret),
    ("secrets", Kind::Secret),
    ("credential", Kind::Secret),
    ("credentials", Kind::Secret),
    ("apikeys", Kind::Secret),
    ("token", Kind::Token),
    ("jwt", Kind::Token),
    ("auth", Kind::Key),
    ("key", Kind::Key),
    ("sig", Kind::Key),
    ("signature", Kind::Key),
    ("authorization", Kind::Authorization),
    ("cookie", Kind::Cookie),
    ("cookies", Kind::Cookie),
];

/// Last words that leave the meaning to the word before, as in `API_KEY_PROD`.
#[rustfmt::skip]
const TRAILERS: &[&str] = &[
    "prod", "production", "staging", "dev", "old", "new", "value", "string", "data", "pem", "base",
    "hash", "confirm", "confirmation", "header",
];

#[rustfmt::skip]
const SECRET_KEYS: &[&str] = &[
    "api", "secret", "private", "access", "account", "admin", "app", "application", "auth",
    "client", "consumer", "encryption", "functions", "hmac", "license", "master", "signing",
    "subscription", "ssh", "tls", "anthropic", "gemini", "openai", "stripe",
];

const SECRET_TOKENS: &[&str] =
    &["access", "api", "auth", "bearer", "bot", "refresh", "secret", "security", "session"];

/// A run that pages through results must not look like one that repeats itself.
#[rustfmt::skip]
const HARMLESS_TOKENS: &[&str] = &[
    "page", "next", "prev", "previous", "continuation", "continue", "cursor", "pagination",
    "paging", "forward", "backward", "starting", "sync", "delta", "resume", "idempotency",
    "cancellation", "progress", "bos", "eos", "pad", "unk", "sep", "cls", "mask", "stop", "first",
    "last", "max", "per", "input", "output",
];

/// Whose `pass` is a password, unlike `first_pass` or `bypass`.
#[rustfmt::skip]
const PASS_OWNERS: &[&str] = &[
    "admin", "auth", "database", "db", "ftp", "key", "mail", "mq", "mysql", "pg", "postgres",
    "redis", "root", "smtp", "ssh", "store", "user",
];

/// For each letter, the letters that follow it at the end of a noun or a trailer.
const ENDINGS: [u32; 32] = {
    let mut endings = [0; 32];
    let mut index = 0;
    while index < NOUNS.len() + TRAILERS.len() {
        let word = if index < NOUNS.len() { NOUNS[index].0 } else { TRAILERS[index - NOUNS.len()] };
        if let [.., a, b] = word.as_bytes() {
            endings[*a as usize % 32] |= 1 << (*b % 32);
        }
        index += 1;
    }
    endings
};

/// Rules out most text at a glance, before anyone looks for where its last name starts.
pub(super) fn may_end_in_one(text: &[u8]) -> bool {
    match split_trailing(text, |byte| byte.is_ascii_digit() || byte == b'_').0 {
        [.., a, b] => ENDINGS[usize::from(a % 32)] & (1 << (b % 32)) != 0,
        _ => false,
    }
}

pub(super) fn kind(name: &[u8]) -> Option<Kind> {
    if !may_end_in_one(name) {
        return None;
    }
    let mut buffer = [0; 32];
    let letters = last_letters(name, &mut buffer);
    let stem = TRAILERS.iter().find_map(|trailer| letters.strip_suffix(trailer.as_bytes()));
    let (before, noun, kind) = NOUNS.iter().find_map(|&(noun, kind)| {
        Some((stem.unwrap_or(letters).strip_suffix(noun.as_bytes())?, noun, kind))
    })?;
    let follows = |words: &[&str]| words.iter().any(|word| before.ends_with(word.as_bytes()));
    match noun {
        "pass" if before.is_empty() => Some(Kind::Token),
        "pass" if !follows(PASS_OWNERS) => None,
        // It may be the shell's working directory.
        "pwd" if before.is_empty() || name == b"OLDPWD" => Some(Kind::Token),
        "key" if follows(SECRET_KEYS) => Some(Kind::Secret),
        "key" if follows(&["public", "cache", "idempotency", "gpg"]) => None,
        "token" if follows(SECRET_TOKENS) => Some(Kind::Secret),
        "token" if follows(HARMLESS_TOKENS) || stem.is_some() && before.is_empty() => None,
        _ => Some(kind),
    }
}

/// In lower case, with digits and separators left out.
fn last_letters<'a>(name: &[u8], buffer: &'a mut [u8]) -> &'a [u8] {
    let letters = name.iter().rev().filter(|byte| byte.is_ascii_alphabetic());
    let mut start = buffer.len();
    for letter in letters.take(buffer.len()) {
        start -= 1;
        buffer[start] = letter.to_ascii_lowercase();
    }
    &buffer[start..]
}
