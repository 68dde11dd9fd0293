//! The small notations inside the knowledge files. Each is a string of items separated by spaces.

use serde::Deserialize;

/// A set of words.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "String")]
pub struct Words(Vec<String>);

impl From<String> for Words {
    fn from(text: String) -> Self {
        let mut words: Vec<String> = text.split_whitespace().map(str::to_owned).collect();
        words.sort_unstable();
        Self(words)
    }
}

impl Words {
    pub fn contains(&self, word: &str) -> bool {
        self.0.binary_search_by(|known| known.as_str().cmp(word)).is_ok()
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}

/// Terms that must all match, such as `^push -f|--force|+*`.
///
/// A flag matches anywhere. Operands match in order, and one marked `^` must be the very next.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "String")]
pub struct Pattern(Vec<Term>);

#[derive(Clone, Debug)]
struct Term {
    anchored: bool,
    flags: Vec<String>,
    operands: Vec<String>,
}

impl From<String> for Pattern {
    fn from(text: String) -> Self {
        let term = |term: &str| {
            let choices = term.trim_start_matches('^').split('|').map(str::to_owned);
            let (flags, operands) = choices.partition(|choice| choice.starts_with('-'));
            Term { anchored: term.starts_with('^'), flags, operands }
        };
        Self(text.split_whitespace().map(term).collect())
    }
}

impl Pattern {
    pub fn matches(&self, mut operands: &[&str], has_flag: impl Fn(&str) -> bool) -> bool {
        self.0.iter().all(|term| {
            if term.flags.iter().any(|flag| has_flag(flag)) {
                return true;
            }
            let reach = if term.anchored { 1 } else { operands.len() };
            let fits = |operand: &&str| term.operands.iter().any(|choice| glob(choice, operand));
            operands
                .iter()
                .take(reach)
                .position(fits)
                .map(|at| operands = &operands[at + 1..])
                .is_some()
        })
    }
}

/// Which of a program's arguments play a role.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Picks(pub Vec<Pick>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pick {
    /// `$2`: one operand. Held here counting from zero.
    Operand(usize),
    /// `$2..`: the operands from there on, or for a command, all the arguments from there on.
    From(usize),
    /// `last`
    Last,
    /// `..last`: every operand before the last.
    BeforeLast,
    /// `-o`: the flag's value.
    Flag(String),
    /// `-m..`: the flag's value and all the arguments after it.
    FromFlag(String),
    /// `of=` or `@`: the rest of any argument that starts so.
    Prefix(String),
    /// `stdin`: nothing, since a program that is given no script reads its input anyway.
    Stdin,
}

impl TryFrom<String> for Picks {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let pick = |item: &str| {
            let (start, onwards) =
                item.strip_suffix("..").map_or((item, false), |start| (start, true));
            let position =
                start.strip_prefix('$').and_then(|n| n.parse::<usize>().ok()?.checked_sub(1));
            Ok(match (item, position) {
                (_, Some(at)) if onwards => Pick::From(at),
                (_, Some(at)) => Pick::Operand(at),
                ("last", _) => Pick::Last,
                ("..last", _) => Pick::BeforeLast,
                ("stdin", _) => Pick::Stdin,
                _ if item.starts_with('-') && onwards => Pick::FromFlag(start.to_owned()),
                _ if item.starts_with('-') => Pick::Flag(item.to_owned()),
                _ if item.ends_with(['=', '@']) => Pick::Prefix(item.to_owned()),
                _ => {
                    return Err(format!(
                        "`{item}` picks no argument: use $1, $1.., last, ..last, a flag or `key=`"
                    ));
                }
            })
        };
        text.split_whitespace().map(pick).collect::<Result<_, _>>().map(Self)
    }
}

/// Paths such as `/var/lib|backups/**`: for each path its parts, and for each part its alternatives.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
pub struct PathPatterns(pub Vec<Vec<Vec<String>>>);

impl From<String> for PathPatterns {
    fn from(text: String) -> Self {
        let part = |part: &str| part.split('|').map(str::to_owned).collect();
        let path = |path: &str| path.split('/').filter(|part| !part.is_empty()).map(part).collect();
        let homes = |written: &str| match written.strip_prefix('~') {
            Some(rest) => {
                vec![path(&format!("/home|Users/*{rest}")), path(&format!("/root{rest}"))]
            }
            None => vec![path(written)],
        };
        Self(text.split_whitespace().flat_map(homes).collect())
    }
}

/// Matches `*`, `?` and `[...]` (taken as `?`), ignoring ASCII case, in time bounded by the product of the lengths.
pub fn glob(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern.as_bytes(), text.as_bytes());
    let mut last_star: Option<(&[u8], &[u8])> = None;
    loop {
        match (pattern, text) {
            ([], []) | ([b'*'], _) => return true,
            ([b'*', after @ ..], _) => (pattern, last_star) = (after, Some((after, text))),
            ([b'[', class @ ..], [_, rest @ ..]) => {
                let end = class.iter().position(|&byte| byte == b']').map_or(0, |at| at + 1);
                (pattern, text) = (&class[end..], rest);
            }
            ([want, after @ ..], [got, rest @ ..])
                if *want == b'?' || want.eq_ignore_ascii_case(got) =>
            {
                (pattern, text) = (after, rest);
            }
            _ => match last_star {
                Some((after, [_, rest @ ..])) => {
                    (pattern, text, last_star) = (after, rest, Some((after, rest)))
                }
                _ => return false,
            },
        }
    }
}
