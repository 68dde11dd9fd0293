//! Looking into JSON text without rewriting it.

use std::collections::HashSet;
use std::fmt;
use std::ops::Range;

use fleetward_core::admit::mend_surrogates;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// An object's members as written, repeats included.
#[derive(Default)]
pub struct Members<'a>(pub Vec<(String, &'a str)>);

impl<'a> Members<'a> {
    pub fn of(json: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(json)
    }

    /// The last of that name, as most parsers have it.
    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.0.iter().rfind(|(name, _)| name == key).map(|(_, value)| *value)
    }

    /// A key that another parser may take for an earlier one, or for one of `known` that it is not.
    pub fn ambiguous_key(&self, known: &[&str]) -> Option<&str> {
        let resembled: HashSet<_> = known.iter().map(|name| fold(name)).collect();
        let (known, mut seen): (HashSet<_>, _) = (known.iter().copied().collect(), HashSet::new());
        self.0.iter().map(|(key, _)| key.as_str()).find(|key| {
            if known.contains(key) {
                return !seen.insert((*key).to_owned());
            }
            let folded = fold(key);
            resembled.contains(&folded) || !seen.insert(folded)
        })
    }
}

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry::<String, &RawValue>()? {
            self.0.push((key, value.get()));
        }
        Ok(self)
    }
}

/// A name as the laxest reader sees it. Go ignores case, by which `ſ` is `s`, and C stops at a NUL.
pub fn fold(name: &str) -> String {
    name.split('\0').next().unwrap_or_default().trim().to_uppercase().to_lowercase()
}

pub fn items(json: &str) -> serde_json::Result<Vec<&str>> {
    Ok(serde_json::from_str::<Vec<&RawValue>>(json)?.into_iter().map(RawValue::get).collect())
}

pub fn string(json: &str) -> Option<String> {
    serde_json::from_str(json).ok()
}

/// `None` if it is nested too deeply.
pub fn value(json: &str) -> Option<Value> {
    serde_json::from_str(json).or_else(|_| serde_json::from_str(&mend_surrogates(json))).ok()
}

/// Where `part`, which is borrowed from `whole`, lies in it.
pub fn span(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}
