use std::time::Duration;

use fleetward_proto::Timestamp;
use futures::TryStreamExt;
use sqlx::{AssertSqlSafe, Column, Connection, Executor, PgConnection, SqlSafeStr, Statement};

use super::guard::Catalogue;
use super::tokens::Token;
use super::{Answer, GRACE, LONGEST_ROW, Stop};
use crate::sql::pool::Pool;

const QUERY_CANCELED: &str = "57014";

const BECOME_READER: &str = "
    SELECT set_config('search_path', quote_ident(current_schema()), true), set_config('role', rolname, true)
    FROM pg_roles WHERE rolname = 'fleetward_reader'
        AND pg_has_role(oid, 'USAGE') AND has_table_privilege(oid, 'events', 'SELECT')";

/// Those of `information_schema` are out of reach without its name.
const PLACES: &str = "
    SELECT lower(relname) FROM pg_class
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND relnamespace <> 'information_schema'::regnamespace
    UNION ALL SELECT lower(nspname) FROM pg_namespace";

const FUNCTIONS: &str = "
    SELECT lower(proname), bool_or(1 BETWEEN pronargs - pronargdefaults AND pronargs) FROM pg_proc GROUP BY 1";

pub(super) async fn run(
    pool: &Pool,
    tokens: &[Token<'_>],
    time: Duration,
    answer: &mut Answer,
) -> Result<(), Stop> {
    let whole = async {
        let mut db = pool.connect_apart().await?;
        let outcome = ask(&mut db, tokens, time, answer).await;
        // That ends the transaction too.
        let _ = db.close().await;
        outcome
    };
    // On a connection that has died, the server's own time limit would never be heard of.
    tokio::time::timeout(time + GRACE, whole).await.unwrap_or(Err(Stop::OutOfTime))
}

async fn ask(
    db: &mut PgConnection,
    tokens: &[Token<'_>],
    time: Duration,
    answer: &mut Answer,
) -> Result<(), Stop> {
    let begin = "BEGIN READ ONLY; SET LOCAL standard_conforming_strings = on; SET LOCAL jit = off;
                 SET LOCAL idle_in_transaction_session_timeout = '10s'";
    db.execute(begin).await?;
    let as_time = |time: &str| format!("CAST('{time}+00' AS timestamptz)");
    let query = catalogue(db).await?.admit(tokens, Timestamp::now(), as_time)?;
    let restrict = format!("{BECOME_READER}; SET LOCAL statement_timeout = {}", time.as_millis());
    db.execute(AssertSqlSafe(restrict)).await?;

    let failed = |error| Stop::of_query(error, QUERY_CANCELED);
    let limited = format!("SELECT * FROM ({query}) AS answer LIMIT {}", answer.most_rows + 1);
    let described = db.prepare(AssertSqlSafe(&*limited).into_sql_str()).await.map_err(failed)?;
    answer.response.columns = described.columns().iter().map(|it| it.name().into()).collect();
    // The server writes the JSON, so every type has a form, and keeps back a row that is too long.
    // Objects and arrays become text, as they are in SQLite.
    let as_json = format!(
        "SELECT (SELECT CASE WHEN octet_length(cells) <= {LONGEST_ROW} THEN cells END FROM (
             SELECT json_agg(CASE WHEN json_typeof(value) IN ('object', 'array') THEN to_json(value::text) ELSE value END)::text
             FROM json_each(row_to_json(answer.*))) AS one (cells))
         FROM ({limited}) AS answer"
    );
    let mut rows = sqlx::query_scalar(AssertSqlSafe(as_json)).fetch(db);
    while let Some(row) = rows.try_next().await.map_err(failed)?
        && answer.add(row)?
    {}
    Ok(())
}

async fn catalogue(db: &mut PgConnection) -> sqlx::Result<Catalogue> {
    let places: Vec<String> = sqlx::query_scalar(PLACES).fetch_all(&mut *db).await?;
    let functions: Vec<(String, bool)> = sqlx::query_as(FUNCTIONS).fetch_all(db).await?;
    Ok(Catalogue {
        places: places.into_iter().collect(),
        unary_functions: functions.iter().filter(|it| it.1).map(|it| it.0.clone()).collect(),
        functions: functions.into_iter().map(|it| it.0).collect(),
    })
}
