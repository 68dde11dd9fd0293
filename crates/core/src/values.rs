//! Values as other people's formats write them.

use serde_json::Value;

/// How often JSON inside a string is unwrapped in turn. A few hundred layers fit in a request, and
/// following them all would overflow the stack.
pub(crate) const MOST_LAYERS: u8 = 6;

/// A name that may have been written as a number.
pub fn name(value: Value) -> String {
    match value {
        Value::String(name) => name,
        other => other.to_string(),
    }
}

/// Arguments are often JSON inside a string.
pub fn unwrap_json(value: Value) -> Value {
    value.as_str().and_then(json_in).unwrap_or(value)
}

/// The object or list that a text spells, if it spells one.
pub fn json_in(text: &str) -> Option<Value> {
    text.trim_start().starts_with(['{', '[']).then(|| serde_json::from_str(text).ok())?
}

pub fn micros(dollars: f64) -> u64 {
    (dollars * 1e6).round() as u64
}

/// Content as one string, if it is that or a list of text blocks.
pub fn flatten(content: Value) -> Value {
    let blocks = content.as_array().filter(|blocks| !blocks.is_empty());
    let texts = blocks.and_then(|blocks| {
        blocks.iter().map(|block| block.get("text")?.as_str()).collect::<Option<Vec<_>>>()
    });
    texts.map(|texts| texts.join("\n")).map_or(content, Value::from)
}
