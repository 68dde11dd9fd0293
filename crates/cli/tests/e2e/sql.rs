//! `fleetward sql` answers questions, and does nothing else.

use serde_json::{Value, json};

use crate::harness::*;

on_both_backends!(
    every_documented_question_has_its_answer,
    a_query_reads_the_views_and_nothing_else,
    a_query_is_bounded_and_its_output_is_inert,
);

const MANUAL: &str = include_str!("../../../../docs/sql.md");

async fn ask(plane: &Plane, request: Value) -> Result<Value, String> {
    match plane.call_as(ADMIN_TOKEN, "query", request).await {
        (200, answer) => Ok(answer),
        (400 | 413, refusal) => Err(text(&refusal["reason"])),
        other => panic!("{other:?}"),
    }
}

async fn rows(plane: &Plane, sql: &str) -> Value {
    ask(plane, json!({ "sql": sql })).await.unwrap()["rows"].take()
}

async fn every_documented_question_has_its_answer(backend: Backend) {
    let policy = r#"policy: { rules: [{ name: refunds, when: 'tool == "refund"', then: hold }] }"#;
    let plane = Plane::start(backend, policy).await;
    let team = json!({ "version": "1.4", "labels": { "team": "payments" } });
    let who = with(&run("billing", "invoice-17"), team);
    let answer = json!({ "kind": "model_response", "model": "big", "cost_micros": 250_000 });
    plane.emit(&[started(&who), with(&who, answer)]).await;
    plane.call("check", with(&who, json!({ "tool": "refund" }))).await;
    plane.observe(&stuck(&who, 1..=20)).await;
    plane.restrict("kill", json!({ "fleet": true })).await;
    plane.may_act(&who).await;
    plane.settle().await;

    let queries: Vec<_> =
        MANUAL.split("```").filter_map(|block| block.strip_prefix("sql\n")).collect();
    let answers = [
        r#""invoice-17","Tidy the ledger""#,
        r#""escalate","pause""#,
        r#""tool_result","lookup",false"#,
        r#""refund","hold","refunds","cfg_"#,
        r#"["billing",1,0,0.25]"#,
        r#""restrict""#,
        r#"["billing","invoice-17",1]"#,
        r#"["refunds","hold",1,1]"#,
        r#""invoice-17","refund""#,
        r#"["lookup",20,20]"#,
        r#"["billing",0.25]"#,
        r#"["payments","1.4",1,20,24]"#,
        r#",1,0]"#,
    ];
    assert_eq!(queries.len(), answers.len());
    for (query, expected) in queries.into_iter().zip(answers) {
        let found = rows(&plane, query).await.to_string();
        assert!(found.contains(expected), "{query}{found}");
    }
}

async fn a_query_reads_the_views_and_nothing_else(backend: Backend) {
    let plane = Plane::start(backend, "").await;
    plane.emit(&[started(&run("billing", "token_records"))]).await;
    plane.call("create_token", json!({ "name": "viewer", "role": "viewer" })).await;
    for sql in [
        "",
        "DELETE FROM runs",
        "SELECT 1; DELETE FROM runs",
        "WITH gone AS (DELETE FROM runs RETURNING 1) SELECT * FROM gone",
        "SELECT * INTO copied FROM runs",
        "SELECT * FROM runs FOR UPDATE",
        "SELECT 1) AS one UNION SELECT * FROM (SELECT 2",
        "PRAGMA table_list",
        "SELECT hash FROM token_records",
        "SELECT hash FROM \"TOKEN_records\"",
        "SELECT hash FROM 'token_records'",
        "SELECT hash FROM main.'token_records'",
        "SELECT hash FROM [token_records]",
        "SELECT hash FROM `token_records`",
        "SELECT hash FROM U&\"token\\005frecords\"",
        "SELECT hash FROM/**/token_records",
        "SELECT E'\\'', hash FROM token_records --'",
        "SELECT 1 --\r, hash FROM token_records",
        "SELECT * FROM (TABLE replica_keys) AS keys",
        "SELECT * FROM sqlite_master",
        "SELECT * FROM 'pragma_database_list'",
        "SELECT * FROM dbstat",
        "SELECT * FROM pg_settings",
        "SELECT * FROM information_schema.tables",
        "SELECT pg_advisory_lock(1)",
        "SELECT set_config('role', 'none', true)",
        "SELECT \"current_setting\" /* */ ('data_directory')",
        "SELECT ('data_directory'::text).current_setting",
        "SELECT query_to_xml('SELECT 1', true, true, '')",
        "SELECT drop_event_days(now())",
        "SELECT zeroblob(9)",
        "SELECT $1",
        "SELECT 1_000",
        "SELECT 'open",
    ] {
        let answer = ask(&plane, json!({ "sql": sql })).await;
        assert!(answer.is_err(), "{sql}: {answer:?}");
    }
    let ordinary = "\u{feff}-- a note; really\r\nselect r.agent, r.version, 'it''s; (', count(*) /* all */\r\n\
                    FROM runs r WHERE \"run\"='token_records' AND events>=1.0 GROUP BY 1,2;\r\n";
    assert_eq!(rows(&plane, ordinary).await, json!([["billing", null, "it's; (", 1]]));
    let typo = ask(&plane, json!({ "sql": "SELECT agnet FROM runs" })).await;
    assert!(typo.unwrap_err().contains("agnet"));

    let agent = json!({ "name": "agent-1", "role": "agent", "agents": ["billing"] });
    let agent = text(&plane.call("create_token", agent).await["secret"]);
    assert_eq!(plane.call_as(&agent, "query", json!({ "sql": "SELECT 1" })).await.0, 403);
}

async fn a_query_is_bounded_and_its_output_is_inert(backend: Backend) {
    let plane = Plane::start(backend, "").await;
    let endless = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";
    let first = json!({ "sql": format!("{endless} SELECT i FROM n"), "limit": 2 });
    let expected = json!({ "columns": ["i"], "rows": [[1], [2]], "truncated": true });
    assert_eq!(ask(&plane, first).await, Ok(expected));
    let all = json!({ "sql": format!("{endless} SELECT count(*) FROM n"), "timeout_ms": 200 });
    assert!(ask(&plane, all).await.unwrap_err().contains("stopped after 200ms"));
    let long = "WITH RECURSIVE n (i, t) AS (SELECT 0, 'x' UNION ALL SELECT i + 1, t || t FROM n WHERE i < 21)
                SELECT t FROM n WHERE i = 21";
    assert!(ask(&plane, json!({ "sql": long })).await.unwrap_err().contains("a row"));

    let name = "=SUM(A1),\"\x1b[2J\n";
    plane.emit(&[started(&run(name, "r1"))]).await;
    plane.settle().await;
    let sql = "SELECT agent, -1 AS below, parent FROM runs";
    assert!(plane.cli(&["sql", sql]).await.contains(r#"=SUM(A1),"\u{1b}[2J\n  -1"#));
    let csv = plane.cli(&["sql", "--csv", sql]).await;
    assert_eq!(
        csv.lines().collect::<Vec<_>>(),
        [r#""agent","below","parent""#, r#""'=SUM(A1),""\u{1b}[2J\n",-1,"#]
    );
    let json = plane.cli(&["sql", sql, "--json"]).await;
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["rows"], json!([[name, -1, null]]));
}
