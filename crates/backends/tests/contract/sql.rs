//! The SQL store, where the dialects could differ.

use std::ops::Range;
use std::time::Duration;

use fleetward_backends::sql::{Call, Outcome, Positions, Progress, Sql};
use fleetward_backends::{Backends, Error, Location};
use fleetward_proto::{
    Admitted, Decision, Event, EventKind, Identity, Json, Position, RemediateRequest, Restriction,
    TimelineRequest, Timestamp, Usage,
};
use futures::future::join_all;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Connection, PgConnection, SqliteConnection};

use crate::site::{Site, ledger_key};

on_both! {
    events_of_any_number_and_script_come_back_as_stored,
    an_event_is_stored_once,
    a_verdict_is_stored_once,
    a_dropped_transaction_leaves_nothing,
    positions_never_go_back,
    control_numbers_are_in_commit_order,
    two_claimers_never_get_one_call,
    a_call_is_due_again_until_it_is_settled,
}

on_cluster! { both: every_view_has_the_same_columns }

const SCRIPTS: [&str; 6] =
    ["plain", "", "'); -- $1 ? \\ {\"a\",NULL}", "日本語のテキスト", "مرحبا e\u{301} 🦀", "NULL"];

/// Every third event has nothing that it could do without, starting with the first.
fn events(run: &str, offsets: Range<i64>) -> Vec<(Position, Admitted)> {
    let at_offset = |offset: i64| {
        let bare = Event {
            id: format!("event-{offset}"),
            kind: EventKind::ToolResult.into(),
            agent: "агент".into(),
            run: run.into(),
            ..Event::default()
        };
        let script = SCRIPTS[offset as usize / 3 % SCRIPTS.len()];
        let full = Event {
            tool: script.into(),
            args: Some(Json::string(script)),
            result: Some(Json::string(&format!("\0{script}"))),
            ok: Some(offset % 2 == 0),
            usage: Some(Usage { input_tokens: u64::MAX, ..Usage::default() }),
            cost_micros: Some(0),
            at: Some(Timestamp::from_micros(offset)),
            ..bare.clone()
        };
        let event = Some(if offset % 3 == 0 { bare } else { full });
        (Position { partition: 0, offset }, Admitted { event, ..Admitted::default() })
    };
    offsets.map(at_offset).collect()
}

/// Returns the ids of those that were new.
async fn insert(sql: &Sql, events: Vec<(Position, Admitted)>) -> Vec<String> {
    let new = sql.autocommit().await.unwrap().insert_events(events).await.unwrap();
    new.into_iter().map(|admitted| admitted.event.unwrap().id).collect()
}

async fn events_of(sql: &Sql, run: &str) -> Vec<Admitted> {
    let page = TimelineRequest { run: run.into(), limit: 10_000, ..TimelineRequest::default() };
    sql.read().await.unwrap().events_of_run(&page).await.unwrap().0
}

fn decision(id: impl ToString) -> Decision {
    Decision { id: id.to_string(), run: "run".into(), ..Decision::default() }
}

fn call(key: impl ToString) -> Call {
    let request = RemediateRequest {
        idempotency_key: key.to_string(),
        subject: Some(Identity::default()),
        remedy: Some(Restriction::default()),
        ..RemediateRequest::default()
    };
    Call { remediator: "ops".into(), undo: false, attempts: 0, request }
}

async fn enqueue(sql: &Sql, calls: &[Call], due: Timestamp) {
    let mut control = sql.control().await.unwrap();
    control.enqueue(calls, due).await.unwrap();
    control.commit().await.unwrap();
}

async fn events_of_any_number_and_script_come_back_as_stored(site: Site) {
    let sql = &site.open().await.sql;
    for count in [0, 1, 9, 129, 2000] {
        let run = format!("実行-{count}");
        let events = events(&run, 0..count);
        assert_eq!(insert(sql, events.clone()).await.len(), events.len());
        let expected: Vec<_> = events.into_iter().map(|(_, admitted)| admitted).collect();
        assert!(events_of(sql, &run).await == expected, "{count} events");
    }
}

async fn an_event_is_stored_once(site: Site) {
    let sql = &site.open().await.sql;
    insert(sql, events("run", 0..2)).await;

    // Read again after a crash, then new, then sent again and so at later offsets.
    let mut batch = events("run", 1..4);
    let resent = events("run", 0..4).into_iter().zip(4..);
    batch.extend(resent.map(|((at, admitted), offset)| (Position { offset, ..at }, admitted)));

    assert_eq!(insert(sql, batch).await, ["event-2", "event-3"]);
    assert_eq!(events_of(sql, "run").await.len(), 4);
    assert_eq!(insert(sql, events("another run", 0..1)).await, ["event-0"]);
}

async fn a_verdict_is_stored_once(site: Site) {
    let sql = &site.open().await.sql;
    let mut session = sql.transaction().await.unwrap();
    for ids in [["a", "a"], ["b", "a"]] {
        session.insert_verdicts(sql.keys(), &ids.map(|id| (0, decision(id)))).await.unwrap();
    }
    assert_eq!(session.decisions_of_run("", "run").await.unwrap().len(), 2);
}

