//! Tells a secret that is written out from code or prose that only speaks of one.

use std::ops::Range;

use super::names::{self, Kind};
use super::scan::{
    at_line_end, has_digit, in_sight, is_blank, is_name, is_one_of, is_quote, is_word, leading,
    looks_random, skip, within,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    /// `?name=value`
    Query,
    /// `name=value`
    Tight,
    /// `name = value`
    Spaced,
    /// `name: value`
    Colon,
    /// `--name value`
    Flag,
    /// `<name>value`
    Element,
}

pub(super) struct Assignment<'a> {
    /// The text up to the name.
    pub(super) before: &'a [u8],
    pub(super) name: &'a [u8],
    pub(super) kind: Kind,
    pub(super) syntax: Syntax,
}

#[rustfmt::skip]
const KEYWORDS: &[&str] = &[
    "true", "false", "yes", "no", "on", "off", "none", "null", "nil", "undefined", "required",
    "optional", "include", "omit", "inherit", "read", "write", "str", "string", "bytes", "text",
    "int", "bool", "boolean", "number", "any", "object", "secretstr",
];

const SCHEMES: &[&str] = &[
    "bearer",
    "basic",
    "token",
    "digest",
    "negotiate",
    "apikey",
    "api-key",
    "key",
    "bot",
    "oauth",
];

impl Assignment<'_> {
    /// `rest` is what follows the separator.
    pub(super) fn secret(&self, rest: &[u8]) -> Option<Range<usize>> {
        let value = skip(rest, is_blank);
        if value.len() < rest.len() && matches!(self.syntax, Syntax::Tight | Syntax::Query) {
            return None;
        }
        let value = past_type(value);
        let secret = match opening_quote(value) {
            // In a query, a quote closes the URL.
            Some(_) if self.syntax == Syntax::Query => return None,
            Some((start, quote)) => self.quoted(&value[start..], quote).map(|n| start..start + n),
            None => self.header(value).or_else(|| self.bare(value)).map(|length| 0..length),
        };
        Some(within(rest, value, secret?))
    }

    fn quoted(&self, content: &[u8], quote: &[u8]) -> Option<usize> {
        let start = &content[..quoted_length(in_sight(content), quote)];
        // In `input("Password: ")` the quote closes a string and opens none.
        let closes = matches!(start, [b' ' | b')' | b',' | b';' | b']' | b'}' | b'.' | b'+', ..]);
        if closes && !looks_random(leading(start, |byte| byte != b' ')) || is_exempt(start) {
            return None;
        }
        let spaces = start.iter().filter(|byte| **byte == b' ').count();
        let secret = match self.kind {
            // A sentence is a message about the secret.
            Kind::Secret => spaces < 2 || !start[0].is_ascii_uppercase(),
            Kind::Token => spaces == 0 && self.is_token(start),
            Kind::Key => names::is_key_variable(self.name, start),
            Kind::Authorization => {
                let credentials = start.rsplit(|byte| *byte == b' ').next()?;
                !is_exempt(credentials) && !is_one_of(credentials, SCHEMES)
            }
            Kind::Cookie => start.contains(&b'='),
        };
        secret.then(|| quoted_length(content, quote))
    }

    /// A header's value has spaces in it, so it runs to the end of its line or string.
    fn header(&self, value: &[u8]) -> Option<usize> {
        let first = leading(in_sight(value), |byte| is_name(byte) || byte == b'.');
        let credentials = match (self.kind, &value[first.len()..]) {
            (Kind::Cookie, [b'=', credentials @ ..]) => credentials,
            (Kind::Authorization, [b' ', credentials @ ..]) if is_one_of(first, SCHEMES) => {
                credentials
            }
            _ => return None,
        };
        if is_placeholder(credentials) || at_line_end(credentials) || is_quote(credentials[0]) {
            return None;
        }
        let ends = |rest: &[u8]| match (self.before.last(), rest) {
            _ if at_line_end(rest) => true,
            (Some(&opened), [b'\\', quote, ..] | [quote, ..])
                if is_quote(opened) && *quote == opened =>
            {
                true
            }
            // Only parameters carry on past a space.
            (_, [b' ' | b'"' | b'\'' | b'\\', ..]) => {
                self.kind == Kind::Authorization && !is_one_of(first, &["digest", "oauth"])
            }
            _ => false,
        };
        (first.len() + 1..=value.len()).find(|end| ends(&value[*end..]))
    }

    fn bare(&self, value: &[u8]) -> Option<usize> {
        let start = &value[..self.bare_length(in_sight(value))];
        if is_exempt(start) || start == self.name {
            return None;
        }
        let after = &value[start.len()..];
        // A shell has no members or calls, unlike the keyword arguments that look like it.
        let may_be_code =
            !self.is_shell() || matches!(after, [b',' | b')' | b']' | b'"' | b'\'', ..]);
        let secret = match (self.kind, self.syntax) {
            (_, Syntax::Query) => true,
            (Kind::Key, _) => names::is_key_variable(self.name, start) && !is_expression(start),
            _ if may_be_code && is_expression(start) => false,
            (Kind::Cookie | Kind::Authorization, _) => looks_random(start),
            (Kind::Token, _) if !self.is_token(start) => false,
            _ if start.iter().all(|byte| byte.is_ascii_alphabetic() || *byte == b'_') => {
                looks_random(start) || self.is_literal_word(start, after)
            }
            _ => true,
        };
        secret.then(|| self.bare_length(value))
    }

    fn bare_length(&self, value: &[u8]) -> usize {
        let ends = |rest: &[u8]| match rest {
            [b'&' | b'#', ..] if self.syntax == Syntax::Query => true,
            // Punctuation is part of a password unless it ends the phrase or starts the next pair.
            [b'&' | b';' | b',' | b')' | b']' | b'}' | b'>', next @ ..] => {
                let word = leading(next, is_name);
                word.is_empty() || matches!(next.get(word.len()), Some(b'=' | b':'))
            }
            [b'<', b'/', ..] | [b'\\', ..] | [] => true,
            [byte, ..] => *byte <= b' ' || is_quote(*byte),
        };
        (0..value.len()).find(|end| ends(&value[*end..])).unwrap_or(value.len())
    }

    fn is_token(&self, value: &[u8]) -> bool {
        let is_path = value.starts_with(b"/") && !looks_random(value);
        let is_long = value.len() >= 16 || value.len() >= 6 && has_digit(value);
        !is_path && (is_long || self.is_shell())
    }

    fn is_shell(&self) -> bool {
        self.syntax == Syntax::Flag
            || self.syntax == Syntax::Tight
                && (names::is_variable(self.name) || self.name.starts_with(b"--"))
    }

    /// A plain word may be the secret, a variable that holds it, or the start of a sentence.
    fn is_literal_word(&self, word: &[u8], after: &[u8]) -> bool {
        let ending = |text: &'_ [u8]| text.last_chunk::<3>().map(|end| end.map(|byte| byte | 0x20));
        let is_namesake = ending(word) == ending(self.name);
        let is_argument = matches!(after, [b',' | b')', ..]);
        match self.syntax {
            // Usage texts write `--password PASSWORD`, and prose "pass --token to log in".
            Syntax::Flag => {
                word.len() > 4 && !names::is_variable(word) && !is_one_of(word, &["option"])
            }
            _ if self.is_shell() => !is_argument,
            Syntax::Element | Syntax::Query => true,
            _ if is_namesake || self.kind == Kind::Token && word.contains(&b'_') => false,
            Syntax::Tight => !is_argument,
            Syntax::Colon => {
                at_line_end(after) || after.first().is_some_and(|byte| is_quote(*byte))
            }
            Syntax::Spaced => {
                let is_member = matches!(self.before.last(), Some(b'.' | b'"' | b'\''));
                at_line_end(after) && !word.contains(&b'_') && !is_member
            }
        }
    }
}

