//! Each way to tamper with a chain, and the place that the verifier names.

#![allow(clippy::unwrap_used, reason = "tests")]

use fleetward_core::ledger::{
    KeyError, KeyRing, MAX_BATCH, Problem, PublicKeys, Verifier, entry_hash, proof,
};
use fleetward_proto::{Decision, LedgerEntry, LedgerHeader, LedgerPage, Proof};
use proptest::prelude::*;
use prost::Message;

fn ours() -> KeyRing {
    KeyRing::new([1; 32])
}

fn theirs() -> KeyRing {
    KeyRing::new([2; 32])
}

fn trust(ring: &KeyRing) -> PublicKeys {
    PublicKeys::new(&ring.public()).unwrap()
}

fn entry(number: u64, reason: &str) -> LedgerEntry {
    let decision =
        Decision { id: format!("d{number}"), reason: reason.into(), ..Decision::default() };
    let body = decision.encode_to_vec();
    LedgerEntry { number, hash: entry_hash(number, &body).into(), body, differs_in: String::new() }
}

#[derive(Clone, Default)]
struct Chain {
    entries: Vec<LedgerEntry>,
    headers: Vec<LedgerHeader>,
}

impl Chain {
    fn of(batches: &[usize]) -> Self {
        let mut chain = Self::default();
        chain.grow(&ours(), batches, "fine");
        chain
    }

    fn head(&self) -> LedgerHeader {
        let empty = || LedgerHeader { chain: "c".into(), ..LedgerHeader::default() };
        self.headers.last().cloned().unwrap_or_else(empty)
    }

    fn grow(&mut self, ring: &KeyRing, batches: &[usize], reason: &str) {
        let signer = ring.signer();
        for size in batches {
            let head = self.head();
            let new: Vec<_> = (head.last + 1..).take(*size).map(|at| entry(at, reason)).collect();
            self.headers.push(signer.seal(&head, &hashes(&new)));
            self.entries.extend(new);
        }
    }

    fn cut_to(&mut self, batches: usize) {
        self.headers.truncate(batches);
        self.entries.truncate(self.head().last as usize);
    }

    /// Rewrites entry `number` and makes every hash fit again, as anyone can without the key.
    fn forge(&mut self, number: u64) {
        self.entries[number as usize - 1] = entry(number, "forged");
        let from = self.headers.iter().position(|header| header.last >= number).unwrap();
        for old in self.headers.split_off(from) {
            let batch = &self.entries[old.first as usize - 1..old.last as usize];
            let fitting = theirs().signer().seal(&self.head(), &hashes(batch));
            self.headers.push(LedgerHeader {
                root: fitting.root,
                previous: fitting.previous,
                ..old
            });
        }
    }

    fn faults_with(&self, ring: &KeyRing, heads: &[LedgerHeader]) -> Vec<(u64, u64, Problem)> {
        let mut verifier = Verifier::new(trust(ring));
        verifier.expect(heads.to_vec());
        // Pages that do not line up with the batches.
        let page_of = |number: u64| number / 7;
        let last = self.entries.iter().map(|entry| entry.number).chain([self.head().last]).max();
        for page in 0..=page_of(last.unwrap()) {
            let entries = self.entries.iter().filter(|entry| page_of(entry.number) == page);
            let headers = self.headers.iter().filter(|header| page_of(header.last) == page);
            verifier.read(LedgerPage {
                chain: "c".into(),
                entries: entries.cloned().collect(),
                headers: headers.cloned().collect(),
                ..LedgerPage::default()
            });
        }
        let faults = verifier.finish().faults;
        faults.into_iter().map(|fault| (fault.first, fault.last, fault.problem)).collect()
    }

    fn faults(&self) -> Vec<(u64, u64, Problem)> {
        self.faults_with(&ours(), &[])
    }
}

fn hashes(entries: &[LedgerEntry]) -> Vec<[u8; 32]> {
    entries.iter().map(|entry| entry_hash(entry.number, &entry.body)).collect()
}

/// The fault in entries 1 to 4, 5 to 9, 10 and 11 to 13 after `tamper`.
fn after(tamper: impl FnOnce(&mut Chain)) -> (u64, u64, Problem) {
    let mut chain = Chain::of(&[4, 5, 1, 3]);
    tamper(&mut chain);
    chain.faults().pop().expect("it went unnoticed")
}

#[test]
fn an_untouched_chain_is_sound() {
    for batches in [&[][..], &[1], &[4, 5, 1, 3], &[MAX_BATCH, 1], &[1; 300]] {
        let chain = Chain::of(batches);
        assert_eq!(chain.faults_with(&ours(), &chain.headers), []);
    }
}

#[test]
fn a_changed_entry_is_named() {
    assert_eq!(after(|chain| chain.entries[5].body.push(0)), (6, 6, Problem::Edited));
    assert_eq!(after(|chain| chain.entries[5] = entry(6, "new")), (5, 9, Problem::WrongRoot));
    assert_eq!(after(|chain| drop(chain.entries.remove(5))), (6, 6, Problem::Missing));
    assert_eq!(after(|chain| drop(chain.entries.pop())), (13, 13, Problem::Missing));
    assert_eq!(after(|chain| chain.entries.insert(6, entry(6, "twin"))), (6, 6, Problem::Repeated));
    assert_eq!(after(|chain| chain.entries.push(entry(14, "more"))), (14, 14, Problem::Unsigned));
    let swap = |chain: &mut Chain| {
        chain.entries.swap(5, 6);
        (chain.entries[5].number, chain.entries[6].number) = (6, 7);
    };
    assert_eq!(after(swap), (6, 6, Problem::Edited));
}

