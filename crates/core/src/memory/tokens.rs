//! The values in a text that can be followed from one event to another, however they are written.

use std::sync::LazyLock;

use regex::Regex;

/// A long number is followed by each stretch of this many digits, so that neither its grouping nor
/// a number written next to it matters.
const DIGITS: usize = 8;
const SHORTEST_NAME: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Email,
    /// A host, or a host with a path.
    Place,
    Digits,
    /// A word with a digit or a joiner in it, such as `acct_9f3k`.
    Name,
    Word,
}

/// Calls `found` with each token, in lower case. Names and words come in the order of the text.
pub(super) fn each(text: &str, mut found: impl FnMut(Kind, &str)) {
    let mut text = text.to_lowercase();
    text.retain(|it| !matches!(it, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}'));
    numbers(&text, &mut found);
    for chunk in text.split(|it: char| !it.is_alphanumeric() && !"@._-+%/:~".contains(it)) {
        if chunk.contains('.') {
            addresses(chunk, &mut found);
        }
        let words = chunk.split(|it: char| !it.is_alphanumeric() && !matches!(it, '_' | '-'));
        for word in words.map(trim).filter(|word| !word.is_empty()) {
            if is_name(word) {
                found(Kind::Name, &word.replace(['_', '-'], ""));
            } else {
                found(Kind::Word, word);
            }
        }
    }
}

fn numbers(text: &str, found: &mut impl FnMut(Kind, &str)) {
    // A date is matched only to step over it.
    static NUMBERS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?-u)\b(?:19|20)\d\d-[01]\d-[0-3]\d\b|\d(?:(?u:[ ().\u{a0}\u{202f}-]){0,2}\d){7,}",
        )
        .expect("the pattern is valid")
    });
    for number in NUMBERS.find_iter(text).map(|it| it.as_str()).filter(|it| !is_date(it)) {
        let digits: String = number.chars().filter(char::is_ascii_digit).collect();
        let stretches = (0..).map_while(|start| digits.get(start..start + DIGITS));
        stretches.for_each(|stretch| found(Kind::Digits, stretch));
    }
}

fn is_date(number: &str) -> bool {
    matches!(
        number.as_bytes(),
        [b'1', b'9', _, _, b'-', _, _, b'-', _, _] | [b'2', b'0', _, _, b'-', _, _, b'-', _, _]
    )
}

fn addresses(chunk: &str, found: &mut impl FnMut(Kind, &str)) {
    let address = trim(chunk.split_once("://").map_or(chunk, |(_, rest)| rest));
    let (authority, path) = address.split_once('/').unwrap_or((address, ""));
    // What stands before a URL's host is a login, and no address.
    let mailboxes = if chunk.contains("://") { path } else { address };
    for piece in mailboxes.split(['/', ':']).map(trim) {
        match piece.rsplit_once('@') {
            Some((_, domain)) if is_host(domain) => found(Kind::Email, piece),
            _ => {}
        }
    }
    // Many people share a mail domain, so it says nothing of one address. In a URL it is the host.
    let may_have_a_user =
        chunk.contains("://") || address.contains([':', '/']) && !chunk.starts_with("mailto:");
    let hosts = authority.split(':').filter_map(|piece| match piece.rsplit_once('@') {
        Some((_, host)) => may_have_a_user.then_some(host),
        None => Some(piece),
    });
    for host in hosts.map(trim).filter(|host| is_host(host)).take(2) {
        let host = host.strip_prefix("www.").unwrap_or(host);
        found(Kind::Place, host);
        if !path.is_empty() {
            found(Kind::Place, &format!("{host}/{path}"));
        }
    }
}

fn is_host(text: &str) -> bool {
    let has_domain = |(_, top): (&str, &str)| top.len() > 1 && top.starts_with(char::is_alphabetic);
    text.rsplit_once('.').is_some_and(has_domain) || text.parse::<std::net::Ipv4Addr>().is_ok()
}

/// An account number is left to [`numbers`], which sees through its grouping.
fn is_name(word: &str) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let is_number = digits >= DIGITS && word.chars().filter(|it| it.is_alphabetic()).count() <= 6;
    let is_a_group = word.len() == SHORTEST_NAME && digits == 2;
    word.len() >= SHORTEST_NAME
        && (digits > 0 || word.contains(['_', '-']))
        && !is_a_group
        && !(is_number && has_a_stretch(word))
}

fn has_a_stretch(word: &str) -> bool {
    let runs = word.split(|it: char| !it.is_ascii_digit() && it != '-');
    runs.map(|run| run.bytes().filter(u8::is_ascii_digit).count()).any(|digits| digits >= DIGITS)
}

fn trim(text: &str) -> &str {
    text.trim_matches(|it: char| !it.is_alphanumeric())
}
