//! Splits Python, JavaScript and similar languages into tokens, so that strings and comments are not taken for calls.

use crate::review::UNKNOWN;
use crate::shell::unescape;

#[derive(Debug, PartialEq, Eq)]
pub enum Token<'a> {
    Name(&'a str),
    /// A string's value, with what is interpolated into it marked as unknown.
    Text(String),
    Mark(char),
}

pub fn tokenize(mut rest: &str) -> Vec<Token<'_>> {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let mut tokens = Vec::new();
    while let Some(first) = rest.chars().next() {
        let taken;
        // After a value, `//` is Python's division.
        let is_comment = first == '#'
            || (rest.starts_with("//")
                && matches!(tokens.last(), None | Some(Token::Mark('\n' | ';' | '{'))));
        if is_comment {
            (_, rest) = rest.split_at(rest.find('\n').unwrap_or(rest.len()));
        } else if matches!(first, '"' | '\'' | '`') {
            let prefix = tokens.pop_if(|last| {
                matches!(last, Token::Name("f" | "r" | "b" | "u" | "rf" | "fr" | "rb"))
            });
            (taken, rest) = string(rest, first);
            let interpolates =
                first == '`' || matches!(prefix, Some(Token::Name(prefix)) if prefix.contains('f'));
            tokens.push(Token::Text(unescape(&if interpolates {
                mask_fields(taken)
            } else {
                taken.to_owned()
            })));
        } else if is_name(first) {
            (taken, rest) = rest.split_at(rest.find(|c| !is_name(c)).unwrap_or(rest.len()));
            tokens.push(Token::Name(taken));
        } else {
            (_, rest) = rest.split_at(first.len_utf8());
            if first == '\n' || !first.is_whitespace() {
                tokens.push(Token::Mark(first));
            }
        }
    }
    tokens
}

/// Splits off the string that starts the text. A stray quote, as in a regular expression, ends with its line.
fn string(text: &str, quote: char) -> (&str, &str) {
    let triple = ["\"\"\"", "'''"].iter().any(|triple| text.starts_with(triple));
    let (delimiter, body) = text.split_at(if triple { 3 } else { 1 });
    let mut chars = body.char_indices();
    while let Some((at, c)) = chars.next() {
        let (inside, rest) = body.split_at(at);
        if c == '\\' {
            chars.next();
        } else if let Some(rest) = rest.strip_prefix(delimiter) {
            return (inside, rest);
        } else if c == '\n' && !triple && quote != '`' {
            return (inside, rest);
        }
    }
    (body, "")
}

/// Replaces each `{field}` or `${field}` with the mark for unknown text.
pub fn mask_fields(template: &str) -> String {
    let mut pieces = template.split('{');
    let mut masked = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        if masked.ends_with('$') {
            masked.pop();
        }
        masked.push(UNKNOWN);
        masked += piece.split_once('}').map_or(piece, |(_, after)| after);
    }
    masked
}
