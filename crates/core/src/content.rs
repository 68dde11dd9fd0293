//! A call's content, whole and unredacted: what will really run. It is judged and never stored.

use fleetward_proto::{Event, Json};
use memchr::memchr2;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{Refusal, admit, json, redact};

/// What a double is sure to keep.
const EXACT_DIGITS: usize = 15;

#[derive(Debug)]
pub struct Content {
    pub args: Value,
    /// Of the arguments and of all that says what they mean: the tool or model, the working
    /// folder, the state entered, the end user and the labels.
    pub args_digest: String,
    /// Empty if there are none.
    pub preconditions_digest: String,
    /// The arguments as written, if they hold a number that `args` may have rounded.
    exact_args: Option<Json>,
}

impl Content {
    pub fn of(call: &Event) -> Result<Self, Refusal> {
        let (args, exact) = read("args", call.args.as_ref())?;
        let preconditions = read("preconditions", call.preconditions.as_ref())?;
        let Event { tool, model, working_folder, state, end_user, labels, .. } = call;
        Ok(Self {
            args_digest: digest(&(
                tool,
                model,
                working_folder,
                state,
                end_user,
                labels,
                &args,
                &exact,
            )),
            preconditions_digest: call
                .preconditions
                .as_ref()
                .map(|_| digest(&preconditions))
                .unwrap_or_default(),
            exact_args: exact.and(call.args.as_ref()).cloned(),
            args,
        })
    }

    /// The arguments for a reviewer: redacted, and never cut.
    pub fn to_review(&self) -> Json {
        let mut redacted = self.args.clone();
        redact::json(&mut redacted);
        self.exact_args.clone().filter(|_| redacted == self.args).unwrap_or_else(|| redacted.into())
    }
}

/// The value and, if parsing may have rounded a number, the same with its long numbers as strings.
/// A key given twice is refused, since the tool might read the other one.
fn read(field: &str, json: Option<&Json>) -> Result<(Value, Option<Value>), Refusal> {
    let value = admit::parse(field, json)?.unwrap_or_default();
    let text = json.map_or("", |json| &json.text).as_bytes();
    if tokens(text).filter(|token| *token == b":").count() != count_keys(&value) {
        return Err(Refusal::invalid(format!("`{field}` has an object with the same key twice")));
    }
    let is_long = |token: &[u8]| token.len() > EXACT_DIGITS && token[0] != b'"';
    let exact = tokens(text).any(is_long).then(|| {
        let quoted = tokens(text).flat_map(|token| {
            let quote = if is_long(token) { &b"\""[..] } else { b"" };
            [quote, token, quote]
        });
        json::parse(&String::from_utf8_lossy(&Vec::from_iter(quoted).concat()))
    });
    Ok((value, exact.transpose().map_err(|error| Refusal::invalid(error.to_string()))?))
}

/// The strings and numbers of valid JSON, and each other byte alone.
fn tokens(mut json: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let is_numeric = |byte: &&u8| byte.is_ascii_digit() || b"+-.eE".contains(byte);
        let length = match json.first()? {
            b'"' => string_length(json)?,
            _ => json.iter().take_while(is_numeric).count().max(1),
        };
        json.split_off(..length)
    })
}

fn string_length(json: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        at += memchr2(b'"', b'\\', json.get(at..)?)?;
        if json[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}

fn count_keys(value: &Value) -> usize {
    match value {
        Value::Object(fields) => fields.len() + fields.values().map(count_keys).sum::<usize>(),
        Value::Array(items) => items.iter().map(count_keys).sum(),
        _ => 0,
    }
}

/// Keys are sorted and spacing is gone, so only the meaning counts.
fn digest(value: &impl serde::Serialize) -> String {
    hex::encode(Sha256::digest(serde_json::to_vec(value).unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(tool: &str, args: &str) -> Event {
        Event { tool: tool.into(), args: Some(Json { text: args.into() }), ..Event::default() }
    }

    fn digest(call: &Event) -> String {
        Content::of(call).unwrap().args_digest
    }

    #[test]
    fn the_digest_follows_the_meaning_of_a_call() {
        let approved = call("pay", r#"{"to":"x\": 1","amount":100}"#);
        assert_eq!(
            digest(&approved),
            digest(&call("pay", r#"{ "amount" : 100, "to": "x\": 1" }"#))
        );
        assert_ne!(digest(&approved), digest(&call("pay", r#"{"to":"x\": 1","amount":50}"#)));
        assert_ne!(digest(&approved), digest(&Event { tool: "refund".into(), ..approved.clone() }));
        assert_ne!(
            digest(&approved),
            digest(&Event { end_user: "another".into(), ..approved.clone() })
        );
    }

    #[test]
    fn every_digit_counts_and_is_shown() {
        let [one, other] =
            ["[123456789012345678901]", "[123456789012345678902]"].map(|args| call("pay", args));
        assert_ne!(digest(&one), digest(&other));
        let [there, back] = ["from", "to"].map(|first| {
            let second = if first == "to" { "from" } else { "to" };
            format!(r#"{{"{first}":123456789012345678901,"{second}":123456789012345678902}}"#)
        });
        assert_ne!(digest(&call("pay", &there)), digest(&call("pay", &back)));
        let respelt = r#"{ "to": 123456789012345678902, "from": 123456789012345678901 }"#;
        assert_eq!(digest(&call("pay", &there)), digest(&call("pay", respelt)));
        assert_eq!(Some(Content::of(&one).unwrap().to_review()), one.args);
    }

    #[test]
    fn a_key_given_twice_is_refused() {
        let refusal = Content::of(&call("pay", r#"[{"amount":9999,"amount":5}]"#)).unwrap_err();
        assert_eq!(refusal.reason, "`args` has an object with the same key twice");
        for tricky in [r#"{"a\\":"\":","":{"b" : "\\\":"}}"#, r#"":""#, r#""""#, "7"] {
            assert!(Content::of(&call("pay", tricky)).is_ok(), "{tricky}");
        }
    }
}
