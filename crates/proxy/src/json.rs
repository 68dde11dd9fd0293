//! Other people's JSON, read in place: nothing is copied, and a value of an unexpected type reads
//! as empty. So a conversation is never built in memory, and an edit leaves every other byte alone.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use fleetward_core::json::parse;
use fleetward_proto::Json;
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

/// The text of each item of a list.
pub fn items(json: &str) -> serde_json::Result<Vec<&str>> {
    Ok(serde_json::from_str::<Vec<&RawValue>>(json)?.into_iter().map(RawValue::get).collect())
}

pub fn string(json: &str) -> Option<String> {
    serde_json::from_str(json).ok()
}

/// `None` if it is nested too deeply.
pub fn value(json: &str) -> Option<Value> {
    parse(json).ok()
}

/// Where `part`, which is borrowed from `whole`, lies in it.
pub fn span(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

/// The text of one valid value. Empty if it is absent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Raw<'a>(&'a str);

impl<'a> Raw<'a> {
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str::<&RawValue>(text).map(|raw| Self(raw.get()))
    }

    pub fn text(self) -> &'a str {
        self.0
    }

    pub fn is_null(self) -> bool {
        matches!(self.0, "" | "null")
    }

    pub fn is_true(self) -> bool {
        self.0 == "true"
    }

    pub fn is_string(self) -> bool {
        self.0.starts_with('"')
    }

    pub fn string(self) -> Cow<'a, str> {
        match self.0.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            None => Cow::default(),
            Some(plain) if !plain.contains('\\') => plain.into(),
            Some(_) => parse::<String>(self.0).unwrap_or_default().into(),
        }
    }

    /// Google may write a number as a string, and Python as `100.0`.
    pub fn number(self) -> Option<f64> {
        self.0.trim_matches('"').parse().ok()
    }

    pub fn count(self) -> u64 {
        self.number().unwrap_or(0.0) as u64
    }

    /// A lone value stands for a list of one.
    pub fn items(self) -> Vec<Self> {
        if !self.0.starts_with('[') {
            return Vec::from_iter((!self.is_null()).then_some(self));
        }
        items(self.0).unwrap_or_default().into_iter().map(Self).collect()
    }

    pub fn objects(self) -> impl Iterator<Item = Object<'a>> {
        self.items().into_iter().map(Self::fields)
    }

    pub fn fields(self) -> Object<'a> {
        let parsed = self.0.starts_with('{').then(|| Object::parse(self.0).ok());
        parsed.flatten().unwrap_or_default()
    }

    pub fn get(self, key: &str) -> Self {
        self.fields().get(key)
    }

    pub fn to_json(self) -> Json {
        Json { text: if self.is_null() { "null" } else { self.0 }.to_owned() }
    }
}

#[derive(Debug, Default)]
pub struct Object<'a> {
    text: &'a str,
    fields: Vec<(Cow<'a, str>, Raw<'a>)>,
}

impl<'a> Object<'a> {
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        let text = text.trim_start_matches('\u{feff}').trim_ascii();
        let mut parser = serde_json::Deserializer::from_str(text);
        let fields = parser.deserialize_map(Fields)?;
        parser.end().map(|()| Self { text, fields })
    }

    /// Of a key that is given twice, the last, as clients read it.
    pub fn get(&self, key: &str) -> Raw<'a> {
        self.fields.iter().rfind(|(name, _)| name == key).map(|(_, it)| *it).unwrap_or_default()
    }

    /// As [`Self::get`], for where an absent value must be told from any other.
    pub fn member(&self, key: &str) -> Option<&'a str> {
        Some(self.get(key).0).filter(|text| !text.is_empty())
    }

    /// As written, repeats included.
    pub fn members(&self) -> impl Iterator<Item = (&str, &'a str)> {
        self.fields.iter().map(|(key, value)| (&**key, value.0))
    }

    /// The first of these that is there.
    pub fn any(&self, keys: &[&str]) -> Raw<'a> {
        keys.iter().map(|key| self.get(key)).find(|value| !value.is_null()).unwrap_or_default()
    }

    pub(super) fn len(&self) -> usize {
        self.fields.len()
    }

    pub fn repeats_a_key(&self) -> bool {
        let mut seen = std::collections::HashSet::with_capacity(self.len());
        !self.fields.iter().all(|(name, _)| seen.insert(name))
    }
}

struct Fields;

impl<'a> Visitor<'a> for Fields {
    type Value = Vec<(Cow<'a, str>, Raw<'a>)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut fields = Vec::with_capacity(8);
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            fields.push((Raw(key.get()).string(), Raw(value.get())));
        }
        Ok(fields)
    }
}

/// Changes to a text, each to a different value that was read from it.
pub struct Edits<'a> {
    text: &'a str,
    edits: Vec<(Range<usize>, String)>,
}

impl<'a> Edits<'a> {
    pub fn of(text: &'a str) -> Self {
        Self { text, edits: Vec::new() }
    }

    pub fn set(&mut self, object: &Object<'a>, key: &str, value: impl fmt::Display) {
        match object.get(key).0 {
            "" => {
                let inside = span(self.text, object.text).start + 1;
                let comma = if object.fields.is_empty() { "" } else { "," };
                self.edits.push((inside..inside, format!("\"{key}\":{value}{comma}")));
            }
            old => self.edits.push((span(self.text, old), value.to_string())),
        }
    }

    /// Adds `item` to the list under `key`, before its last `kept_last` items.
    pub fn add(
        &mut self,
        object: &Object<'a>,
        key: &str,
        item: impl fmt::Display,
        kept_last: usize,
    ) {
        let item = item.to_string();
        let mut items: Vec<_> = object.get(key).items().into_iter().map(Raw::text).collect();
        items.insert(items.len().saturating_sub(kept_last), &item);
        self.set(object, key, format_args!("[{}]", items.join(",")));
    }

    pub fn apply(mut self) -> Vec<u8> {
        self.edits.sort_by_key(|(place, _)| place.start);
        let (text, mut copied) = (self.text.as_bytes(), 0);
        let mut edited = Vec::with_capacity(text.len() + 256);
        for (place, new) in self.edits {
            edited.extend_from_slice(&text[copied..place.start]);
            edited.extend_from_slice(new.as_bytes());
            copied = place.end;
        }
        edited.extend_from_slice(&text[copied..]);
        edited
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_leaves_every_other_byte_alone() {
        let text = "\u{feff} { \"m\\u006fdel\" : \"big\",\r\n\"seed\": 123456789012345678901, \"list\":[1], \"o\":{} }\n";
        let (object, mut edits) = (Object::parse(text).unwrap(), Edits::of(text));
        edits.add(&object, "list", 0, 1);
        edits.set(&object, "model", "\"small\"");
        edits.set(&object, "new", true);
        edits.set(&object.get("o").fields(), "in", 1);
        assert_eq!(
            String::from_utf8(edits.apply()).unwrap(),
            "\u{feff} {\"new\":true, \"m\\u006fdel\" : \"small\",\r\n\"seed\": 123456789012345678901, \"list\":[0,1], \"o\":{\"in\":1} }\n"
        );
    }

    #[test]
    fn half_an_emoji_and_a_wrong_type_cost_nothing_else() {
        let object = Object::parse(r#"{"\ud83d":1,"text":"a\ud83d","list":7}"#).unwrap();
        assert_eq!(object.get("text").string(), "a\u{fffd}");
        assert!(object.get("list").get("deeper").is_null());
    }
}
