//! Whatever is changed in the database, `ledger verify` fails and says where.

use fleetward_core::ledger::{KeyRing, entry_hash};
use fleetward_proto::{LedgerHeader, Verdict};

use super::*;

on_both_backends! {
    changed_rows_are_named,
    the_view_cannot_differ_from_the_signed_bytes,
    forgeries_are_named_and_the_plane_goes_on,
    saved_heads_show_what_was_cut_off,
}

const TABLES: [&str; 3] = ["decision_records", "ledger_batches", "ledger_heads"];

/// With ten decisions in the chain `control`, and a copy of them for `restore`.
async fn plane_with_orders(backend: Backend) -> Plane {
    let mut plane = Plane::prepare(backend, "").await;
    plane.environment.push(("FLEETWARD_LEDGER_KEY", KeyRing::new([1; 32]).reveal()));
    let plane = plane.with_usual_processes().await;
    give_orders(&plane, 1..=10).await;
    for table in TABLES {
        plane.sql(&format!("CREATE TABLE kept_{table} AS SELECT * FROM {table}")).await;
    }
    plane
}

async fn restore(plane: &Plane) {
    let copy =
        |table| format!("DELETE FROM {table}; INSERT INTO {table} SELECT * FROM kept_{table};");
    plane.sql(&TABLES.map(copy).concat()).await;
}

async fn assert_found(plane: &Plane, change: &str, says: &str) {
    plane.sql(change).await;
    assert_ends(online(plane, "ledger verify").await, 1, says);
    restore(plane).await;
}

async fn changed_rows_are_named(backend: Backend) {
    let plane = plane_with_orders(backend).await;
    let add = |chain, entry| {
        format!(
            "INSERT INTO decision_records (id, chain, entry, verdict, reason, rule, decided_by, decided_at, risk, policy_version, observed, hash, body)
             SELECT 'planted', '{chain}', {entry}, 'approve', '', '', 'admin', decided_at, 0, '', observed, hash, body
             FROM decision_records WHERE entry = 1"
        )
    };
    let garbage = literal(&plane, b"\xff\xff");
    let edit = format!("UPDATE decision_records SET body = {garbage} WHERE entry = 4");
    for (change, says) in [
        (edit.as_str(), "chain control, entry 4: edited"),
        ("DELETE FROM decision_records WHERE entry IN (4, 5)", "entry 4: missing"),
        ("DELETE FROM decision_records WHERE entry = 10", "entry 10: missing"),
        (
            "UPDATE decision_records SET entry = 11 - entry WHERE entry IN (5, 6)",
            "entry 5: edited or moved",
        ),
        ("DELETE FROM ledger_batches WHERE last_entry = 7", "entry 7: no header signs this"),
        (
            &format!("UPDATE ledger_batches SET header = {garbage} WHERE last_entry = 7"),
            "entry 7: the header does not follow",
        ),
        ("DELETE FROM ledger_heads", "no place of its own"),
        ("UPDATE ledger_heads SET entries = 9000000000000000000", "cut off"),
        (&add("control", 11), "decision `planted`: it has no place"),
        (&add("control", 0), "decision `planted`: it has no place"),
        (&add("control", 3), "chain control, entry 3"),
        (&add("elsewhere", 1), "decision `planted`: it has no place"),
    ] {
        assert_found(&plane, change, says).await;
    }
    assert_ends(online(&plane, "ledger verify").await, 0, "sound: 10 decisions");

    plane.sql(&edit).await;
    let id = plane.sql("SELECT id FROM decisions WHERE entry = 4").await.remove(0);
    assert_ends(online(&plane, &format!("proof {id}")).await, 1, "tampered with");
}

