//! Tells what retention and erasure did from tampering: only they have a signed decision to show.

use std::collections::{BTreeMap, BTreeSet};

use fleetward_proto::{Decision, LedgerEntry, LedgerMark};
use prost::Message;

use super::{Fault, Hash, Problem};

/// What is gone from one chain. It grows with the entries erased, not with the chain.
#[derive(Default)]
pub(super) struct Losses {
    /// The entries up to this one were not in the export.
    pub(super) skipped: u64,
    /// The hash that each entry has now, where that is not the hash which was signed.
    pub(super) changed: BTreeMap<u64, Hash>,
}

/// What the decisions read so far say may be gone.
#[derive(Default)]
pub(super) struct Edits {
    expired: BTreeMap<String, u64>,
    erased: BTreeSet<(String, u64, String)>,
}

impl Edits {
    /// If one of these entries is forged, its chain fails, and so does the ledger.
    pub(super) fn read(&mut self, entries: &[LedgerEntry]) {
        let edits = entries.iter().filter_map(|it| Decision::decode(&*it.body).ok()?.ledger_edit);
        for edit in edits {
            for LedgerMark { chain, entry, .. } in edit.expired {
                let through = self.expired.entry(chain).or_default();
                *through = entry.max(*through);
            }
            self.erased.extend(edit.erased.into_iter().map(|it| (it.chain, it.entry, it.hash)));
        }
    }

    /// The first loss that no decision accounts for.
    pub(super) fn unexplained(&self, chain: &str, losses: &Losses) -> Option<Fault> {
        let expired = self.expired.get(chain).copied().unwrap_or_default();
        if losses.skipped > expired {
            return Some(Fault::new(chain, expired + 1..=losses.skipped, Problem::Missing));
        }
        let (&number, _) = losses.changed.iter().find(|(number, hash)| {
            !self.erased.contains(&(chain.to_owned(), **number, hex::encode(hash)))
        })?;
        Some(Fault::new(chain, number..=number, Problem::Edited))
    }
}

/// Says that an entry now has this body.
pub fn erased(chain: &str, number: u64, body: &[u8]) -> LedgerMark {
    let hash = hex::encode(super::entry_hash(number, body));
    LedgerMark { chain: chain.into(), entry: number, hash }
}
