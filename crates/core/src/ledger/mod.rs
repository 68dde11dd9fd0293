//! The arithmetic of the signed ledger. `docs/ledger.md` gives the formats.
//!
//! Decisions are numbered within a chain and hashed with [`entry_hash`]. A [`Signer`] seals each
//! batch with a header that holds its Merkle root and the hash of the header before. A
//! [`Verifier`] checks whole chains, and [`proof`] one decision.

mod edits;
mod fault;
mod header;
mod keys;
mod merkle;
pub mod proof;
mod verifier;

pub use self::edits::erased;
pub use self::fault::{Fault, Problem};
pub use self::header::Signer;
pub use self::keys::{KeyError, KeyRing, PublicKeys};
pub use self::merkle::{Hash, entry_hash};
pub use self::verifier::{Report, Verifier};

/// The most entries under one header. It bounds the work of a proof, and a verifier's memory.
pub const MAX_BATCH: usize = 1024;

/// The chain of the gate's rulings and operators' acts.
pub const CONTROL_CHAIN: &str = "control";

/// The chain of the decisions that came through one partition of the log.
pub fn partition_chain(partition: u32) -> String {
    format!("partition-{partition}")
}
