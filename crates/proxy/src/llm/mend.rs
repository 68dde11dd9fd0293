//! Arguments as a forgiving client would read them, since that is what it would run.

/// Escapes raw control characters in strings, and closes what was cut short. The result need not
/// be valid.
pub fn mend(json: &str) -> String {
    let (mut mended, mut open) = (String::with_capacity(json.len() + 8), Vec::new());
    let (mut in_string, mut is_escaped) = (false, false);
    for character in json.chars() {
        match character {
            _ if is_escaped => is_escaped = false,
            '\\' if in_string => is_escaped = true,
            '"' => in_string = !in_string,
            ..' ' if in_string => {
                mended += &format!("\\u{:04x}", u32::from(character));
                continue;
            }
            _ if in_string => {}
            '{' => open.push('}'),
            '[' => open.push(']'),
            '}' | ']' => drop(open.pop()),
            _ => {}
        }
        mended.push(character);
    }
    if is_escaped {
        mended.pop();
    }
    if in_string {
        mended.push('"');
    }
    let mut mended = mended.trim_end().trim_end_matches(',').to_owned();
    mended.extend(open.into_iter().rev());
    mended
}

#[cfg(test)]
mod tests {
    use super::mend;

    #[test]
    fn what_was_cut_short_is_closed() {
        let cases = [
            (r#"{"a":["x\"}"#, r#"{"a":["x\"}"]}"#),
            (r#"{"a":"x\"#, r#"{"a":"x"}"#),
            (r#"{"a":{}, "#, r#"{"a":{}}"#),
            ("{\"a\":\"x\ny\"}", r#"{"a":"x\u000ay"}"#),
        ];
        for (written, mended) in cases {
            assert_eq!(mend(written), mended);
        }
    }
}
