//! Appending decisions to their chains.

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use fleetward_core::ledger::{Hash, MAX_BATCH, Signer, entry_hash};
use fleetward_proto::{Decision, LedgerHeader, LedgerKey};
use prost::Message;

use super::decisions::{COPIED_COLUMNS, copied_values};
use super::session::Row;
use super::{Param, Session, params};
use crate::Result;

const HEADS: &str = "ledger_heads (chain, entries, header)";
static RECORDS: LazyLock<String> = LazyLock::new(|| {
    format!("decision_records ({COPIED_COLUMNS}, decided_at, control, body, hash)")
});

/// Decisions by the name of their chain. Its order is the order of locking.
pub(super) type ByChain<'a> = BTreeMap<String, Vec<&'a Decision>>;

/// A chain's locked head, and the entries that are to follow it.
struct Extension<'a> {
    head: LedgerHeader,
    entries: Vec<Entry<'a>>,
}

struct Entry<'a> {
    decision: &'a Decision,
    number: u64,
    body: Vec<u8>,
    hash: Hash,
}

impl Session {
    /// Four statements, however many chains and decisions there are, and more if some of the
    /// decisions are stored already.
    pub(super) async fn insert_decisions(
        &mut self,
        signer: &Signer,
        decisions: ByChain<'_>,
        control: Option<i64>,
    ) -> Result<()> {
        let heads = self.lock_heads(&decisions).await?;
        let mut extensions: Vec<_> = heads
            .into_iter()
            .filter_map(|head| decisions.get(&head.chain).map(|new| Extension::new(head, new)))
            .collect();

        // Known ids are rare, so it is cheaper to close the gaps they leave than to look first.
        let all = rows(&extensions, control);
        let offered = all.len() as u64;
        if self.insert_new(&RECORDS, all).await? < offered {
            for extension in &mut extensions {
                let past_head = "SELECT id FROM decision_records WHERE chain = $1 AND entry > $2";
                let LedgerHeader { chain, last, .. } = &extension.head;
                let stored = self.rows(past_head, params![chain, *last]).await?;
                let mut new =
                    stored.iter().map(|row| row.get(0)).collect::<Result<HashSet<&str>>>()?;
                extension.retain(|decision| new.remove(decision.id.as_str()));
            }
            let renumber =
                "ON CONFLICT (id) DO UPDATE SET entry = excluded.entry, hash = excluded.hash";
            self.insert(&RECORDS, rows(&extensions, control), renumber).await?;
        }

        let sealed: Vec<_> = extensions.iter().map(|extension| extension.seal(signer)).collect();
        let batches = sealed.iter().flatten().map(header_row).collect();
        self.insert_new("ledger_batches (chain, last_entry, header)", batches).await?;
        let heads = sealed.iter().filter_map(|headers| headers.last()).map(header_row).collect();
        let advance = "ON CONFLICT (chain) DO UPDATE SET entries = excluded.entries, header = excluded.header";
        self.insert(HEADS, heads, advance).await.map(drop)
    }

    /// Starts the chains that are new.
    async fn lock_heads(&mut self, chains: &ByChain<'_>) -> Result<Vec<LedgerHeader>> {
        let empty = chains.keys().map(|chain| params![chain, 0_u64, Vec::new()]).collect();
        let lock = "ON CONFLICT (chain) DO UPDATE SET entries = ledger_heads.entries
                    RETURNING chain, entries, header";
        self.insert(HEADS, empty, lock).await?.iter().map(header_of).collect()
    }

    /// The last header of each chain.
    pub async fn ledger_heads(&mut self) -> Result<Vec<LedgerHeader>> {
        let query =
            "SELECT chain, entries, header FROM ledger_heads WHERE entries > 0 ORDER BY chain";
        self.rows(query, params![]).await?.iter().map(header_of).collect()
    }

    /// The last header of what retention has deleted from each chain.
    pub async fn expired_headers(&mut self) -> Result<Vec<LedgerHeader>> {
        let query = "SELECT b.chain, last_entry, b.header FROM ledger_heads h
                     JOIN ledger_batches b ON b.chain = h.chain AND last_entry = expired WHERE expired > 0";
        self.rows(query, params![]).await?.iter().map(header_of).collect()
    }

    /// Grows whenever retention or an erasure changes earlier entries.
    pub async fn ledger_edits(&mut self) -> Result<i64> {
        self.counter("ledger_edits").await
    }

    /// An empty voucher replaces none.
    pub(crate) async fn put_replica_key(&mut self, key: &LedgerKey, voucher: &[u8]) -> Result<()> {
        let query = "INSERT INTO replica_keys (id, body, voucher) VALUES ($1, $2, $3)
                     ON CONFLICT (id) DO UPDATE SET body = excluded.body, voucher = excluded.voucher
                     WHERE length(excluded.voucher) > 0";
        self.execute(query, params![&key.kid, key.encode_to_vec(), voucher]).await.map(drop)
    }

    /// Each with its voucher.
    pub(crate) async fn replica_keys(&mut self) -> Result<Vec<(LedgerKey, Vec<u8>)>> {
        let rows =
            self.rows("SELECT body, voucher FROM replica_keys ORDER BY id", params![]).await?;
        rows.iter().map(|row| Ok((row.message(0)?, row.get(1)?))).collect()
    }
}

impl<'a> Extension<'a> {
    fn new(head: LedgerHeader, decisions: &[&'a Decision]) -> Self {
        let entries = (head.last + 1..).zip(decisions).map(|(number, &decision)| {
            let body = decision.encode_to_vec();
            Entry { decision, number, hash: entry_hash(number, &body), body }
        });
        Self { entries: entries.collect(), head }
    }

    /// Numbers what is left afresh.
    fn retain(&mut self, mut keep: impl FnMut(&Decision) -> bool) {
        let decisions = self.entries.iter().map(|entry| entry.decision);
        let kept: Vec<_> = decisions.filter(|decision| keep(decision)).collect();
        *self = Self::new(std::mem::take(&mut self.head), &kept);
    }

    fn seal(&self, signer: &Signer) -> Vec<LedgerHeader> {
        let hashes: Vec<_> = self.entries.iter().map(|entry| entry.hash).collect();
        let mut headers = Vec::new();
        for batch in hashes.chunks(MAX_BATCH) {
            headers.push(signer.seal(headers.last().unwrap_or(&self.head), batch));
        }
        headers
    }
}

fn rows<'a>(extensions: &'a [Extension<'_>], control: Option<i64>) -> Vec<Vec<Param<'a>>> {
    let row = |chain, Entry { decision, number, body, hash }: &'a Entry<'_>| {
        let mut row = copied_values(chain, *number, decision);
        row.extend(params![decision.decided_at.unwrap_or_default(), control, &body[..], &hash[..]]);
        row
    };
    let rows = extensions.iter().flat_map(|Extension { head, entries }| {
        entries.iter().map(move |entry| row(&head.chain, entry))
    });
    rows.collect()
}

fn header_row(header: &LedgerHeader) -> Vec<Param<'_>> {
    params![&header.chain, header.last, header.encode_to_vec()]
}

/// Reads a chain, a last entry and a header. A row that has been tampered with gives a header that
/// does not verify, and not an error, which would stop the recorder and hide the place.
pub(super) fn header_of(row: &Row) -> Result<LedgerHeader> {
    Ok(LedgerHeader {
        chain: row.get(0)?,
        last: row.count(1)?,
        ..row.message(2).unwrap_or_default()
    })
}
