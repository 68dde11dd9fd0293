//! Queries that people write.
//!
//! The guard lets through only the names of views and of harmless functions. What it passes runs as
//! a subquery, on a read-only connection of its own, and in Postgres as the readers' role.

mod guard;
mod postgres;
mod sqlite;
mod tokens;

use std::time::Duration;

use fleetward_core::Refusal;
use fleetward_proto::{Json, QueryRequest, QueryResponse};
use tokio::sync::Semaphore;

use super::{Engine, Sql};
use crate::{Error, Result};

/// All that a query, or the role `fleetward_reader`, may read.
pub(super) const VIEWS: &[&str] = &[
    "runs",
    "events",
    "findings",
    "decisions",
    "escalations",
    "holds",
    "incidents",
    "remediations",
    "spend",
    "track_records",
];

const LONGEST_QUERY: usize = 64 << 10;
const LONGEST_ROW: usize = 1 << 20;
const LONGEST_ANSWER: usize = 32 << 20;
const DEFAULT_ROWS: u32 = 1000;
const MOST_ROWS: u32 = 100_000;
const DEFAULT_TIME_MS: u32 = 10_000;
const MOST_TIME_MS: u32 = 60_000;
/// For connecting, and for the database to notice that the time is up.
const GRACE: Duration = Duration::from_secs(10);

/// Queries must leave the processors to checks.
static TURNS: Semaphore = Semaphore::const_new(2);

/// Why there is no answer.
enum Stop {
    Refused(Refusal),
    OutOfTime,
    Failed(sqlx::Error),
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<sqlx::Error> for Stop {
    fn from(error: sqlx::Error) -> Self {
        Self::Failed(error)
    }
}

impl Stop {
    /// For an error of the query itself. `interrupted` is the database's code for the time limit.
    fn of_query(error: sqlx::Error, interrupted: &str) -> Self {
        match error.as_database_error() {
            Some(cause) if cause.code().as_deref() == Some(interrupted) => Self::OutOfTime,
            Some(cause) => {
                Refusal::invalid(cause.message().chars().take(1000).collect::<String>()).into()
            }
            None => error.into(),
        }
    }
}

/// Gathers rows up to the limits.
struct Answer {
    response: QueryResponse,
    most_rows: usize,
    bytes: usize,
}

impl Answer {
    /// Returns whether more are wanted. `None` stands for a row that is too long.
    fn add(&mut self, row: Option<String>) -> Result<bool, Refusal> {
        let text = row.filter(|text| text.len() <= LONGEST_ROW).ok_or_else(|| {
            Refusal::too_large(format!("a row of the answer has over {LONGEST_ROW} bytes"))
        })?;
        self.bytes += text.len();
        self.response.truncated =
            self.response.rows.len() == self.most_rows || self.bytes > LONGEST_ANSWER;
        if !self.response.truncated {
            self.response.rows.push(Json { text });
        }
        Ok(!self.response.truncated)
    }
}

impl Sql {
    /// The inner error is the query's own fault.
    pub async fn query(&self, request: QueryRequest) -> Result<Result<QueryResponse, Refusal>> {
        let (rows, time) = match limits(&request) {
            Ok(limits) => limits,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let turn = tokio::time::timeout(time, TURNS.acquire()).await;
        let turn = turn.map_err(|_| Error::Timeout("the queue of other queries"))?;
        let engine = self.engine.clone();
        // As a task it keeps its turn until the database has really stopped, whoever hangs up.
        let running = tokio::spawn(async move {
            let _turn = turn;
            let tokens = tokens::read(&request.sql)?;
            let response = QueryResponse::default();
            let mut answer = Answer { response, most_rows: rows as usize, bytes: 0 };
            match &engine {
                Engine::Postgres(pool) => postgres::run(pool, &tokens, time, &mut answer).await?,
                Engine::Sqlite { readers, .. } => {
                    sqlite::run(readers, &tokens, time, &mut answer).await?
                }
            }
            Ok::<_, Stop>(answer.response)
        });
        let outcome = tokio::time::timeout(time + GRACE, running).await;
        match outcome.unwrap_or(Ok(Err(Stop::OutOfTime))).map_err(|_| Error::Closed)? {
            Ok(response) => Ok(Ok(response)),
            Err(Stop::Refused(refusal)) => Ok(Err(refusal)),
            Err(Stop::OutOfTime) => Ok(Err(Refusal::too_large(format!(
                "the query was stopped after {time:?}; narrow it by time or run, or allow it longer"
            )))),
            Err(Stop::Failed(error)) => Err(error.into()),
        }
    }
}

fn limits(request: &QueryRequest) -> Result<(u32, Duration), Refusal> {
    if request.sql.len() > LONGEST_QUERY {
        return Err(Refusal::too_large(format!("a query may have at most {LONGEST_QUERY} bytes")));
    }
    let within = |field: &str, asked: u32, default: u32, most: u32| match asked {
        0 => Ok(default),
        _ if asked <= most => Ok(asked),
        _ => Err(Refusal::invalid(format!("`{field}` may be at most {most}"))),
    };
    let rows = within("limit", request.limit, DEFAULT_ROWS, MOST_ROWS)?;
    let time = within("timeout_ms", request.timeout_ms, DEFAULT_TIME_MS, MOST_TIME_MS)?;
    Ok((rows, Duration::from_millis(time.into())))
}
