use std::collections::{BTreeMap, BTreeSet};
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use fleetward_backends::log::Topic::{Events, Findings};
use fleetward_backends::log::{Entry, Log, Reader, Stored, Topic};
use fleetward_proto::Timestamp;
use futures::FutureExt;
use futures::future::join_all;

use crate::site::Site;

on_both! {
    records_come_back_in_order_at_their_offsets,
    topics_are_apart,
    any_bytes_survive,
    concurrent_appends_keep_their_order_and_leave_no_gap,
    reading_starts_at_any_offset,
    a_reader_at_the_end_waits_for_the_next_record,
    a_cancelled_read_loses_nothing,
    a_backlog_of_large_records_comes_in_several_batches,
    a_time_is_found_in_the_log,
    releasing_keeps_later_records_and_their_offsets,
    records_and_offsets_outlive_a_restart,
    a_lone_member_gets_every_partition,
}

fn entry(partition: u32, payload: impl Into<Vec<u8>>) -> Entry {
    Entry { partition, key: "run".into(), payload: payload.into() }
}

/// Appends to the first partition of `events`.
async fn append(log: &dyn Log, payloads: &[&str]) -> Vec<i64> {
    log.append(Events, payloads.iter().map(|text| entry(0, *text)).collect()).await.unwrap()
}

async fn take(reader: &mut dyn Reader, count: usize) -> Vec<Stored> {
    let mut records = Vec::new();
    while records.len() < count {
        let batch = reader.next().await.unwrap();
        assert!(!batch.is_empty());
        records.extend(batch);
    }
    records
}

/// Reads the first partition of `events`, from an offset to its end.
async fn read_from(log: &dyn Log, offset: i64) -> Vec<String> {
    let end = log.ends(Events).await.unwrap()[0];
    let mut reader = log.read(Events, &[(0, offset)]).await.unwrap();
    let mut records: Vec<Stored> = Vec::new();
    while records.last().is_none_or(|last| last.offset + 1 < end) {
        records.extend(reader.next().await.unwrap());
    }
    records.iter().map(|record| format!("{}:{}", record.offset, text(record))).collect()
}

fn text(record: &Stored) -> &str {
    str::from_utf8(&record.payload).unwrap()
}

async fn records_come_back_in_order_at_their_offsets(site: Site) {
    const EACH: i64 = 2500;
    let log = &site.open().await.log;
    let partitions = 0..log.partitions();
    let places: Vec<_> = (0..EACH)
        .flat_map(|offset| partitions.clone().map(move |partition| (partition, offset)))
        .collect();

    let entries = places.iter().map(|place| entry(place.0, format!("{place:?}"))).collect();
    let offsets = log.append(Events, entries).await.unwrap();
    assert!(offsets.iter().eq(places.iter().map(|(_, offset)| offset)));
    assert_eq!(log.ends(Events).await.unwrap(), vec![EACH; partitions.len()]);

    let mut next: BTreeMap<_, _> = partitions.map(|partition| (partition, 0)).collect();
    let mut reader = log.read(Events, &Vec::from_iter(next.clone())).await.unwrap();
    for record in take(&mut *reader, places.len()).await {
        assert_eq!(text(&record), format!("{:?}", (record.partition, record.offset)));
        assert_eq!(next.insert(record.partition, record.offset + 1), Some(record.offset));
    }
}

async fn topics_are_apart(site: Site) {
    let log = &site.open().await.log;
    for topic in Topic::ALL {
        assert!(log.append(topic, Vec::new()).await.unwrap().is_empty());
        assert_eq!(log.ends(topic).await.unwrap()[0], 0);
        assert_eq!(log.append(topic, vec![entry(0, topic.name())]).await.unwrap(), [0]);
    }
    for topic in Topic::ALL {
        let records = log.read(topic, &[(0, 0)]).await.unwrap().next().await.unwrap();
        assert_eq!(records.iter().map(text).collect::<Vec<_>>(), [topic.name()]);
    }
    assert_eq!(log.ends(Findings).await.unwrap().len(), log.partitions() as usize);
}

async fn any_bytes_survive(site: Site) {
    let log = &site.open().await.log;
    let payloads = [vec![], vec![0], (0..=255).collect(), vec![0xff; 900_000], vec![]];
    let entries = payloads.iter().map(|payload| entry(0, payload.clone())).collect();
    log.append(Events, entries).await.unwrap();

    let records = take(&mut *log.read(Events, &[(0, 0)]).await.unwrap(), payloads.len()).await;
    assert!(records.iter().map(|record| &record.payload).eq(&payloads));
}

async fn concurrent_appends_keep_their_order_and_leave_no_gap(site: Site) {
    let backends = site.open().await;
    let writers = (0..16).map(|writer| {
        let backends = backends.clone();
        tokio::spawn(async move {
            let mut written = Vec::new();
            for round in 0..10 {
                let payloads = ["a", "b", "c"].map(|part| format!("{writer}.{round}{part}"));
                let offsets = append(&*backends.log, &payloads.each_ref().map(|it| &**it)).await;
                written.extend(offsets.into_iter().zip(payloads));
            }
            assert!(written.is_sorted());
            written
        })
    });
    let mut written: Vec<_> =
        join_all(writers).await.into_iter().flat_map(Result::unwrap).collect();
    written.sort();

    assert!(written.iter().map(|(offset, _)| *offset).eq(0..16 * 10 * 3));
    let expected: Vec<_> =
        written.iter().map(|(offset, text)| format!("{offset}:{text}")).collect();
    assert_eq!(read_from(&*backends.log, 0).await, expected);
}