async fn the_view_cannot_differ_from_the_signed_bytes(backend: Backend) {
    let plane = plane_with_orders(backend).await;
    let columns = plane
        .sql(match backend {
            Backend::Embedded => "SELECT name FROM pragma_table_info('decisions')",
            Backend::Cluster => {
                "SELECT column_name FROM information_schema.columns WHERE table_name = 'decisions'"
            }
        })
        .await;
    assert!(columns.iter().any(|column| column == "verdict"));
    for column in columns.iter().filter(|column| !["chain", "entry"].contains(&column.as_str())) {
        let value = match column.as_str() {
            "decided_at" => "decided_at + 1",
            "step" | "risk" => "7",
            "observed" => "TRUE",
            "hold" => "''",
            _ => "'other'",
        };
        let change = format!("UPDATE decision_records SET {column} = {value} WHERE entry = 4");
        let says =
            format!("entry 4: the `decisions` view differs from the signed bytes in `{column}`");
        assert_found(&plane, &change, &says).await;
    }

    let redefine = |rows: &str| format!("DROP VIEW decisions; CREATE VIEW decisions AS {rows}");
    plane.sql("CREATE TABLE shown AS SELECT * FROM decisions").await;
    assert_found(&plane, &redefine("SELECT * FROM shown WHERE entry <> 6"), "entry 6").await;
    let doubled = "SELECT * FROM shown UNION ALL SELECT * FROM shown WHERE entry = 6";
    assert_found(&plane, &redefine(doubled), "no place of its own").await;
    let hidden = "INSERT INTO decision_records (id, chain, entry, verdict, reason, rule, decided_by, decided_at, risk, policy_version, observed, hash, body)
                  SELECT 'hidden', 'other', 1, 'reject', '', '', 'admin', decided_at, 0, '', observed, hash, body
                  FROM decision_records WHERE entry = 1";
    assert_found(&plane, &format!("{}; {hidden}", redefine("SELECT * FROM shown")), "hidden").await;
    plane.sql("UPDATE shown SET verdict = 'lift' WHERE entry = 2").await;
    assert_found(&plane, &redefine("SELECT * FROM shown"), "signed bytes in `verdict`").await;
}

/// Turns entry 4 into a lift, makes every hash from there on fit, and stores what `header` makes
/// of each old header and its counterpart signed with `key`.
async fn forge(
    plane: &Plane,
    key: &KeyRing,
    header: fn(&LedgerHeader, LedgerHeader) -> LedgerHeader,
) {
    let LedgerPage { mut entries, headers, .. } = pages(plane).await.remove(1);
    let mut decision = Decision::decode(&entries[3].body[..]).unwrap();
    decision.set_verdict(Verdict::Lift);
    entries[3].body = decision.encode_to_vec();

    let mut changes = "UPDATE decision_records SET verdict = 'lift' WHERE entry = 4;".to_owned();
    let mut head = headers[2].clone();
    for (entry, old) in entries.iter().zip(&headers).skip(3) {
        let (number, hash) = (entry.number, entry_hash(entry.number, &entry.body));
        head = header(old, key.signer().seal(&head, &[hash]));
        let [body, hash, head] =
            [&entry.body, &hash[..], &head.encode_to_vec()].map(|it| literal(plane, it));
        changes += &format!(
            "UPDATE decision_records SET body = {body}, hash = {hash} WHERE entry = {number};
             UPDATE ledger_batches SET header = {head} WHERE last_entry = {number};
             UPDATE ledger_heads SET header = {head};"
        );
    }
    plane.sql(&changes).await;
}

async fn forgeries_are_named_and_the_plane_goes_on(backend: Backend) {
    let plane = plane_with_orders(backend).await;
    let key = KeyRing::new([2; 32]);

    forge(&plane, &key, |old, new| LedgerHeader {
        root: new.root,
        previous: new.previous,
        ..old.clone()
    })
    .await;
    give_orders(&plane, 11..=12).await;
    assert_ends(online(&plane, "ledger verify").await, 1, "chain control, entry 4: forged");
    restore(&plane).await;

    forge(&plane, &key, |_, new| new).await;
    let public = key.public().keys.remove(0);
    let body = literal(&plane, &public.encode_to_vec());
    plane.sql(&format!("INSERT INTO replica_keys VALUES ('{}', {body}, {body})", public.kid)).await;
    give_orders(&plane, 13..=14).await;
    let says = format!("entry 4: signed with the key {}, which is not among", public.kid);
    assert_ends(online(&plane, "ledger verify").await, 1, &says);
}

async fn saved_heads_show_what_was_cut_off(backend: Backend) {
    let plane = plane_with_orders(backend).await;
    save(&plane, &["ledger", "heads"], "heads.json").await;
    let verify = "ledger verify --heads heads.json";
    assert_ends(online(&plane, verify).await, 0, "sound");

    let drop_seven = "DELETE FROM decision_records WHERE entry > 3; DELETE FROM ledger_batches WHERE last_entry > 3;
                      UPDATE ledger_heads SET entries = 3, header = (SELECT header FROM ledger_batches WHERE last_entry = 3)";
    plane.sql(drop_seven).await;
    assert_ends(online(&plane, verify).await, 1, "chain control, entries 4 to 10: cut off");
    give_orders(&plane, 11..=18).await;
    assert_ends(online(&plane, verify).await, 1, "chain control, entry 10: rewritten");

    plane.sql(&TABLES.map(|table| format!("DELETE FROM {table};")).concat()).await;
    assert_ends(online(&plane, verify).await, 1, "chain control, entries 1 to 10: cut off");
}
