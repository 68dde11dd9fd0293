//! Agents write what they like, and it must stay text.

use std::borrow::Cow;
use std::fmt::{self, Write};

use askama::filters::{Escaper, Html};
use fleetward_core::text::{clip, inert};
use fleetward_proto::Json;
use serde_json::value::RawValue;

/// Escapes markup, and spells out characters that would hide in a line or reorder it, so that what
/// a reviewer reads is what would run.
#[derive(Clone, Copy)]
pub struct Inert;

impl Escaper for Inert {
    fn write_escaped_str<W: Write>(&self, mut page: W, text: &str) -> fmt::Result {
        for piece in text.split_inclusive(['\n', '\t']) {
            let words = piece.trim_end_matches(['\n', '\t']);
            Html.write_escaped_str(&mut page, &inert(words))?;
            page.write_str(piece.split_at(words.len()).1)?;
        }
        Ok(())
    }
}

pub trait Text {
    /// With a capital and a full stop.
    fn sentence(&self) -> String;
    fn capitalised(&self) -> String;
    /// What is between backticks is code.
    fn spans(&self) -> Vec<(&str, bool)>;
    fn clipped(&self, length: usize) -> Cow<'_, str>;
}

impl Text for str {
    fn sentence(&self) -> String {
        let stop = if self.is_empty() || self.ends_with(['.', '?', '!']) { "" } else { "." };
        self.capitalised() + stop
    }

    fn capitalised(&self) -> String {
        let mut rest = self.chars();
        rest.next().into_iter().flat_map(char::to_uppercase).chain(rest).collect()
    }

    fn spans(&self) -> Vec<(&str, bool)> {
        if self.matches('`').count() % 2 == 1 {
            return vec![(self, false)];
        }
        self.split('`').zip([false, true].into_iter().cycle()).collect()
    }

    fn clipped(&self, length: usize) -> Cow<'_, str> {
        clip(self, length)
    }
}

/// Arguments or a result, laid out to be read. Numbers keep their digits, and keys their order.
pub struct Content {
    /// An object's members. Anything else is one value with no name.
    pub fields: Vec<(String, String)>,
}

impl Content {
    pub fn of(json: &Json) -> Self {
        let members = serde_json::from_str(&json.text).ok().filter(|Members(all)| !all.is_empty());
        let fields = match members {
            Some(Members(all)) => {
                all.into_iter().map(|(key, raw)| (key, plain(raw.get()))).collect()
            }
            None => vec![(String::new(), plain(&json.text))],
        };
        Self { fields }
    }

    /// For one line.
    pub fn gist(&self) -> String {
        const LENGTH: usize = 180;
        let parts = self.fields.iter().take(8).map(|(key, value)| {
            let value =
                clip(value.trim_start(), LENGTH).split_whitespace().collect::<Vec<_>>().join(" ");
            if key.is_empty() { value } else { format!("{key}: {value}") }
        });
        clip(&parts.collect::<Vec<_>>().join(", "), LENGTH).into_owned()
    }
}

/// A string loses its quotes and escapes, unless it could then pass for a number, a flag or nothing.
fn plain(json: &str) -> String {
    let is_text = |text: &String| {
        !matches!(text.trim(), "" | "true" | "false" | "null")
            && text.trim().parse::<f64>().is_err()
    };
    serde_json::from_str(json).ok().filter(is_text).unwrap_or_else(|| json.to_owned())
}

/// Unlike a map, it hides no member behind another with the same key.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'de> serde::Deserialize<'de> for Members<'de> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> serde::de::Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: serde::de::MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_and_hidden_characters_are_spelt_out() {
        let mut page = String::new();
        Inert.write_escaped_str(&mut page, "<b>\x1b[2J\u{202e}\n\tend").unwrap();
        assert_eq!(page, "&#60;b&#62;\\u{1b}[2J\\u{202e}\n\tend");
    }

    #[test]
    fn a_string_does_not_pass_for_another_value() {
        let text = r#"{"dry_run":"false","count":"7","path":""}"#.to_owned();
        assert_eq!(Content::of(&Json { text }).gist(), r#"dry_run: "false", count: "7", path: """#);
    }

    #[test]
    fn arguments_keep_their_digits_order_and_twins() {
        let text = r#"{"to":"a\nb","cents":18446744073709551617,"to":[1]}"#.to_owned();
        assert_eq!(
            Content::of(&Json { text }).gist(),
            "to: a b, cents: 18446744073709551617, to: [1]"
        );
    }
}
