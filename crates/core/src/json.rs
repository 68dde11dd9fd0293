//! Reading JSON as agents' runtimes really write it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::DeserializeOwned;

pub fn parse<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_str(text).or_else(|_| serde_json::from_str(&mend_surrogates(text)))
}

/// JavaScript and Python write half an emoji when a string was cut inside one.
pub fn mend_surrogates(json: &str) -> Cow<'_, str> {
    // Escaped backslashes and whole pairs are matched only to step over them.
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\\\\|\\u(?i-u:d[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(d[89a-f][0-9a-f]{2}))")
            .expect("the pattern is valid")
    });
    ESCAPES.replace_all(json, |found: &Captures<'_>| {
        found.get(1).map_or(&found[0], |_| r"\ufffd").to_owned()
    })
}
