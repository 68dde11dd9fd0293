//! Connections to Postgres, none of which is waited on for ever.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{Connection, PgConnection, PgPool, Postgres, Transaction};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::ACQUIRE_TIMEOUT;
use crate::pulse::{Pulse, SILENCE, Store};
use crate::{Error, Result};

/// Twice as long as a frozen replica can hold a lock.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(20);
/// A connection that was tested this recently, on its release, is not tested again.
const JUST_TESTED: Duration = Duration::from_millis(100);
/// An idle connection has nothing else to do, and replacing it by mistake costs little.
const IDLE_PING_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(super) struct Pool {
    pool: PgPool,
    pulse: Arc<Pulse<PgConnectOptions>>,
}

impl Pool {
    /// `first` is kept for pings, which must not queue behind real work.
    pub(super) fn new(options: PgConnectOptions, first: PgConnection) -> Self {
        // The pool's own pings have no deadline, so dead connections would soon fill it.
        let pool = PgPoolOptions::new()
            .acquire_timeout(ACQUIRE_TIMEOUT)
            .test_before_acquire(false)
            .before_acquire(|connection, about| {
                Box::pin(async move {
                    if about.idle_for > JUST_TESTED {
                        ping(connection, IDLE_PING_TIMEOUT).await?;
                    }
                    Ok(true)
                })
            })
            .after_release(|it, _| Box::pin(async { ping(it, SILENCE).await.map(|()| true) }))
            .connect_lazy_with(options.clone());
        Self { pool, pulse: Pulse::start(options, Ok(Arc::new(Mutex::new(first)))) }
    }

    pub(super) async fn acquire(&self) -> Result<PoolConnection<Postgres>> {
        Ok(self.pulse.unless_down(|_| self.pool.acquire()).await??)
    }

    pub(super) async fn begin_with(
        &self,
        statement: &'static str,
    ) -> Result<Transaction<'static, Postgres>> {
        self.pulse.unless_down(|_| in_time(self.pool.begin_with(statement))).await?
    }

    /// A connection that is no part of the pool.
    pub(super) async fn connect_apart(&self) -> sqlx::Result<PgConnection> {
        PgConnection::connect_with(&self.pool.connect_options()).await
    }

    pub(super) async fn close(&self) {
        self.pool.close().await;
    }
}

/// A statement on a connection that dies under it would never end.
pub(super) async fn in_time<T>(statement: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    Ok(timeout(STATEMENT_TIMEOUT, statement).await.map_err(|_| Error::Timeout("Postgres"))??)
}

async fn ping(connection: &mut PgConnection, patience: Duration) -> sqlx::Result<()> {
    timeout(patience, connection.ping())
        .await
        .map_err(|_| sqlx::Error::Io(ErrorKind::TimedOut.into()))?
}

impl Store for PgConnectOptions {
    const NAME: &str = "Postgres";
    type Connection = Arc<Mutex<PgConnection>>;

    async fn connect(&self) -> Result<Arc<Mutex<PgConnection>>> {
        match PgConnection::connect_with(self).await {
            // A pool keeps trying in this case.
            Err(sqlx::Error::Io(error)) if error.kind() == ErrorKind::ConnectionRefused => {
                Err(Error::Unreachable(Self::NAME, error.to_string()))
            }
            outcome => Ok(Arc::new(Mutex::new(outcome?))),
        }
    }

    async fn ping(connection: Arc<Mutex<PgConnection>>) -> Result<()> {
        Ok(connection.lock().await.ping().await?)
    }
}
