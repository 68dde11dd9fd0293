//! Names that a server's parser may read otherwise than ours.

use std::collections::HashSet;

use crate::json::Object;

/// A key that another parser may take for an earlier one, or for one of `known` that it is not.
pub fn ambiguous_key<'a>(object: &'a Object<'_>, known: &[&str]) -> Option<&'a str> {
    let resembled: HashSet<_> = known.iter().map(|name| fold(name)).collect();
    let (known, mut seen): (HashSet<_>, _) = (known.iter().copied().collect(), HashSet::new());
    object.members().map(|(key, _)| key).find(|key| {
        if known.contains(key) {
            return !seen.insert((*key).to_owned());
        }
        let folded = fold(key);
        resembled.contains(&folded) || !seen.insert(folded)
    })
}

/// A name as the laxest reader sees it. Go ignores case, by which `ſ` is `s`, C stops at a NUL, and
/// some drop half a surrogate pair.
pub fn fold(name: &str) -> String {
    let name = name.split('\0').next().unwrap_or_default().replace(char::REPLACEMENT_CHARACTER, "");
    name.trim().to_uppercase().to_lowercase()
}
