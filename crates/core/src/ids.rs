//! Ids that derive from their cause, so that work done twice is stored once.

use sha2::{Digest, Sha256};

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

#[cfg(test)]
mod tests {
    use super::derive;

    #[test]
    fn parts_cannot_run_into_each_other() {
        assert_eq!(derive("fnd", &["ab", "c"]), derive("fnd", &["ab", "c"]));
        assert_ne!(derive("fnd", &["ab", "c"]), derive("fnd", &["a", "bc"]));
    }
}
