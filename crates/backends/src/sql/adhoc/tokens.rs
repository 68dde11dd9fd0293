//! Cuts a query into tokens that Postgres and SQLite cannot read in any other way.
//!
//! A general parser would have to agree with both databases on every way to quote a name. This
//! takes only the standard ways, and the database gets these tokens written out afresh.

use std::sync::LazyLock;

use fleetward_core::Refusal;
use regex::Regex;

/// Postgres cuts longer names, which would make them other names.
const LONGEST_NAME: usize = 63;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Name,
    Text,
    Number,
    Sign,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub(super) kind: Kind,
    /// As written, with its quotes.
    pub(super) text: &'a str,
    /// It may be written with no space before it.
    pub(super) touches: bool,
}

impl Token<'_> {
    /// What it names, or says, in lower case.
    pub(super) fn name(&self) -> String {
        self.text.trim_matches(['"', '\'']).to_ascii_lowercase()
    }
}

/// The tokens of one statement, without comments or a final `;`.
pub(super) fn read(query: &str) -> Result<Vec<Token<'_>>, Refusal> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?xs) ^(?:
              (?<gap> [\s\u{feff}]+ | --[^\r\n]* | /\*.*?\*/ )
            | (?<name> [A-Za-z_][A-Za-z0-9_]* | "(?:[^"\x00]|"")+" )
            | (?<text> '(?:[^'\x00]|'')*' )
            | (?<number> [0-9]+(?:\.[0-9]*)?(?:[eE][+-]?[0-9]+)? )
            | (?<sign> [-+*/%<>=!~|&^:,.();] ))"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    const KINDS: [(&str, Kind); 4] = [
        ("name", Kind::Name),
        ("text", Kind::Text),
        ("number", Kind::Number),
        ("sign", Kind::Sign),
    ];

    let (mut tokens, mut rest, mut before) = (Vec::new(), query, None);
    while !rest.is_empty() {
        let found = TOKEN.captures(rest).filter(|it| &it[0] != "/" || !rest.starts_with("/*"));
        let found = found.ok_or_else(|| unreadable(rest))?;
        let kind = KINDS.into_iter().find(|(group, _)| found.name(group).is_some()).map(|it| it.1);
        let (text, after) = rest.split_at(found[0].len());
        if before == Some(Kind::Number) && kind == Some(Kind::Name) {
            return Err(Refusal::invalid(format!(
                "a number runs into `{text}`; write it in digits"
            )));
        }
        if let Some(kind) = kind {
            // Words and quotes that touch can mean something else, as `E'…'` and `U&"…"` do.
            let touches = before.is_some_and(|it| it == Kind::Sign || kind == Kind::Sign)
                && !text.starts_with(['\'', '"']);
            tokens.push(Token { kind, text, touches });
        }
        (rest, before) = (after, kind);
    }
    while tokens.pop_if(|last| last.text == ";").is_some() {}
    check_shape(&tokens).map(|()| tokens)
}

fn unreadable(rest: &str) -> Refusal {
    let start: String = rest.chars().take(20).collect();
    Refusal::invalid(if rest.starts_with(['\'', '"']) || rest.starts_with("/*") {
        format!("the quote or comment that starts at {start:?} is not closed, or holds a NUL")
    } else {
        format!(
            "the query cannot be read from {start:?}: use 'text' and \"names\", and no parameters"
        )
    })
}

/// The query is run inside another, so it must not be able to close that one's parenthesis.
fn check_shape(tokens: &[Token<'_>]) -> Result<(), Refusal> {
    let refuse = |reason: &str| Err(Refusal::invalid(reason));
    let opens = |word| tokens.first().is_some_and(|first| first.text.eq_ignore_ascii_case(word));
    if !["select", "with", "values", "("].into_iter().any(opens) {
        return refuse("a query must be a SELECT, which may start with WITH");
    }
    let mut depth = 0_i32;
    for token in tokens {
        depth += i32::from(token.text == "(") - i32::from(token.text == ")");
        if token.text == ";" {
            return refuse("give one statement at a time");
        } else if token.kind == Kind::Name && token.text.len() > LONGEST_NAME {
            return refuse("a name may have at most 63 bytes");
        } else if depth < 0 {
            break;
        }
    }
    if depth == 0 { Ok(()) } else { refuse("the parentheses do not match") }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const PIECES: &str = r#"(runs|E|U|1|1e|\.|'a'|"b"|'|"|--|/\*|\*/|[-*/&;,()\\$\x00é \n]){0,8}"#;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_query_that_is_written_out_afresh_has_the_same_tokens(rest in PIECES) {
            let query = format!("SELECT {rest}");
            if let Ok(tokens) = read(&query) {
                let written = tokens.iter().flat_map(|it| [if it.touches { "" } else { " " }, it.text]);
                let written = String::from_iter(written);
                let parts = |all: &[Token<'_>]| Vec::from_iter(all.iter().map(|it| (it.kind, it.text.to_owned())));
                prop_assert_eq!(parts(&read(&written).unwrap()), parts(&tokens));
            }
        }
    }
}
