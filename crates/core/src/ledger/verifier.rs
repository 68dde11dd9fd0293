//! Checks a whole ledger as it streams by, in memory that does not grow with its length.

use std::collections::{BTreeMap, BTreeSet};

use fleetward_proto::{LedgerEntry, LedgerHeader, LedgerPage};
use serde::Serialize;

use super::edits::{Edits, Losses};
use super::{
    CONTROL_CHAIN, Fault, Hash, MAX_BATCH, Problem, PublicKeys, entry_hash, header, merkle,
};

/// A signature costs as much as a hundred hashes, and one that is good covers the headers that it
/// vouches for. So only one in this many is checked, unless it is bad.
const HEADERS_PER_CHECK: usize = 256;

/// Give it any saved heads, then each page of an export in order, and then call `finish`.
pub struct Verifier {
    keys: PublicKeys,
    chains: BTreeMap<String, Chain>,
    edits: Edits,
    report: Report,
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub decisions: u64,
    pub chains: usize,
    /// The ids of the keys that signed.
    pub keys: BTreeSet<String>,
    pub faults: Vec<Fault>,
    /// A row of the `decisions` view that has no place in a chain.
    pub stray: Option<String>,
}

impl Report {
    pub fn is_sound(&self) -> bool {
        self.faults.is_empty() && self.stray.is_none()
    }
}

impl Verifier {
    pub fn new(keys: PublicKeys) -> Self {
        Self { keys, chains: BTreeMap::new(), edits: Edits::default(), report: Report::default() }
    }

    /// Each of these must turn up in its chain.
    pub fn expect(&mut self, heads: impl IntoIterator<Item = LedgerHeader>) {
        for head in heads {
            let chain = Chain::named(&mut self.chains, &head.chain);
            chain.expected.insert((head.last, header::hash(&head)));
        }
    }

    pub fn read(&mut self, page: LedgerPage) {
        let LedgerPage { heads, stray, chain, entries, headers, expired } = page;
        self.expect(heads.unwrap_or_default().heads);
        for header in expired {
            Chain::named(&mut self.chains, &header.chain).start_after(&header);
        }
        self.report.stray = self.report.stray.take().or(stray);
        if entries.is_empty() && headers.is_empty() {
            return;
        }
        self.report.decisions += entries.len() as u64;
        if chain == CONTROL_CHAIN {
            self.edits.read(&entries);
        }
        let chain = Chain::named(&mut self.chains, &chain);
        if chain.fault.is_none() {
            chain.fault = chain.read(&entries, headers, &self.keys).err();
        }
    }

    pub fn finish(mut self) -> Report {
        self.report.chains = self.chains.len();
        for mut chain in self.chains.into_values() {
            // A forged header comes before whatever was noticed after it, and is its cause.
            let forged = chain.check_signatures(&self.keys).err();
            let lost = self.edits.unexplained(&chain.name, &chain.losses);
            let fault = forged.or(lost).or(chain.fault.take()).or_else(|| chain.loose_end());
            self.report.faults.extend(fault);
            self.report.keys.append(&mut chain.keys);
        }
        self.report
    }
}

#[derive(Default)]
struct Chain {
    name: String,
    /// The last entry under a header, and that header's hash.
    sealed: u64,
    head: Option<Hash>,
    /// The hashes of the entries since.
    open: Vec<Hash>,
    /// Headers whose signatures are still to be checked. Each vouches for the one before.
    unchecked: Vec<LedgerHeader>,
    /// The last entry and the hash of each head that has yet to turn up.
    expected: BTreeSet<(u64, Hash)>,
    keys: BTreeSet<String>,
    losses: Losses,
    fault: Option<Fault>,
}

