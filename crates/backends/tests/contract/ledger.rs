//! Appending to the ledger, and reading it back.

use std::ops::Range;

use fleetward_backends::sql::Sql;
use fleetward_core::ledger::{MAX_BATCH, PublicKeys, Verifier, proof};
use fleetward_proto::{Decision, Measure, Timestamp, Verdict};
use futures::future::join_all;

use crate::site::Site;

on_both! {
    known_ids_leave_no_gaps,
    writers_of_one_chain_take_turns,
    a_large_append_is_split_and_each_part_has_proofs,
    a_dropped_transaction_leaves_the_chain_whole,
}

/// With text and times that the two databases could show differently.
fn decision(number: usize) -> Decision {
    Decision {
        id: format!("d{number}"),
        verdict: Verdict::Remediate.into(),
        measure: Measure::Pause.into(),
        reason: "it's <1f>, \"größer\" \\ 💥\n".repeat(number % 3),
        agent: "a".repeat(number % 2),
        step: number as u32,
        observed: number.is_multiple_of(2),
        decided_at: Some(Timestamp::from_micros(1_800_000_000_999_000 + number as i64 * 7)),
        ..Decision::default()
    }
}

async fn record(sql: &Sql, partitions: usize, numbers: impl IntoIterator<Item = usize>) {
    let place = |number| ((number % partitions) as u32, decision(number));
    let verdicts: Vec<_> = numbers.into_iter().map(place).collect();
    let mut session = sql.transaction().await.unwrap();
    session.insert_verdicts(sql.keys(), &verdicts).await.unwrap();
    session.commit().await.unwrap();
}

async fn trusted(sql: &Sql) -> PublicKeys {
    PublicKeys::new(&sql.keys().public(sql).await.unwrap()).unwrap()
}

/// The length of each chain, all of which must be sound.
async fn verified(sql: &Sql) -> Vec<u64> {
    let mut verifier = Verifier::new(trusted(sql).await);
    let mut session = sql.read().await.unwrap();
    let heads = session.ledger_heads().await.unwrap();
    verifier.expect(heads.clone());
    for head in &heads {
        verifier.read(session.ledger_page(&head.chain, 1..=head.last).await.unwrap());
    }
    assert_eq!(verifier.finish().faults, []);
    assert_eq!(session.stray_decision().await.unwrap(), None);
    heads.iter().map(|head| head.last).collect()
}

async fn known_ids_leave_no_gaps(site: Site) {
    let sql = &site.open().await.sql;
    record(sql, 2, [0, 1, 0, 2]).await;
    record(sql, 2, [2, 4, 1, 6, 4, 3]).await;
    assert_eq!(verified(sql).await, [4, 2]);

    // The same ids again, and for a chain that has none of them.
    record(sql, 3, [0, 1, 2]).await;
    assert_eq!(verified(sql).await, [4, 2]);
}

async fn writers_of_one_chain_take_turns(site: Site) {
    let sql = &site.open().await.sql;
    let overlapping = |writer: usize| -> Range<usize> { writer * 10..writer * 10 + 20 };
    join_all((0..8).map(|writer| record(sql, 2, overlapping(writer)))).await;
    assert_eq!(verified(sql).await, [45, 45]);
}

async fn a_large_append_is_split_and_each_part_has_proofs(site: Site) {
    let sql = &site.open().await.sql;
    record(sql, 1, 0..MAX_BATCH + 5).await;
    assert_eq!(verified(sql).await, [MAX_BATCH as u64 + 5]);

    let mut session = sql.read().await.unwrap();
    for (number, first) in [(0, 1), (MAX_BATCH - 1, 1), (MAX_BATCH, MAX_BATCH as u64 + 1)] {
        let proof = session.proof(&format!("d{number}")).await.unwrap().unwrap().unwrap();
        assert_eq!(proof::verify(&proof, &trusted(sql).await), Ok(decision(number)));
        assert_eq!(proof.header.unwrap().first, first);
    }
    assert_eq!(session.proof("unknown").await.unwrap(), None);
}

async fn a_dropped_transaction_leaves_the_chain_whole(site: Site) {
    let sql = &site.open().await.sql;
    for (number, is_kept) in [(1, true), (2, false), (3, true)] {
        let mut control = sql.control().await.unwrap();
        control.decide(&[decision(number)]).await.unwrap();
        if is_kept {
            control.commit().await.unwrap();
        }
    }
    assert_eq!(verified(sql).await, [2]);
}
