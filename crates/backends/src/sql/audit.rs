//! Reading the ledger back, for a verifier or a proof.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use fleetward_core::ledger::{Fault, Hash, MAX_BATCH, proof};
use fleetward_core::retention::REMOVED;
use fleetward_proto::{Decision, LedgerEntry, LedgerHeader, LedgerPage, Proof, Timestamp};
use prost::Message;

use super::decisions::{COPIED_COLUMNS, copied_values};
use super::ledger::header_of;
use super::session::Row;
use super::{Param, Session, params};
use crate::Result;

/// SQLite's view rounds times to this.
const MILLISECOND: u64 = 1000;

/// Each entry, with what the view itself shows of it, since a view can be redefined. That comes as
/// one text, because a column costs the drivers more than its bytes do.
static ENTRIES: LazyLock<String> = LazyLock::new(|| {
    let cells = columns().chain(["decided_at"]);
    let cells: Vec<_> = cells.map(|name| format!("coalesce(CAST(v.{name} AS text), $2)")).collect();
    format!(
        "SELECT CAST(entry AS bigint), body, hash, CAST(decided_at AS bigint),
                (SELECT concat_ws($1, {}) FROM decisions v WHERE v.id = r.id LIMIT 1)
         FROM decision_records r WHERE chain = $3 AND entry BETWEEN $4 AND $5 ORDER BY entry",
        cells.join(", ")
    )
});

fn columns() -> impl Iterator<Item = &'static str> {
    COPIED_COLUMNS.split(',').map(str::trim)
}

impl Session {
    /// These entries of a chain, and the headers of the batches that end among them.
    pub async fn ledger_page(
        &mut self,
        chain: &str,
        numbers: RangeInclusive<u64>,
    ) -> Result<LedgerPage> {
        let marks = Marks::random();
        let wanted =
            params![&marks.separator, &marks.null, chain, *numbers.start(), *numbers.end()];
        let rows = self.rows(ENTRIES.as_str(), wanted).await?;
        let entries = rows.iter().map(|row| {
            Ok(LedgerEntry {
                number: row.count(0)?,
                body: row.get(1)?,
                hash: row.get(2)?,
                differs_in: marks.first_difference(chain, row)?.unwrap_or_default().into(),
            })
        });
        Ok(LedgerPage {
            chain: chain.into(),
            entries: entries.collect::<Result<_>>()?,
            headers: self.headers(chain, numbers).await?,
            ..LedgerPage::default()
        })
    }