impl Chain {
    fn named<'a>(chains: &'a mut BTreeMap<String, Self>, name: &str) -> &'a mut Self {
        chains.entry(name.into()).or_insert_with(|| Self { name: name.into(), ..Self::default() })
    }

    /// The next header's link vouches for this one, and a decision must account for the gap.
    fn start_after(&mut self, expired: &LedgerHeader) {
        if self.last() == 0 {
            (self.sealed, self.head) = (expired.last, Some(header::hash(expired)));
            self.losses.skipped = expired.last;
            self.expected.retain(|(last, _)| *last > expired.last);
        }
    }

    fn read(
        &mut self,
        entries: &[LedgerEntry],
        headers: Vec<LedgerHeader>,
        keys: &PublicKeys,
    ) -> Result<(), Fault> {
        let mut entries = entries.iter().peekable();
        for header in headers {
            while let Some(entry) = entries.next_if(|entry| entry.number <= header.last) {
                self.add(entry)?;
            }
            self.seal(header, keys)?;
        }
        entries.try_for_each(|entry| self.add(entry))
    }

    fn last(&self) -> u64 {
        self.sealed + self.open.len() as u64
    }

    fn add(&mut self, entry: &LedgerEntry) -> Result<(), Fault> {
        let (number, next) = (entry.number, self.last() + 1);
        let mut hash = entry_hash(number, &entry.body);
        // An erased entry keeps its old hash. The decision that accounts for it may come later.
        if let Ok(signed) = Hash::try_from(entry.hash.as_slice())
            && signed != hash
            && number == next
        {
            self.losses.changed.insert(number, std::mem::replace(&mut hash, signed));
        }
        let (entries, problem) = if number > next {
            (next..=number - 1, Problem::Missing)
        } else if number < next {
            (number..=number, Problem::Repeated)
        } else if entry.hash != hash {
            (number..=number, Problem::Edited)
        } else if !entry.differs_in.is_empty() {
            (number..=number, Problem::ViewDiffers(entry.differs_in.clone()))
        } else if self.open.len() == MAX_BATCH {
            (self.sealed + 1..=number, Problem::Unsigned)
        } else {
            self.open.push(hash);
            return Ok(());
        };
        Err(Fault::new(&self.name, entries, problem))
    }

    fn seal(&mut self, header: LedgerHeader, keys: &PublicKeys) -> Result<(), Fault> {
        self.check_fit(&header)?;
        let hash = header::hash(&header);
        let is_vouched_for = |last: &LedgerHeader| header.vouches && header.key == last.key;
        if self.unchecked.len() == HEADERS_PER_CHECK
            || !self.unchecked.last().is_some_and(is_vouched_for)
        {
            self.check_signatures(keys)?;
        }
        (self.sealed, self.head) = (header.last, Some(hash));
        self.open.clear();
        self.unchecked.push(header);

        self.expected.remove(&(self.sealed, hash));
        match self.expected.first() {
            Some(&(last, _)) if last <= self.sealed => {
                Err(Fault::new(&self.name, last..=last, Problem::Rewritten))
            }
            _ => Ok(()),
        }
    }

    /// Whether `header` follows the last one and covers exactly the entries since.
    fn check_fit(&self, header: &LedgerHeader) -> Result<(), Fault> {
        let first = self.sealed + 1;
        let previous = self.head.as_ref().map_or(&[][..], |hash| hash);
        let (entries, problem) = if header.last > self.last() {
            (self.last() + 1..=header.last, Problem::Missing)
        } else if header.first > first {
            (first..=header.first - 1, Problem::Unsigned)
        } else if header.first < first || header.chain != self.name || header.previous != previous {
            (first.min(header.last)..=header.last, Problem::Unlinked)
        } else if header.last < self.last() || header.root != merkle::root(&self.open) {
            (header.first..=header.last, Problem::WrongRoot)
        } else {
            return Ok(());
        };
        Err(Fault::new(&self.name, entries, problem))
    }

    /// A forged header spoils every signature after it, so bisection finds the first.
    fn check_signatures(&mut self, keys: &PublicKeys) -> Result<(), Fault> {
        let headers = std::mem::take(&mut self.unchecked);
        let Some((last, earlier)) = headers.split_last() else { return Ok(()) };
        let Err(problem) = keys.check(last) else {
            self.keys.insert(last.key.clone());
            return Ok(());
        };
        let first_bad = earlier.partition_point(|header| keys.check(header).is_ok());
        Err(Fault::in_batch(&headers[first_bad], problem))
    }

    fn loose_end(&self) -> Option<Fault> {
        let (last, problem) = match self.expected.last() {
            _ if !self.open.is_empty() => (self.last(), Problem::Unsigned),
            Some(&(last, _)) => (last, Problem::CutOff),
            None => return None,
        };
        Some(Fault::new(&self.name, self.sealed + 1..=last, problem))
    }
}
