use std::time::{Duration, Instant};

use fleetward_proto::Timestamp;
use futures::TryStreamExt;
use serde_json::Value;
use sqlx::sqlite::SqliteRow;
use sqlx::{
    AssertSqlSafe, Column, ConnectOptions, Connection, Executor, Row, SqlSafeStr, SqliteConnection,
    SqlitePool, Statement, TypeInfo,
};

use super::guard::Catalogue;
use super::tokens::Token;
use super::{Answer, LONGEST_ROW, Stop};

const SQLITE_INTERRUPT: &str = "9";
const INSTRUCTIONS_PER_LOOK: i32 = 100;

const PLACES: &str = "SELECT lower(name) FROM sqlite_schema WHERE type IN ('table', 'view')
                      UNION ALL SELECT lower(name) FROM pragma_module_list";

pub(super) async fn run(
    readers: &SqlitePool,
    tokens: &[Token<'_>],
    time: Duration,
    answer: &mut Answer,
) -> Result<(), Stop> {
    let mut db = (*readers.connect_options()).clone().row_buffer_size(1).connect().await?;
    let outcome = ask(&mut db, tokens, time, answer).await;
    let _ = db.close().await;
    outcome
}

async fn ask(
    db: &mut SqliteConnection,
    tokens: &[Token<'_>],
    time: Duration,
    answer: &mut Answer,
) -> Result<(), Stop> {
    let catalogue = Catalogue {
        places: names(db, PLACES).await?,
        functions: names(db, "SELECT lower(name) FROM pragma_function_list").await?,
        ..Catalogue::default()
    };
    let query = catalogue.admit(tokens, Timestamp::now(), |time| format!("('{time}')"))?;
    let deadline = Instant::now() + time;
    let in_time = move || Instant::now() < deadline;
    db.lock_handle().await?.set_progress_handler(INSTRUCTIONS_PER_LOOK, in_time);

    let failed = |error| Stop::of_query(error, SQLITE_INTERRUPT);
    let limited = format!("SELECT * FROM ({query}) LIMIT {}", answer.most_rows + 1);
    let statement = db.prepare(AssertSqlSafe(limited).into_sql_str()).await.map_err(failed)?;
    answer.response.columns = statement.columns().iter().map(|it| it.name().into()).collect();
    let mut rows = statement.query().fetch(db);
    while let Some(row) = rows.try_next().await.map_err(failed)?
        && answer.add(as_json(&row))?
    {}
    Ok(())
}

async fn names<C: FromIterator<String>>(
    db: &mut SqliteConnection,
    query: &'static str,
) -> sqlx::Result<C> {
    Ok(sqlx::query_scalar::<_, String>(query).fetch_all(db).await?.into_iter().collect())
}

/// `None` if a value is too long.
fn as_json(row: &SqliteRow) -> Option<String> {
    let cell = |at: usize| {
        Some(if let Ok(number) = row.try_get::<Option<i64>, _>(at) {
            let is_flag = row.column(at).type_info().name() == "BOOLEAN";
            if is_flag { number.map(|number| number != 0).into() } else { number.into() }
        } else if let Ok(number) = row.try_get::<f64, _>(at) {
            number.into()
        } else {
            let bytes = row.try_get_unchecked::<&[u8], _>(at).unwrap_or_default();
            String::from_utf8_lossy(Some(bytes).filter(|it| it.len() <= LONGEST_ROW)?).into()
        })
    };
    Some(Value::Array((0..row.len()).map(cell).collect::<Option<_>>()?).to_string())
}
