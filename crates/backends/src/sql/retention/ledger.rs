//! Expiring the oldest decisions of each chain. A signed decision first says how far.
//!
//! Whoever can write to the database must not get the plane to sign for a deletion. So how far to
//! go is taken from signed bytes, never from a column.

use std::collections::BTreeMap;

use fleetward_core::ledger::{CONTROL_CHAIN, PublicKeys, proof};
use fleetward_core::retention::REMOVED;
use fleetward_proto::{Decision, LedgerEdit, LedgerMark, Timestamp};

use crate::sql::{Session, Sql, params};
use crate::{Error, Result};

const RULE: &str = "retention";

/// The last entry that may go, by chain.
type Marks = BTreeMap<String, u64>;

impl Sql {
    pub(super) async fn expire_decisions(
        &self,
        cutoff: Option<Timestamp>,
        act: Decision,
    ) -> Result<()> {
        let Some(cutoff) = cutoff else { return Ok(()) };
        let keys = PublicKeys::new(&self.keys.public(self).await?)
            .map_err(|error| Error::Unreadable(error.to_string()))?;
        let mut session = self.read().await?;
        let signed = session.signed_marks(&keys).await?;
        let marks = session.marks_before(cutoff, signed.clone(), &keys).await?;
        drop(session);

        if marks != signed {
            let expired = marks.iter().map(|(chain, entry)| LedgerMark {
                chain: chain.clone(),
                entry: *entry,
                ..LedgerMark::default()
            });
            let edit = LedgerEdit { expired: expired.collect(), ..LedgerEdit::default() };
            let reason = format!("decisions from before {cutoff} have expired");
            let decision = Decision { rule: RULE.into(), reason, ledger_edit: Some(edit), ..act };
            let mut control = self.control().await?;
            control.decide(&[decision]).await?;
            control.commit().await?;
        }
        // `control` sorts first and must go last, since it accounts for erasures in the others.
        for (chain, mark) in marks.iter().rev() {
            while self.delete_oldest_batches(chain, *mark).await? {}
        }
        Ok(())
    }

    /// Returns false if none is left up to `mark`.
    async fn delete_oldest_batches(&self, chain: &str, mark: u64) -> Result<bool> {
        let next = "SELECT last_entry FROM ledger_batches
                    WHERE chain = $1 AND last_entry <= $2 AND last_entry > (SELECT expired FROM ledger_heads WHERE chain = $1)
                    ORDER BY last_entry LIMIT $3";
        let rows = self.read().await?.rows(next, params![chain, mark, super::STEP]).await?;
        let ends = rows.iter().map(|row| row.count(0)).collect::<Result<Vec<_>>>()?;
        let Some(&through) = ends.iter().rfind(|end| **end < ends[0] + super::STEP) else {
            return Ok(false);
        };
        let mut session = self.transaction().await?;
        for statement in [
            "DELETE FROM decision_records WHERE chain = $1 AND entry <= $2",
            "DELETE FROM ledger_batches WHERE chain = $1 AND last_entry < $2",
            "UPDATE ledger_heads SET expired = $2 WHERE chain = $1 AND expired < $2",
        ] {
            session.execute(statement, params![chain, through]).await?;
        }
        session.count_up("ledger_edits").await?;
        session.commit().await.map(|()| true)
    }
}

impl Session {
    /// Fails unless the decision with this id was truly signed.
    async fn proven(&mut self, id: Option<String>, keys: &PublicKeys) -> Result<Option<Proven>> {
        let Some(id) = id else { return Ok(None) };
        let Some(made) = self.proof(&id).await? else { return Ok(None) };
        let proven = made.and_then(|made| {
            let decision = proof::verify(&made, keys)?;
            Ok(Proven { decision, number: made.number })
        });
        let spoilt = |fault| Error::Unreadable(format!("no decisions expire, because of {fault}"));
        proven.map(Some).map_err(spoilt)
    }

    /// Each decision on expiry repeats the marks of the one before, which may expire in its turn.
    async fn signed_marks(&mut self, keys: &PublicKeys) -> Result<Marks> {
        let latest = "SELECT id FROM decision_records WHERE chain = $1 AND rule = $2 AND verdict = 'administer'
                      ORDER BY entry DESC LIMIT 1";
        let id = self.text(latest, params![CONTROL_CHAIN, RULE]).await?;
        let edit = self.proven(id, keys).await?.and_then(|it| it.decision.ledger_edit);
        Ok(edit.unwrap_or_default().expired.into_iter().map(|it| (it.chain, it.entry)).collect())
    }

    async fn marks_before(
        &mut self,
        mut cutoff: Timestamp,
        mut marks: Marks,
        keys: &PublicKeys,
    ) -> Result<Marks> {
        // An erased entry has no proof, so it cannot vouch for its time.
        let last_old = "SELECT id FROM decision_records WHERE chain = $1 AND reason <> $3 AND entry <
                            coalesce((SELECT entry FROM decision_records WHERE chain = $1 AND decided_at >= $2 ORDER BY entry LIMIT 1), $4)
                        ORDER BY entry DESC LIMIT 1";
        let batch_end = "SELECT coalesce(max(last_entry), 0) FROM ledger_batches WHERE chain = $1 AND last_entry <= $2";
        let first_erased = "SELECT coalesce(min(decided_at), $3) FROM decision_records
                            WHERE chain = $1 AND entry > $2 AND decided_at < $3 AND reason = $4";
        let mut control_cutoff = cutoff;
        for head in self.ledger_heads().await?.iter().rev() {
            let chain = &head.chain;
            if chain == CONTROL_CHAIN {
                cutoff = control_cutoff;
            }
            let mut mark = marks.get(chain).copied().unwrap_or_default();
            let id = self.text(last_old, params![chain, cutoff, REMOVED, i64::MAX]).await?;
            if let Some(Proven { decision, number }) = self.proven(id, keys).await?
                && decision.decided_at < Some(cutoff)
            {
                let end = self.number(batch_end, params![chain, number]).await?;
                mark = mark.max(end.max(0).unsigned_abs());
            }
            if mark > 0 {
                marks.insert(chain.clone(), mark);
            }
            // An erased entry that stays needs the later decision that accounts for it.
            let erased = params![chain, mark, control_cutoff, REMOVED];
            control_cutoff = Timestamp::from_micros(self.number(first_erased, erased).await?);
        }
        Ok(marks)
    }
}

struct Proven {
    decision: Decision,
    number: u64,
}
