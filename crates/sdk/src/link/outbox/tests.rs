use fleetward_proto::{Code, Identity, Json, Lineage};

use super::*;
use crate::link::entry::Source;

fn run(key: Key) -> Arc<Source> {
    let identity = Identity { agent: "a".into(), run: key.to_string(), ..Identity::default() };
    Arc::new(Source::new(key, identity, Lineage::default(), String::new()))
}

fn event(run: &Arc<Source>, id: &str) -> Entry {
    Entry::new(Arc::clone(run), Event { id: id.into(), ..Event::default() })
}

fn sized(run: &Arc<Source>, content: &str, bytes: usize) -> Entry {
    let result = Some(Json { text: content.repeat(bytes) });
    Entry::new(Arc::clone(run), Event { result, ..Event::default() })
}

fn roomy() -> Outbox {
    Outbox::new(usize::MAX, usize::MAX)
}

/// Ids, each with the gap before it.
fn shown(batch: &Batch) -> Vec<String> {
    let show = |event: &Event| format!("{}{}", "_".repeat(event.dropped_before as usize), event.id);
    batch.outgoing().iter().map(show).collect()
}

fn rejection(index: u32, code: Code) -> Rejection {
    Rejection { index, code: code.to_string(), reason: String::new() }
}

#[test]
fn overflow_is_a_gap_in_the_run_that_lost_events() {
    let (loud, quiet) = (run(1), run(2));
    let mut outbox = Outbox::new(2, usize::MAX);
    for id in ["a", "b", "lost", "lost too"] {
        outbox.push(event(&loud, id));
    }
    let batch = outbox.next_batch();
    assert_eq!(shown(&batch), ["a", "b"]);
    outbox.settle(&batch, &[]);

    outbox.push(event(&quiet, "q"));
    outbox.push(event(&loud, "c"));
    assert_eq!(shown(&outbox.next_batch()), ["q", "__c"]);
    assert_eq!(outbox.dropped(), 2);
}

#[test]
fn the_end_of_a_run_reports_its_gap_even_when_the_buffer_is_full() {
    let run = run(1);
    let mut outbox = Outbox::new(usize::MAX, 0);
    outbox.push(event(&run, "lost"));
    let mut end = event(&run, "end");
    end.event.set_kind(EventKind::RunEnded);
    outbox.push(end);
    assert_eq!(shown(&outbox.next_batch()), ["_end"]);
}

#[test]
fn a_passing_rejection_is_sent_again_and_a_final_one_becomes_a_gap() {
    let run = run(1);
    let mut outbox = roomy();
    for id in ["taken", "bad", "throttled", "unlucky"] {
        outbox.push(event(&run, id));
    }
    let batch = outbox.next_batch();
    let rejected = [
        rejection(1, Code::Invalid),
        rejection(2, Code::RateLimited),
        rejection(3, Code::Unavailable),
    ];
    assert!(outbox.settle(&batch, &rejected).is_some());

    outbox.push(event(&run, "next"));
    assert_eq!(shown(&outbox.next_batch()), ["throttled", "unlucky", "_next"]);
}

#[test]
fn batches_are_bounded_by_count_and_by_bytes() {
    let run = run(1);
    let mut outbox = roomy();
    (0..=MAX_BATCH_EVENTS).for_each(|_| outbox.push(event(&run, "small")));
    (0..2).for_each(|_| outbox.push(sized(&run, "x", BATCH_BYTES * 2)));

    let sizes = std::iter::from_fn(|| {
        let batch = outbox.next_batch();
        outbox.settle(&batch, &[]);
        (!batch.is_empty()).then(|| batch.len())
    });
    assert_eq!(sizes.collect::<Vec<_>>(), [MAX_BATCH_EVENTS, 1, 1, 1]);
    assert_eq!(outbox.bytes, 0);
}

#[test]
fn a_check_carries_only_its_own_runs_earlier_events() {
    let (mine, other) = (run(1), run(2));
    let mut outbox = roomy();
    outbox.push(event(&other, "other"));
    outbox.push(event(&mine, "before"));
    let asked = outbox.end();
    outbox.push(event(&mine, "after"));

    let carried = outbox.carried_by(mine.key, asked).unwrap();
    assert_eq!(shown(&carried), ["before"]);
    outbox.settle_carried(&carried, &[]);
    assert_eq!(shown(&outbox.next_batch()), ["other", "after"]);

    (0..CARRIED_EVENTS).for_each(|_| outbox.push(event(&mine, "more")));
    assert!(outbox.carried_by(mine.key, outbox.end()).is_none());
}

#[test]
fn an_event_that_is_sent_both_ways_is_lost_only_once() {
    let run = run(1);
    let mut outbox = roomy();
    outbox.push(event(&run, "bad"));
    let carried = outbox.carried_by(run.key, outbox.end()).unwrap();
    let batch = outbox.next_batch();

    outbox.settle(&batch, &[rejection(0, Code::Invalid)]);
    outbox.settle_carried(&carried, &[rejection(0, Code::Invalid)]);
    assert_eq!(outbox.dropped(), 1);
}

#[test]
fn oversized_content_is_replaced_by_something_as_distinct() {
    let run = run(1);
    let shrunk = |content| sized(&run, content, MAX_REQUEST_BYTES).shrunk_to_fit().event.result;
    assert!(shrunk("x").unwrap().text.starts_with("\"[4194304 bytes not sent"));
    assert_eq!(shrunk("x"), shrunk("x"));
    assert_ne!(shrunk("x"), shrunk("y"));
}

#[test]
fn an_event_that_cannot_be_shrunk_holds_up_nothing() {
    let run = run(1);
    let mut outbox = roomy();
    outbox.push(event(&run, &"x".repeat(MAX_REQUEST_BYTES)).shrunk_to_fit());
    outbox.push(event(&run, "next"));
    assert_eq!(shown(&outbox.next_batch()), ["_next"]);
}
