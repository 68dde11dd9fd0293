//! Ids that derive from their cause, so that work done twice is stored once.

use fleetward_proto::Event;
use sha2::{Digest, Sha256};
use xxhash_rust::xxh3::Xxh3Default;

const ID_BYTES: usize = 12;

/// `kind` and a hash of `cause`, such as `esc_5d41402abc4b2a76b9719d91`.
pub fn derive(kind: &str, cause: &[&str]) -> String {
    let mut hash = Sha256::new();
    for part in std::iter::once(&kind).chain(cause) {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    format!("{kind}_{}", hex::encode(&hash.finalize()[..ID_BYTES]))
}

/// Tells apart calls that their sender gave one id, so that only a true repeat is taken for one.
/// It is 0 for any other event.
pub fn variant(event: &Event) -> i64 {
    if !event.is_call() {
        return 0;
    }
    let mut hash = Xxh3Default::new();
    let args = event.args.as_ref().map_or("", |args| &args.text);
    for part in [&event.tool, &event.model, args] {
        hash.update(&(part.len() as u64).to_le_bytes());
        hash.update(part.as_bytes());
    }
    [event.tokens(), event.cost_micros.unwrap_or(0)]
        .iter()
        .for_each(|estimate| hash.update(&estimate.to_le_bytes()));
    hash.digest().cast_signed()
}

#[cfg(test)]
mod tests {
    use super::derive;

    #[test]
    fn parts_cannot_run_into_each_other() {
        assert_eq!(derive("fnd", &["ab", "c"]), derive("fnd", &["ab", "c"]));
        assert_ne!(derive("fnd", &["ab", "c"]), derive("fnd", &["a", "bc"]));
    }
}
