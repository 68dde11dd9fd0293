//! Names with wildcards, for agents, tools and models.

use std::borrow::Cow;

use serde::Deserialize;

/// A name in which `*` stands for any text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern {
    written: String,
    folded: String,
}

impl TryFrom<String> for Pattern {
    type Error = &'static str;

    fn try_from(written: String) -> Result<Self, Self::Error> {
        if written.trim().is_empty() {
            return Err("a name must not be empty");
        }
        Ok(Self { folded: fold(&written).into_owned(), written })
    }
}

impl Pattern {
    /// For granting: only the name as it is spelt.
    pub fn admits(&self, name: &str) -> bool {
        matches(&self.written, name)
    }

    /// For restricting: any spelling of the name, which has been through [`fold`].
    pub fn covers(&self, folded: &str) -> bool {
        matches(&self.folded, folded)
    }

    /// Orders patterns that match one name: a whole name first, then the one that spells out most.
    pub fn precision(&self) -> (bool, usize) {
        (!self.written.contains('*'), self.written.bytes().filter(|byte| *byte != b'*').count())
    }
}

/// The one form of all spellings that a lenient host would take for the same name.
pub(super) fn fold(name: &str) -> Cow<'_, str> {
    let name = name.trim();
    if name.bytes().any(|byte| byte.is_ascii_uppercase() || !byte.is_ascii()) {
        name.to_lowercase().into()
    } else {
        name.into()
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(head).and_then(|name| name.strip_suffix(tail));
    between.is_some_and(|between| {
        middle.split('*').try_fold(between, |left, part| Some(left.split_once(part)?.1)).is_some()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text() {
        for (pattern, name) in [("*", ""), ("crm.*", "crm.a.b"), ("*_x", "a_x"), ("a*b*c", "abbc")]
        {
            assert!(matches(pattern, name), "{pattern} {name}");
        }
        for (pattern, name) in [("a", "ab"), ("crm.*", "crm"), ("a*a", "a"), ("a*b*c*d", "acbd")] {
            assert!(!matches(pattern, name), "{pattern} {name}");
        }
    }
}
