//! A call's content, whole and unredacted: what will really run. It is judged and never stored.

use fleetward_proto::{Event, Json};
use memchr::{memchr, memchr2};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{Refusal, admit, redact};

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
        let (args, exact_args) = read("args", call.args.as_ref())?;
        let (preconditions, exact) = read("preconditions", call.preconditions.as_ref())?;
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
                exact_args.map(|json| &json.text),
            )),
            preconditions_digest: call
                .preconditions
                .as_ref()
                .map(|_| digest(&(&preconditions, exact.map(|json| &json.text))))
                .unwrap_or_default(),
            exact_args: exact_args.cloned(),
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

/// The value, and its text if parsing may have rounded a number that is too long for 64 bits. A key
/// given twice is refused, since the tool might read the other one.
fn read<'a>(field: &str, json: Option<&'a Json>) -> Result<(Value, Option<&'a Json>), Refusal> {
    let value = admit::parse(field, json)?.unwrap_or_default();
    let (mut keys, mut has_long_number) = (0, false);
    for stretch in between_strings(json.map_or("", |json| &json.text).as_bytes()) {
        keys += stretch.iter().filter(|byte| **byte == b':').count();
        let mut numbers = stretch.split(|byte| !byte.is_ascii_digit() && *byte != b'.');
        has_long_number |= numbers.any(|number| number.len() > EXACT_DIGITS);
    }
    if keys != count_keys(&value) {
        return Err(Refusal::invalid(format!("`{field}` has an object with the same key twice")));
    }
    Ok((value, json.filter(|_| has_long_number)))
}

/// The parts of valid JSON that lie outside its strings.
fn between_strings(mut json: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let opening = memchr(b'"', json).or(Some(json.len()).filter(|end| *end > 0))?;
        let (before, mut end) = (&json[..opening], opening + 1);
        while let Some(next) = json.get(end..).and_then(|rest| memchr2(b'"', b'\\', rest)) {
            end += next + 1;
            if json[end - 1] == b'"' {
                break;
            }
            end += 1;
        }
        json = json.get(end..).unwrap_or_default();
        Some(before)
    })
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
