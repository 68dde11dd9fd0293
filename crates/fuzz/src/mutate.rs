//! Ways to damage an input.

use std::ops::Range;

use fastrand::Rng;
use serde_json::{Value, json};

const MOST_BYTES: usize = 64 << 10;
const SYNTAX: &str = r#"( ) { } [ ] $( ${ $(( <( ` ' " \ $' $ ; & && | < > <<E # = * ~ / .. , : ! - -- /* */ $$ @ % ://
    &a *a ? %00 \u0000 \ud83d \" null true -1 0 1e999 0.5 18446744073709551615 4294967295 9223372036854775807"#;
/// Those that end a line or a C string, hide, or change length with their case.
const CHARACTERS: [&str; 14] = [
    "\0", "\n", "\r", "\r\n", "\n\n", "\t", " ", "\u{feff}", "\u{200b}", "\u{2028}", "é", "İ", "Ⱥ",
    "🦀",
];
const BRACKETS: [(&str, &str); 6] =
    [("(", ")"), ("[", "]"), ("$(", ")"), ("{\"a\":", "}"), ("${x:-", "}"), ("\"", "\"")];

pub fn damaged(rng: &mut Rng, seeds: &[Vec<u8>]) -> Vec<u8> {
    let mut input = rng.choice(seeds).unwrap().clone();
    for _ in 0..rng.usize(1..=4) {
        // Nearly all damage to its bytes would stop JSON at the door.
        match serde_json::from_slice(&input) {
            Ok(mut json) if rng.u8(..5) > 0 => {
                damage_json(rng, &mut json, seeds);
                input = json.to_string().into_bytes();
            }
            _ => damage_bytes(rng, &mut input, seeds),
        }
        input.truncate(MOST_BYTES);
    }
    input
}

fn damage_bytes(rng: &mut Rng, input: &mut Vec<u8>, seeds: &[Vec<u8>]) {
    let place = stretch(rng, input);
    let old = &input[place.clone()];
    let new = match rng.u8(..16) {
        0..2 => Vec::new(),
        2 => vec![rng.u8(..)],
        3..6 => [rng.choice(CHARACTERS).unwrap().as_bytes(), old].concat(),
        6..10 => rng.choice(Vec::from_iter(SYNTAX.split_whitespace())).unwrap().into(),
        10..14 => {
            let other = rng.choice(seeds).unwrap();
            [&other[stretch(rng, other)], old].concat()
        }
        14 => old.repeat(times(rng)),
        _ => {
            let ((open, close), depth) = (rng.choice(BRACKETS).unwrap(), times(rng));
            [open.repeat(depth).as_bytes(), old, close.repeat(depth).as_bytes()].concat()
        }
    };
    input.splice(place, new);
}

fn damage_json(rng: &mut Rng, value: &mut Value, seeds: &[Vec<u8>]) {
    let mut inner: Vec<_> = match &mut *value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    if !inner.is_empty() && rng.u8(..8) > 0 {
        let chosen = inner.swap_remove(rng.usize(..inner.len()));
        return damage_json(rng, chosen, seeds);
    }
    let numbers =
        [json!(0), json!(-1), json!(u32::MAX), json!(i64::MAX), json!(u64::MAX), json!(1e308)];
    *value = match (value.take(), rng.u8(..8)) {
        (Value::String(text), 0..6) => {
            let mut bytes = text.into_bytes();
            damage_bytes(rng, &mut bytes, seeds);
            String::from_utf8_lossy(&bytes).into()
        }
        (Value::Array(items), 0..4) => {
            let length = items.len() * rng.usize(..12);
            items.into_iter().cycle().take(length).collect()
        }
        (Value::Object(mut fields), 0..4) => {
            fields.retain(|_, _| rng.u8(..4) > 0);
            fields.into()
        }
        (Value::Number(_), 0..6) | (_, 4) => rng.choice(numbers).unwrap(),
        (old, 5) => (0..times(rng).min(125)).fold(old, |inner, _| Value::Array(vec![inner])),
        (old, 6) => old.to_string().into(),
        _ => rng.choice([json!(null), json!(""), json!([]), json!({}), json!(true)]).unwrap(),
    };
}

fn stretch(rng: &mut Rng, of: &[u8]) -> Range<usize> {
    let (start, longest) = (rng.usize(..=of.len()), rng.choice([0, 2, 8, 64]).unwrap());
    start..of.len().min(start + rng.usize(..=longest))
}

fn times(rng: &mut Rng) -> usize {
    rng.choice([1, 2, 3, 10, 40, 130, 5000]).unwrap()
}
