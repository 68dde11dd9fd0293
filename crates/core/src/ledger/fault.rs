//! What can be wrong with a ledger, and where.

use std::fmt;
use std::ops::RangeInclusive;

use fleetward_proto::LedgerHeader;
use serde::{Serialize, Serializer};

/// The first thing that is wrong in a chain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
pub struct Fault {
    pub chain: String,
    /// The entries that it lies within.
    pub first: u64,
    pub last: u64,
    pub problem: Problem,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("missing")]
    Missing,
    #[error("more than one row has this number")]
    Repeated,
    #[error("edited or moved: the bytes do not match their hash")]
    Edited,
    #[error("edited or moved: the hashes do not lead to the signed root")]
    WrongRoot,
    #[error("no header signs this")]
    Unsigned,
    #[error("the header does not follow from the one before")]
    Unlinked,
    #[error("forged: the signature is wrong")]
    BadSignature,
    #[error("signed with the key {0}, which is not among the trusted ones")]
    UnknownKey(String),
    #[error("the `decisions` view differs from the signed bytes in `{0}`")]
    ViewDiffers(String),
    #[error("cut off: a head shows that the chain went this far")]
    CutOff,
    #[error("rewritten at or before this place: a head differs from the header that is here")]
    Rewritten,
    #[error("the signed bytes are not a decision")]
    Unreadable,
}

impl Fault {
    pub(super) fn new(chain: &str, entries: RangeInclusive<u64>, problem: Problem) -> Self {
        let (first, last) = entries.into_inner();
        Self { chain: chain.into(), first, last, problem }
    }

    pub(super) fn in_batch(header: &LedgerHeader, problem: Problem) -> Self {
        Self::new(&header.chain, header.first..=header.last, problem)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { chain, first, last, problem } = self;
        if first == last {
            write!(f, "chain {chain}, entry {first}: {problem}")
        } else {
            write!(f, "chain {chain}, entries {first} to {last}: {problem}")
        }
    }
}

impl Serialize for Problem {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
