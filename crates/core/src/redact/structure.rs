//! Redacts JSON by its keys, and each string in it as text. The shape stays as it is.

use serde_json::{Map, Value};

use super::commands::Program;
use super::names::{self, Kind};
use super::scan::{is_name, is_one_of};
use super::{MARKER, has_secret, text, with_redacted_keys};

pub(super) fn redact(value: &mut Value) {
    match value {
        Value::String(content) => text(content),
        Value::Array(items) => {
            items.iter_mut().for_each(redact);
            header_tuple(items);
            argv(items);
        }
        Value::Object(fields) => object(fields),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

fn object(fields: &mut Map<String, Value>) {
    if fields.keys().any(|key| has_secret(key)) {
        *fields = with_redacted_keys(std::mem::take(fields)).collect();
    }
    for (key, value) in fields.iter_mut() {
        redact(value);
        blank_if_named(key, value);
    }
    name_and_value(fields);
}

/// `{"name": "DB_PASSWORD", "value": "..."}`
fn name_and_value(fields: &mut Map<String, Value>) {
    let (mut name, mut value) = (None, None);
    for (key, field) in fields {
        if is_one_of(key.as_bytes(), &["value", "parametervalue"]) {
            value = Some(field);
        } else if is_one_of(key.as_bytes(), &["name", "key", "header", "parameterkey"]) {
            name = name.or(field.as_str());
        }
    }
    if let (Some(name), Some(value)) = (name, value) {
        blank_if_named(name, value);
    }
}

/// `["Authorization", "..."]`, but not a list of fields such as `["password", "email"]`.
fn header_tuple(items: &mut [Value]) {
    let is_field = |text: &str| text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    if let [Value::String(name), value] = items
        && name.bytes().all(is_name)
        && value.as_str().is_some_and(|value| !(is_field(name) && is_field(value)))
        && !name.starts_with('-')
    {
        blank_if_named(name, value);
    }
}

/// `["login", "--password", "..."]`
fn argv(items: &mut [Value]) {
    let program = match &*items {
        [Value::String(first), Value::String(second), ..] => Program::of_argv(first, second),
        _ => None,
    };
    for index in 1..items.len() {
        let [Value::String(previous), Value::String(argument)] = &mut items[index - 1..=index]
        else {
            continue;
        };
        let is_flag = previous.starts_with('-') && previous.bytes().all(is_name);
        let start = if is_flag && !argument.starts_with("--") && is_secret(previous, argument) {
            Some(0)
        } else {
            program.as_ref().and_then(|program| program.password_in_argument(previous, argument))
        };
        if let Some(start) = start.filter(|start| *start < argument.len()) {
            argument.replace_range(start.., MARKER);
        }
    }
}

fn is_secret(name: &str, value: &str) -> bool {
    names::kind(name.as_bytes()).is_some_and(|kind| {
        kind.covers(value) || names::is_key_variable(name.as_bytes(), value.as_bytes())
    })
}

fn blank_if_named(name: &str, value: &mut Value) {
    match value {
        Value::String(content) if is_secret(name, content) => MARKER.clone_into(content),
        Value::String(_) | Value::Null | Value::Bool(_) => {}
        _ => match names::kind(name.as_bytes()) {
            Some(Kind::Secret | Kind::Authorization | Kind::Cookie) => blank(value),
            // `"auth": ["user", "password"]`
            Some(Kind::Key) if name == "auth" && value.is_array() => blank(value),
            Some(Kind::Token | Kind::Key) | None => {}
        },
    }
}

fn blank(value: &mut Value) {
    match value {
        Value::Null | Value::Bool(_) => {}
        Value::String(content) if content.is_empty() => {}
        Value::String(_) | Value::Number(_) => *value = MARKER.into(),
        Value::Array(items) => items.iter_mut().for_each(blank),
        // A tool's schema describes a password and holds none.
        Value::Object(fields)
            if fields.get("type").is_some_and(|kind| kind == "string")
                && !fields.contains_key("value") => {}
        Value::Object(fields) => fields.values_mut().for_each(blank),
    }
}