async fn reading_starts_at_any_offset(site: Site) {
    let backends = site.open().await;
    append(&*backends.log, &["a", "b", "c"]).await;
    let log = &*site.reopen(backends).await.log;
    append(log, &["d", "e"]).await;

    let all = ["0:a", "1:b", "2:c", "3:d", "4:e"];
    for offset in 0..all.len() {
        assert_eq!(read_from(log, offset as i64).await, all[offset..]);
    }
}

async fn a_reader_at_the_end_waits_for_the_next_record(site: Site) {
    let log = &*site.open().await.log;
    append(log, &["old"]).await;
    let mut reader = log.read(Events, &[(0, 1)]).await.unwrap();
    assert!(reader.next().now_or_never().is_none());

    let (records, _) = tokio::join!(reader.next(), append(log, &["new"]));
    assert_eq!(records.unwrap().iter().map(text).collect::<Vec<_>>(), ["new"]);
}

async fn a_cancelled_read_loses_nothing(site: Site) {
    let backends = site.open().await;
    append(&*backends.log, &["a", "b"]).await;
    let log = &*site.reopen(backends).await.log;
    let mut reader = log.read(Events, &[(0, 0)]).await.unwrap();
    for first in (0..60).step_by(2) {
        // Each attempt is dropped one wait later than the last.
        let (mut offsets, mut polls) = (Vec::new(), 0);
        while offsets.len() < 2 {
            polls += 1;
            if let Some(batch) = give_up_after(polls, reader.next()).await {
                offsets.extend(batch.unwrap().iter().map(|record| record.offset));
            }
        }
        assert_eq!(offsets, [first, first + 1]);

        assert!(give_up_after(1, reader.next()).await.is_none());
        append(log, &["a", "b"]).await;
    }
}

async fn give_up_after<T>(mut polls: u32, work: impl Future<Output = T>) -> Option<T> {
    let mut work = pin!(work);
    poll_fn(|context| {
        polls -= 1;
        match work.as_mut().poll(context) {
            Poll::Pending if polls == 0 => Poll::Ready(None),
            progress => progress.map(Some),
        }
    })
    .await
}

async fn a_backlog_of_large_records_comes_in_several_batches(site: Site) {
    const RECORDS: usize = 16;
    let log = &site.open().await.log;
    for _ in 0..RECORDS {
        log.append(Events, vec![entry(0, vec![7; 800_000])]).await.unwrap();
    }

    let mut reader = log.read(Events, &[(0, 0)]).await.unwrap();
    let first = reader.next().await.unwrap();
    assert!(first.len() <= RECORDS / 2, "{} records in one batch", first.len());
    let rest = take(&mut *reader, RECORDS - first.len()).await;
    assert!(first.iter().chain(&rest).map(|record| record.offset).eq(0..RECORDS as i64));
}

async fn a_time_is_found_in_the_log(site: Site) {
    let log = &*site.open().await.log;
    let offset_at = async |time| log.offset_at(Events, 0, time).await.unwrap();
    let before = Timestamp::now();
    assert_eq!(offset_at(before).await, 0);

    append(log, &["a", "b"]).await;
    let between = next_millisecond().await;
    append(log, &["c"]).await;
    let after = next_millisecond().await;

    assert_eq!(offset_at(Timestamp::default()).await, 0);
    assert_eq!(offset_at(before).await, 0);
    assert_eq!(offset_at(between).await, 2);
    assert_eq!(offset_at(after).await, 3);
}

/// Kafka keeps times to the millisecond.
async fn next_millisecond() -> Timestamp {
    let next = Timestamp::from_micros((Timestamp::now().micros() / 1000 + 1) * 1000);
    while Timestamp::now() < next {
        tokio::task::yield_now().await;
    }
    next
}

async fn releasing_keeps_later_records_and_their_offsets(site: Site) {
    let backends = site.open().await;
    let log = &*backends.log;
    for payloads in [["a", "b"], ["c", "d"], ["e", "f"]] {
        append(log, &payloads).await;
    }

    log.release(Events, 0, 3).await.unwrap();
    assert_eq!(read_from(log, 3).await, ["3:d", "4:e", "5:f"]);
    assert!(read_from(log, 0).await.ends_with(&read_from(log, 3).await));

    log.release(Events, 0, i64::MAX).await.unwrap();
    let log = &*site.reopen(backends).await.log;
    assert_eq!(append(log, &["g"]).await, [6]);
}

async fn records_and_offsets_outlive_a_restart(site: Site) {
    let backends = site.open().await;
    append(&*backends.log, &["a", "b"]).await;
    let partition = backends.log.partition_of("run-7");

    let log = &*site.reopen(backends).await.log;
    assert_eq!(log.partition_of("run-7"), partition);
    assert_eq!(log.ends(Events).await.unwrap()[0], 2);
    assert_eq!(append(log, &["c"]).await, [2]);
    assert_eq!(read_from(log, 0).await, ["0:a", "1:b", "2:c"]);
}

async fn a_lone_member_gets_every_partition(site: Site) {
    let log = &site.open().await.log;
    let members = ["detector", "recorder"].map(|group| log.join(Events, group).unwrap());
    for member in &members {
        let share = member.share().wait_for(|share| !share.is_empty()).await.unwrap().clone();
        assert_eq!(share, BTreeSet::from_iter(0..log.partitions()));
    }
}
