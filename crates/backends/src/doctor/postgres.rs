use std::collections::HashMap;

use sqlx::postgres::PgSslMode;
use sqlx::{Connection, PgConnection};

use super::Examination;
use crate::connect::postgres;
use crate::sql::schema;
use crate::{Cluster, Error, Result};

/// What one more replica may open.
const POOL: i64 = 10;

/// As this user's sessions get them, with what else is known about the server.
const SETTINGS: &str = "
    SELECT name, setting FROM pg_settings
    UNION ALL SELECT 'standbys', count(*)::text FROM pg_stat_replication
    UNION ALL SELECT 'connections', sum(numbackends)::text FROM pg_stat_database";

const UNWRITABLE_TABLES: &str = "
    SELECT relname::text FROM pg_class
    WHERE relkind IN ('r', 'p') AND relname <> '_sqlx_migrations'
      AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = to_regclass('_sqlx_migrations'))
      AND NOT relispartition
      AND NOT (has_table_privilege(oid, 'SELECT') AND has_table_privilege(oid, 'INSERT')
               AND has_table_privilege(oid, 'UPDATE') AND has_table_privilege(oid, 'DELETE'))
    ORDER BY 1";

/// A setting, the values at which it is dangerous, what they do, and a safe one.
const DANGERS: [(&str, &[&str], &str, &str); 5] = [
    ("fsync", &["off"], "a crash can lose or corrupt anything", "on"),
    ("full_page_writes", &["off"], "a crash can corrupt pages", "on"),
    ("synchronous_commit", &["off"], "a crash loses acknowledged kills and approvals", "on"),
    ("autovacuum", &["off"], "the tables of counters grow without end", "on"),
    (
        "default_transaction_isolation",
        &["repeatable read", "serializable"],
        "writers fail where they should take turns",
        "read committed",
    ),
];

pub(super) async fn examine(exam: &mut Examination, cluster: &Cluster) -> Result<()> {
    let options = postgres::options(&cluster.postgres_url, &cluster.access.postgres)?;
    let mut connection = PgConnection::connect_with(&options).await?;
    let settings: Vec<(String, Option<String>)> =
        sqlx::query_as(SETTINGS).fetch_all(&mut connection).await?;
    judge(exam, &settings.into_iter().filter_map(|(name, value)| Some((name, value?))).collect());
    exam.encryption(
        // sqlx always trusts the public CAs, so under `verify-ca` anybody's certificate passes.
        matches!(options.get_ssl_mode(), PgSslMode::VerifyFull),
        options.get_socket().is_none().then(|| options.get_host()).into_iter(),
        "put sslmode=verify-full in the URL, and name a private CA with --postgres-ca",
    );

    let grant = format!("run `fleetward migrate --grant {}` as the owner", options.get_username());
    match schema::count_pending(&mut connection).await {
        Ok(0) => exam.pass("schema", "every migration is applied"),
        Ok(pending) => {
            let found = format!("migrations that are not applied: {pending}");
            exam.warn("schema", found, "run `fleetward migrate`, or start a replica that may");
        }
        Err(error) if schema::is_forbidden(&error) => exam.fail("schema", error, &grant),
        Err(error @ Error::Migration(_)) => {
            exam.fail("schema", error, "use the release that made this database, or a new database")
        }
        Err(error) => return Err(error),
    }
    let tables: Vec<String> =
        sqlx::query_scalar(UNWRITABLE_TABLES).fetch_all(&mut connection).await?;
    if !tables.is_empty() {
        exam.fail("rights", format_args!("this user cannot write {}", tables.join(", ")), grant);
    }
    Ok(connection.close().await?)
}

fn judge(exam: &mut Examination, settings: &HashMap<String, String>) {
    let text = |name: &str| settings.get(name).map_or("", String::as_str);
    let number = |name| text(name).parse::<i64>().unwrap_or_default();
    exam.pass("connection", format_args!("Postgres {}", text("server_version")));

    for (name, dangerous, harm, safe) in DANGERS {
        let value = text(name);
        if dangerous.contains(&value) {
            let mend = format!(
                "ALTER SYSTEM SET {name} = '{safe}' and reload, unless the role, database or URL sets it"
            );
            exam.fail(name, format_args!("it is {value}, so {harm}"), mend);
        } else {
            exam.pass(name, value);
        }
    }
    if text("transaction_read_only") == "on" {
        exam.fail("primary", "this server or user takes no writes", "connect to the primary");
    }
    if text("server_encoding") != "UTF8" {
        let found =
            format!("the database is in {}, and agents write any script", text("server_encoding"));
        exam.fail("encoding", found, "make the database with ENCODING 'UTF8'");
    }
    let waits_for_standby =
        !text("synchronous_standby_names").is_empty() && text("synchronous_commit") != "local";
    if waits_for_standby {
        exam.pass("replication", "commits wait for a standby");
    } else if number("standbys") > 0 {
        let found =
            "commits do not wait for a standby, so a failover can lose a kill or an approval";
        exam.warn("replication", found, "set synchronous_standby_names");
    } else {
        let mend = "add a synchronous standby, unless its storage is replicated already";
        exam.warn("replication", "no standby is connected, so the record has one copy", mend);
    }
    let free = number("max_connections")
        - number("superuser_reserved_connections")
        - number("connections");
    if free < POOL {
        let found = format!("{} are free, and a replica may open {POOL}", free.max(0));
        exam.warn("connections", found, "raise max_connections");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn troubles(changes: &str) -> Vec<String> {
        let sound = "server_encoding=UTF8,synchronous_standby_names=*,max_connections=100";
        let settings =
            sound.split(',').chain(changes.split(',')).filter_map(|it| it.split_once('='));
        let mut exam = Examination::of("postgres");
        judge(&mut exam, &settings.map(|(name, value)| (name.into(), value.into())).collect());
        exam.troubles()
    }

    #[test]
    fn each_danger_is_named() {
        assert_eq!(troubles("fsync=on"), [""; 0]);
        for (changes, expected) in [
            ("fsync=off", "fsync:Failure"),
            ("transaction_read_only=on", "primary:Failure"),
            ("server_encoding=LATIN1", "encoding:Failure"),
            ("synchronous_commit=local,standbys=1", "replication:Warning"),
            ("synchronous_standby_names=", "replication:Warning"),
            ("connections=95", "connections:Warning"),
        ] {
            assert_eq!(troubles(changes), [expected], "{changes}");
        }
    }
}
