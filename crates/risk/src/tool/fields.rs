//! A call's arguments as a flat list, and the facts that they state.

use serde_json::Value;

use super::{amount, phrase};
use crate::knowledge::{Class, Index};
use crate::limits;
use crate::review::{Environment, Review};

/// From this many recipients or records, an action is in bulk.
pub const MANY: usize = 50;

pub struct Field<'a> {
    /// The argument's name as written. It is empty for the arguments as a whole.
    pub written: &'a str,
    /// The name in snake case.
    pub key: String,
    pub value: &'a Value,
}

impl Field<'_> {
    pub fn is(&self, index: &Index, class: Class) -> bool {
        index.is(&self.key, class)
    }

    /// The JSON inside a string, as some hosts pass arguments and request bodies.
    pub fn embedded_json(&self, index: &Index) -> Option<Value> {
        let text = self
            .value
            .as_str()
            .filter(|text| text.starts_with(['{', '[']) && text.len() <= limits::TEXT_BYTES)?;
        let is_payload = matches!(&*self.key, "" | "body")
            || self.is(index, Class::ArgvArg)
            || self.key == "payload";
        is_payload.then(|| serde_json::from_str(text).ok())?
    }

    fn mentions(&self, index: &Index, class: Class) -> bool {
        self.key.split('_').any(|word| index.is(word, class))
    }
}

/// Every named value, however deeply it is nested.
pub fn flatten<'a>(review: &mut Review<'_>, args: &'a Value) -> Vec<Field<'a>> {
    let mut fields = vec![Field { written: "", key: String::new(), value: args }];
    let mut pending = vec![(args, 0)];
    while let Some((value, depth)) = pending.pop() {
        match value {
            Value::Object(_) | Value::Array(_) if depth == limits::DEPTH => review.note_limit(),
            Value::Object(map) if review.spend(map.len() * limits::STEP / 8) => {
                for (written, value) in map {
                    fields.push(Field {
                        written,
                        key: phrase::split_words(written).join("_"),
                        value,
                    });
                    pending.push((value, depth + 1));
                }
            }
            Value::Array(items) if review.spend(items.len() * 4) => {
                pending.extend(items.iter().map(|item| (item, depth + 1)))
            }
            _ => {}
        }
    }
    fields
}

/// The value if it is a string, or the strings in it if it is a list.
pub fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
        _ => value.as_str().into_iter().collect(),
    }
}

/// What the arguments say about the size and the target of an action.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// The largest sum of money.
    pub amount: Option<f64>,
    pub bulk: bool,
    pub recursive: bool,
    pub environment: Environment,
    /// The words that name the target, for a verb that comes with no noun.
    pub target: Vec<String>,
}

impl Facts {
    pub fn gather(index: &Index, fields: &[Field<'_>]) -> Self {
        let mut facts = Self::default();
        let has_currency = fields.iter().any(|field| field.key.starts_with("currency"));
        for field in fields {
            let text = field.value.as_str().filter(|text| text.len() <= limits::PATH_BYTES);
            // A `value` that is a plain string of digits may as well be a code.
            let is_value = field.key == "value"
                && (has_currency || text.is_none_or(|text| text.contains(['$', '€', '£', ','])));
            if field.key.is_empty() || field.key == "payload" {
                facts.add_amount(text.and_then(amount::in_sentence));
            }
            if is_value || (field.mentions(index, Class::AmountArg) && !field.key.ends_with("id")) {
                let unit = if field.key.contains("cents") || field.key.contains("minor") {
                    0.01
                } else {
                    1.0
                };
                facts.add_amount(
                    field
                        .value
                        .as_f64()
                        .or_else(|| amount::parse(text?))
                        .map(|amount| amount.abs() * unit),
                );
            }
            if field.mentions(index, Class::EnvironmentArg) {
                facts.environment = facts.environment.max(index.environment(text));
            }
            if let Some(text) = text.filter(|_| field.is(index, Class::TargetArg)) {
                let words = phrase::words(index, text);
                if phrase::has_noun(index, &words) {
                    facts.target = words;
                }
            }
            facts.recursive |= field.key == "recursive" && field.value != false;
            facts.bulk |= is_bulk(index, field);
        }
        // A table with nothing to pick rows from it means all of them.
        facts.bulk |= matches!(fields, [_, only] if matches!(&*only.key, "table" | "table_name" | "collection"));
        facts
    }

    pub fn add_amount(&mut self, amount: Option<f64>) {
        if amount > self.amount {
            self.amount = amount;
        }
    }
}

fn is_bulk(index: &Index, field: &Field<'_>) -> bool {
    let is_filter = field.is(index, Class::FilterArg);
    let is_target = is_filter
        || field.is(index, Class::TargetArg)
        || field.key.ends_with("id")
        || field.key.ends_with("ids");
    let says_all = |text: &str| {
        let first =
            text.split([' ', '_', '-', '@']).find(|word| !word.is_empty()).unwrap_or_default();
        matches!(text, "*" | "%" | ".*")
            || index.is(&first.to_lowercase(), Class::Bulk)
            || text.split(',').nth(MANY).is_some()
    };
    match field.value {
        Value::Bool(set) => {
            *set && field.key.split('_').next_back().is_some_and(|word| index.is(word, Class::Bulk))
                && !field.key.starts_with("reply")
        }
        Value::Number(count) => {
            field.mentions(index, Class::CountArg) && count.as_f64() >= Some(MANY as f64)
        }
        Value::String(text) => {
            (is_target && says_all(text))
                || (is_filter && matches!(&*text.replace(' ', ""), "" | "{}" | "1=1" | "true"))
        }
        Value::Array(items) => {
            is_target
                && (items.len() >= MANY || items.iter().filter_map(Value::as_str).any(says_all))
        }
        Value::Object(conditions) => is_filter && conditions.is_empty(),
        Value::Null => false,
    }
}