/// Steps over the annotation in `password: str = "..."`.
fn past_type(value: &[u8]) -> &[u8] {
    let word = leading(in_sight(value), |byte| is_word(byte) || byte == b'&');
    value[word.len()..].strip_prefix(b" = ").unwrap_or(value)
}

/// Where the content starts, and the quote with any backslashes that JSON has put before it.
fn opening_quote(value: &[u8]) -> Option<(usize, &[u8])> {
    let prefix = usize::from(matches!(value, [b'b' | b'r' | b'u' | b'f', b'"' | b'\'', ..]));
    let end = prefix + leading(&value[prefix..], |byte| byte == b'\\').len();
    is_quote(*value.get(end)?).then(|| (end + 1, &value[prefix..=end]))
}

/// Up to the closing quote, or to the end of the line in a text that was cut short.
fn quoted_length(content: &[u8], quote: &[u8]) -> usize {
    let (escapes, mut backslashes) = (quote.len() - 1, 0);
    for (index, byte) in content.iter().enumerate() {
        // Each level of JSON doubles the backslashes, so that is what an escaped one weighs.
        if *byte == quote[escapes] && backslashes % (2 * quote.len()) == escapes {
            return index - escapes;
        } else if *byte == b'\n' {
            return index;
        }
        backslashes = if *byte == b'\\' { backslashes + 1 } else { 0 };
    }
    content.len()
}

fn is_exempt(value: &[u8]) -> bool {
    is_placeholder(value)
        || is_one_of(value, KEYWORDS)
        || !value.iter().any(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii())
}

/// `$NAME`, `${name}`, `{name}`, `<name>`, `%s`, stars, or our own marker.
pub(super) fn is_placeholder(value: &[u8]) -> bool {
    match value {
        [] | [b'{' | b'<' | b'[', ..] | [b'$' | b'#', b'{' | b'(', ..] | [b'*', b'*', ..] => true,
        [b'%', b's' | b'r'] | [b'%', b'(', ..] => true,
        [b'$', rest @ ..] => {
            let name = leading(in_sight(rest), is_word);
            !name.is_empty()
                && (!has_digit(name) || names::is_variable(name))
                && rest.get(name.len()) != Some(&b'$')
        }
        _ => false,
    }
}

/// A call, an index or a member: `get_password()`, `tokens[i]`, `self.key`.
fn is_expression(value: &[u8]) -> bool {
    let value = value.strip_prefix(b"&").or(value.strip_prefix(b"*")).unwrap_or(value);
    let path = leading(value, |byte| is_word(byte) || byte == b'.');
    let is_code = !path.first().is_some_and(u8::is_ascii_digit)
        && !path.split(|byte| *byte == b'.').any(looks_random);
    match &value[path.len()..] {
        [b'(' | b'[' | b'<', ..] | [b':', b':', ..] | [b'-', b'>', ..] | [b'?', b'.', ..] => {
            is_code
        }
        [] | [b',' | b':', ..] => {
            is_code && path.windows(2).any(|pair| pair[0] == b'.' && !pair[1].is_ascii_digit())
        }
        [first, ..] => path.is_empty() && matches!(first, b'-' | b'='),
    }
}