#[test]
fn a_changed_header_is_named() {
    assert_eq!(after(|chain| drop(chain.headers.remove(1))), (5, 9, Problem::Unsigned));
    assert_eq!(after(|chain| chain.headers[1].signature[0] ^= 1), (5, 9, Problem::BadSignature));
    assert_eq!(after(|chain| chain.headers[1].vouches = false), (5, 9, Problem::BadSignature));
    assert_eq!(after(|chain| chain.headers[1].chain.push('2')), (5, 9, Problem::Unlinked));
    let remove_batch = |chain: &mut Chain| {
        chain.headers.remove(1);
        chain.entries.drain(4..9);
    };
    assert_eq!(after(remove_batch), (5, 9, Problem::Missing));
}

#[test]
fn recomputing_the_hashes_without_the_key_is_found_at_its_start() {
    let sound = Chain::of(&[1; 300]);
    for number in [1, 100, 256, 257, 300] {
        let mut chain = sound.clone();
        chain.forge(number);
        assert_eq!(chain.faults(), [(number, number, Problem::BadSignature)]);
    }
}

#[test]
fn growing_a_forged_chain_does_not_make_it_good() {
    let launder = |chain: &mut Chain| {
        chain.forge(6);
        chain.grow(&ours(), &[1, 1, 1], "fine");
    };
    assert_eq!(after(launder), (5, 9, Problem::BadSignature));
}

#[test]
fn a_stretch_signed_with_another_key_is_found_between_good_ones() {
    let re_sign = |chain: &mut Chain| {
        chain.cut_to(1);
        chain.grow(&theirs(), &[5, 1], "forged");
        chain.grow(&ours(), &[3], "fine");
    };
    assert_eq!(after(re_sign), (5, 9, Problem::UnknownKey(theirs().signer().id().into())));
}

#[test]
fn a_saved_head_shows_a_cut_off_tail_even_once_it_has_grown_back() {
    let mut chain = Chain::of(&[1; 10]);
    let saved = [chain.head()];
    chain.cut_to(3);
    assert_eq!(chain.faults_with(&ours(), &saved), [(4, 10, Problem::CutOff)]);
    for batches in [&[7][..], &[20]] {
        chain.cut_to(3);
        chain.grow(&ours(), batches, "later");
        assert_eq!(chain.faults_with(&ours(), &saved), [(10, 10, Problem::Rewritten)]);
    }
    assert_eq!(Chain::default().faults_with(&ours(), &saved), [(1, 10, Problem::CutOff)]);
}

#[test]
fn old_entries_verify_after_a_rotation_that_keeps_no_old_secret() {
    let rotated: KeyRing = ours().rotated([3; 32]).reveal().parse().unwrap();
    assert!(!rotated.reveal().contains(ours().reveal().trim_start_matches("private:")));
    let mut chain = Chain::of(&[2, 2]);
    chain.grow(&rotated, &[2], "fine");
    assert_eq!(chain.faults_with(&rotated, &[]), []);
    assert_eq!(chain.faults(), [(5, 6, Problem::UnknownKey(rotated.signer().id().into()))]);
}

#[test]
fn a_key_file_is_read_strictly() {
    let error = |text: &str| text.parse::<KeyRing>().err();
    let key = "private:++++////++++////++++////++++////++++////++8=";
    assert_eq!(error(key), None);
    assert_eq!(error(""), Some(KeyError::NotOnePrivate(0)));
    assert_eq!(error(&format!("{key} {key}")), Some(KeyError::NotOnePrivate(2)));
    assert_eq!(error(&format!("{key}\npublic:c2hvcnQ")), Some(KeyError::Malformed(2)));
    assert_eq!(error("a password"), Some(KeyError::Malformed(1)));
}

fn proof_of(chain: &Chain, number: u64) -> Proof {
    let header = chain.headers.iter().find(|header| header.last >= number).unwrap();
    let batch = hashes(&chain.entries[header.first as usize - 1..header.last as usize]);
    let body = chain.entries[number as usize - 1].body.clone();
    proof::make(header.clone(), &batch, number, body).unwrap()
}

#[test]
fn each_entry_has_a_proof_that_needs_only_the_public_key() {
    let chain = Chain::of(&[4, 5, 1, 3]);
    for number in 1..=13 {
        let proof = proof_of(&chain, number);
        assert_eq!(proof::verify(&proof, &trust(&ours())).unwrap().id, format!("d{number}"));
        assert!(proof::verify(&proof, &trust(&theirs())).is_err());
    }
}

proptest! {
    #[test]
    fn no_bit_of_a_proof_can_change(place: prop::sample::Index, bit in 0..8_u8) {
        let proof = proof_of(&Chain::of(&[4, 5]), 7);
        let mut bytes = proof.encode_to_vec();
        *place.get_mut(&mut bytes) ^= 1 << bit;
        if let Some(changed) = Proof::decode(&bytes[..]).ok().filter(|changed| *changed != proof) {
            prop_assert!(proof::verify(&changed, &trust(&ours())).is_err());
        }
    }
}
