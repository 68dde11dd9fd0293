//! Bringing a Postgres database's tables up to date, by whoever has the right to.

use std::time::Duration;

use sqlx::migrate::{MigrateError, Migrator};
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::connect::{PostgresAccess, postgres};
use crate::{Error, Result};

const UNDEFINED_TABLE: &str = "42P01";
const INSUFFICIENT_PRIVILEGE: &str = "42501";
/// What a user gets who may not so much as look into the schema.
const INVALID_SCHEMA_NAME: &str = "3F000";
const LOOK_EVERY: Duration = Duration::from_millis(500);

fn migrator() -> Migrator {
    let mut migrator = sqlx::migrate!("../../migrations/postgres");
    // During an upgrade, the release before still has to start.
    migrator.set_ignore_missing(true);
    migrator
}

/// Applies the migrations that are missing, and returns how many there were. `grantee` gets the
/// rights that a replica needs, which are to rows only.
pub async fn migrate(url: &str, access: &PostgresAccess, grantee: Option<&str>) -> Result<usize> {
    let mut connection = PgConnection::connect_with(&postgres::options(url, access)?).await?;
    let applied = apply(&mut connection).await?;
    if let Some(role) = grantee {
        grant(&mut connection, role).await?;
    }
    connection.close().await?;
    Ok(applied)
}

/// Migrates if this user may, and otherwise waits for one who may.
pub(super) async fn bring_up_to_date(connection: &mut PgConnection) -> Result<()> {
    match apply(connection).await {
        Err(error) if is_forbidden(&error) => tracing::warn!(
            %error,
            "waiting for `fleetward migrate --grant USER`, as this database user cannot migrate"
        ),
        outcome => return outcome.map(drop),
    }
    // A migration that fails keeps its lock, for which `fleetward migrate` would wait.
    sqlx::raw_sql("SELECT pg_advisory_unlock_all()").execute(&mut *connection).await?;
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        match count_pending(connection).await {
            Ok(0) => return Ok(()),
            Err(error) if !is_forbidden(&error) => return Err(error),
            _ => {}
        }
    }
}

async fn apply(connection: &mut PgConnection) -> Result<usize> {
    let pending = count_pending(connection).await?;
    if pending > 0 {
        migrator().run_direct(None, connection, false).await?;
    }
    sqlx::query("SELECT admit_readers($1)").bind(super::adhoc::VIEWS).execute(connection).await?;
    Ok(pending)
}

/// Only reads, whereas the migrator needs the right to create tables even with nothing to do.
pub(crate) async fn count_pending(connection: &mut PgConnection) -> Result<usize> {
    let query = sqlx::query_as("SELECT version, checksum FROM _sqlx_migrations WHERE success");
    let applied: Vec<(i64, Vec<u8>)> = match query.fetch_all(connection).await {
        Err(error) if has_code(&error, &[UNDEFINED_TABLE]) => Vec::new(),
        applied => applied?,
    };
    let mut pending = 0;
    for known in migrator().iter() {
        match applied.iter().find(|(version, _)| *version == known.version) {
            None => pending += 1,
            Some((_, checksum)) if **checksum == *known.checksum => {}
            Some(_) => return Err(MigrateError::VersionMismatch(known.version).into()),
        }
    }
    Ok(pending)
}

async fn grant(connection: &mut PgConnection, role: &str) -> Result<()> {
    let query = sqlx::query_as(
        "SELECT quote_ident(current_schema()), quote_ident($1), current_user::text = $1",
    );
    let (schema, role, is_owner): (String, String, bool) =
        query.bind(role).fetch_one(&mut *connection).await?;
    if is_owner {
        return Ok(());
    }
    let grants = format!(
        "GRANT USAGE ON SCHEMA {schema} TO {role};
         GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {schema} TO {role};
         GRANT USAGE ON ALL SEQUENCES IN SCHEMA {schema} TO {role};
         GRANT EXECUTE ON FUNCTION add_event_day, drop_event_days TO {role};
         REVOKE INSERT, UPDATE, DELETE ON _sqlx_migrations FROM {role}"
    );
    Ok(sqlx::raw_sql(AssertSqlSafe(grants)).execute(connection).await.map(drop)?)
}

pub(crate) fn is_forbidden(error: &Error) -> bool {
    match error {
        Error::Sql(error)
        | Error::Migration(
            MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _),
        ) => has_code(error, &[INSUFFICIENT_PRIVILEGE, INVALID_SCHEMA_NAME]),
        _ => false,
    }
}

fn has_code(error: &sqlx::Error, codes: &[&str]) -> bool {
    let code = error.as_database_error().and_then(|error| error.code());
    code.is_some_and(|code| codes.contains(&&*code))
}