    /// The id of a row of the view, or of its table, that lies outside every chain.
    pub async fn stray_decision(&mut self) -> Result<Option<String>> {
        // A verifier finds each entry that the heads count, so a stray row is one too many.
        let surplus = "SELECT max(found) - (SELECT CAST(coalesce(sum(entries), 0) AS bigint) FROM ledger_heads WHERE entries > 0)
                           + (SELECT CAST(coalesce(sum(expired), 0) AS bigint) FROM ledger_heads WHERE expired > 0)
                       FROM (SELECT count(*) AS found FROM decisions UNION ALL SELECT count(*) FROM decision_records) AS counts";
        if self.number(surplus, params![]).await? <= 0 {
            return Ok(None);
        }
        let outside = "SELECT id FROM (SELECT id FROM decisions UNION SELECT id FROM decision_records) AS v WHERE NOT EXISTS (
                           SELECT 1 FROM decision_records r JOIN ledger_heads h ON h.chain = r.chain
                           WHERE r.id = v.id AND r.entry BETWEEN 1 AND h.entries AND r.entry > h.expired)
                       UNION ALL SELECT max(id) FROM decisions GROUP BY chain, entry HAVING count(*) > 1
                       LIMIT 1";
        let rows = self.rows(outside, params![]).await?;
        let id = rows.first().map(|row| row.get::<Option<String>>(0)).transpose()?;
        Ok(Some(id.flatten().unwrap_or_default()))
    }

    /// Whether the decision with this id has lost its reason to an erasure.
    pub async fn is_erased(&mut self, id: &str) -> Result<bool> {
        let query = "SELECT count(*) FROM decision_records WHERE id = $1 AND reason = $2";
        Ok(self.number(query, params![id, REMOVED]).await? > 0)
    }

    /// `None` if there is no such decision, and a fault if the stored ledger cannot prove it.
    pub async fn proof(&mut self, id: &str) -> Result<Option<Result<Proof, Fault>>> {
        let query = "SELECT chain, entry, body FROM decision_records WHERE id = $1";
        let Some(row) = self.rows(query, params![id]).await?.pop() else { return Ok(None) };
        let (chain, number): (&str, _) = (row.get(0)?, row.count(1)?);

        let headers = self.headers(chain, number..=number + MAX_BATCH as u64).await?;
        let unsigned = || LedgerHeader { chain: chain.into(), ..LedgerHeader::default() };
        let header = headers.into_iter().next().unwrap_or_else(unsigned);
        let query = "SELECT hash FROM decision_records WHERE chain = $1 AND entry BETWEEN $2 AND $3 ORDER BY entry";
        let hashes = self.rows(query, params![chain, header.first, header.last]).await?;
        let hashes: Vec<_> = hashes
            .iter()
            .map(|row| Ok(Hash::try_from(row.get::<&[u8]>(0)?).unwrap_or_default()))
            .collect::<Result<_>>()?;
        Ok(Some(proof::make(header, &hashes, number, row.get(2)?)))
    }

    async fn headers(
        &mut self,
        chain: &str,
        ends: RangeInclusive<u64>,
    ) -> Result<Vec<LedgerHeader>> {
        let query = "SELECT chain, last_entry, header FROM ledger_batches
                     WHERE chain = $1 AND last_entry BETWEEN $2 AND $3 ORDER BY last_entry";
        let rows = self.rows(query, params![chain, *ends.start(), *ends.end()]).await?;
        rows.iter().map(header_of).collect()
    }
}

/// What joins the view's cells, and what stands for a null. They are random, so that no stored
/// text can pass for them.
struct Marks {
    separator: String,
    null: String,
}

impl Marks {
    fn random() -> Self {
        let [separator, null] = rand::random::<[u32; 2]>().map(|bits| format!("<{bits:x}>"));
        Self { separator, null }
    }

    /// The first column in which a row of [`ENTRIES`] shows something other than its body says.
    fn first_difference(&self, chain: &str, row: &Row) -> Result<Option<&'static str>> {
        let (Ok(decision), Some(mut rest)) = (Decision::decode(row.get::<&[u8]>(1)?), row.get(4)?)
        else {
            return Ok(Some("id"));
        };
        for (place, value) in copied_values(chain, row.count(0)?, &decision).iter().enumerate() {
            match self.after(value, rest).and_then(|rest| rest.strip_prefix(&self.separator)) {
                Some(after) => rest = after,
                None => return Ok(columns().nth(place)),
            }
        }
        let signed = decision.decided_at.unwrap_or_default().micros();
        let is_same_time = row.get::<i64>(3)? == signed
            && micros(rest).is_some_and(|shown| shown.abs_diff(signed) <= MILLISECOND);
        Ok((!is_same_time).then_some("decided_at"))
    }

    /// What follows `value` in `shown`, if that starts with it.
    fn after<'a>(&self, value: &Param<'_>, shown: &'a str) -> Option<&'a str> {
        let either = |word, digit| shown.strip_prefix(word).or_else(|| shown.strip_prefix(digit));
        match value {
            Param::Text(Some(text)) => shown.strip_prefix(text.as_ref()),
            Param::Int(Some(number)) => shown.strip_prefix(&number.to_string()),
            Param::Bool(Some(true)) => either("true", "1"),
            Param::Bool(Some(false)) => either("false", "0"),
            Param::Text(None) | Param::Int(None) | Param::Bool(None) => {
                shown.strip_prefix(&self.null)
            }
            Param::Real(_) | Param::Bytes(_) => None,
        }
    }
}

/// Both databases show times in UTC, but only Postgres says so.
fn micros(shown: &str) -> Option<i64> {
    let time = shown.strip_suffix("+00").unwrap_or(shown);
    format!("{time}Z").parse::<jiff::Timestamp>().ok().map(|time| Timestamp::from(time).micros())
}
