//! The Merkle tree of RFC 6962, built from the leaves up.

use sha2::{Digest, Sha256};

pub type Hash = [u8; 32];

const LEAF: u8 = 0;
const NODE: u8 = 1;

/// The number is hashed too, so that an entry which has been moved gives itself away.
pub fn entry_hash(number: u64, body: &[u8]) -> Hash {
    let hash = Sha256::new_with_prefix([LEAF]).chain_update(number.to_be_bytes());
    hash.chain_update(body).finalize().into()
}

fn node(left: &Hash, right: &Hash) -> Hash {
    Sha256::new_with_prefix([NODE]).chain_update(left).chain_update(right).finalize().into()
}

/// A last hash with no sibling moves up as it is.
fn level_above(level: &[Hash]) -> Vec<Hash> {
    let (pairs, odd) = level.as_chunks();
    pairs.iter().map(|[left, right]| node(left, right)).chain(odd.iter().copied()).collect()
}

pub(super) fn root(leaves: &[Hash]) -> Hash {
    match leaves {
        [] => Sha256::digest([]).into(),
        [root] => *root,
        _ => root(&level_above(leaves)),
    }
}

/// The siblings on the way from a leaf to the root.
pub(super) fn path(leaves: &[Hash], mut index: usize) -> Vec<Hash> {
    let (mut level, mut path) = (leaves.to_vec(), Vec::new());
    while level.len() > 1 {
        path.extend(level.get(index ^ 1));
        (level, index) = (level_above(&level), index / 2);
    }
    path
}

/// The root that `path` leads to from leaf `index` of `0..=last`, unless it has the wrong length.
pub(super) fn climb(leaf: Hash, mut index: u64, mut last: u64, path: &[Hash]) -> Option<Hash> {
    let (mut hash, mut path) = (leaf, path.iter());
    while last > 0 {
        if index % 2 == 1 {
            hash = node(path.next()?, &hash);
        } else if index < last {
            hash = node(&hash, path.next()?);
        }
        (index, last) = (index / 2, last / 2);
    }
    path.next().is_none().then_some(hash)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As the RFC defines it: split at the largest power of two that is less than the length.
    fn root_from_the_top(leaves: &[Hash]) -> Hash {
        if let [leaf] = leaves {
            return *leaf;
        }
        let (left, right) = leaves.split_at(leaves.len().next_power_of_two() / 2);
        node(&root_from_the_top(left), &root_from_the_top(right))
    }

    #[test]
    fn every_leaf_of_every_tree_leads_to_the_root_of_the_rfc() {
        for last in 0..34 {
            let leaves: Vec<_> = (0..=last).map(|number| entry_hash(number, b"")).collect();
            let expected = root_from_the_top(&leaves);
            assert_eq!(root(&leaves), expected);
            for (index, leaf) in leaves.iter().enumerate() {
                let mut path = path(&leaves, index);
                assert_eq!(climb(*leaf, index as u64, last, &path), Some(expected));
                path.push(expected);
                assert_eq!(climb(*leaf, index as u64, last, &path), None);
            }
        }
    }
}