async fn a_dropped_transaction_leaves_nothing(site: Site) {
    let sql = &site.open().await.sql;
    let mut abandoned = sql.control().await.unwrap();
    abandoned.insert_events(events("run", 0..9)).await.unwrap();
    assert_eq!(events_of(sql, "run").await, []);
    drop(abandoned);

    assert_eq!(sql.control().await.unwrap().commit().await.unwrap(), 1);
    assert_eq!(events_of(sql, "run").await, []);
}

async fn positions_never_go_back(site: Site) {
    let sql = &site.open().await.sql;
    let at = |offsets: [i64; 2]| -> Positions {
        (0..).zip(offsets.map(|next_offset| Progress { next_offset, watermark: 0 })).collect()
    };
    let mut session = sql.autocommit().await.unwrap();
    session.advance("recorder", &at([5, 5])).await.unwrap();
    session.advance("recorder", &at([3, 8])).await.unwrap();

    assert_eq!(session.positions("recorder").await.unwrap(), at([5, 8]));
    assert_eq!(session.positions("gate").await.unwrap(), Positions::new());
}

/// So whoever has read up to one number has missed nothing below it.
async fn control_numbers_are_in_commit_order(site: Site) {
    const WRITERS: i64 = 4;
    const EACH: i64 = 20;
    let sql = &site.open().await.sql;
    let write = async |writer| {
        for round in 0..EACH {
            let mut control = sql.control().await.unwrap();
            control.decide(&[decision(writer * EACH + round)]).await.unwrap();
            control.commit().await.unwrap();
        }
    };
    let follow = async {
        let (mut session, mut seen) = (sql.read().await.unwrap(), 0);
        while seen < WRITERS * EACH {
            let latest = session.versions().await.unwrap().control;
            let decisions = session.decisions_between(seen, latest).await.unwrap();
            assert_eq!(decisions.len() as i64, latest - seen);
            seen = latest;
        }
    };
    tokio::join!(join_all((0..WRITERS).map(write)), follow);
}

async fn two_claimers_never_get_one_call(site: Site) {
    const CALLS: usize = 200;
    let (sql, now) = (&site.open().await.sql, Timestamp::now());
    enqueue(sql, &Vec::from_iter((0..CALLS).map(call)), now).await;

    let claim_all = async |_| {
        let mut keys = Vec::new();
        loop {
            let mut session = sql.autocommit().await.unwrap();
            let calls = session.claim_calls(now, now + Duration::from_mins(1), 7).await.unwrap();
            if calls.is_empty() {
                return keys;
            }
            keys.extend(calls.into_iter().map(|call| call.request.idempotency_key));
        }
    };
    let claimed = join_all((0..4).map(claim_all)).await.concat();
    let mut claimed: Vec<usize> = claimed.iter().map(|key| key.parse().unwrap()).collect();
    claimed.sort_unstable();
    assert_eq!(claimed, Vec::from_iter(0..CALLS));
}

async fn a_call_is_due_again_until_it_is_settled(site: Site) {
    let (sql, at) = (&site.open().await.sql, Timestamp::from_micros);
    enqueue(sql, &["key", "key"].map(call), at(10)).await;
    let mut session = sql.autocommit().await.unwrap();

    for (now, expected) in [(9, None), (10, Some(1)), (19, None), (20, Some(2))] {
        let claimed = session.claim_calls(at(now), at(now + 10), 5).await.unwrap();
        assert_eq!(claimed.first().map(|call| call.attempts), expected, "at {now}");
    }
    assert!(session.settle_call(&call("key"), Outcome::Done, "").await.unwrap());
    assert!(!session.settle_call(&call("key"), Outcome::Failed, "").await.unwrap());
    assert!(session.claim_calls(at(99), at(100), 5).await.unwrap().is_empty());
}

async fn every_view_has_the_same_columns(cluster: Site) {
    let embedded = Site::embedded();
    let _open = (cluster.open().await, embedded.open().await);
    let Location::Embedded(folder) = &embedded.location else { unreachable!() };

    let mut postgres = PgConnection::connect(&cluster.services().postgres_url).await.unwrap();
    let in_postgres: Vec<String> = sqlx::query_scalar(
        "SELECT table_name || '.' || column_name
         FROM information_schema.views JOIN information_schema.columns USING (table_schema, table_name)
         WHERE table_schema = 'public' ORDER BY table_name COLLATE \"C\", ordinal_position",
    )
    .fetch_all(&mut postgres)
    .await
    .unwrap();

    let file = SqliteConnectOptions::new().filename(folder.join("fleetward.db")).read_only(true);
    let in_sqlite: Vec<String> = sqlx::query_scalar(
        "SELECT v.name || '.' || c.name FROM sqlite_schema v, pragma_table_info(v.name) c
         WHERE v.type = 'view' ORDER BY v.name, c.cid",
    )
    .fetch_all(&mut SqliteConnection::connect_with(&file).await.unwrap())
    .await
    .unwrap();

    assert_eq!(in_sqlite, in_postgres);
    for column in ["agent", "run", "verdict", "reason", "decided_at"] {
        assert!(in_sqlite.contains(&format!("decisions.{column}")), "{column}");
    }
}

#[tokio::test]
async fn a_data_folder_serves_one_plane_at_a_time() {
    let site = Site::embedded();
    let first = site.open().await;
    assert!(matches!(Backends::open(&site.location, &ledger_key()).await, Err(Error::Setup(_))));
    site.reopen(first).await;
}
