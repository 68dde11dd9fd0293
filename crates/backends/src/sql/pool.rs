//! Connections to Postgres, none of which is waited on for ever.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::{Duration, Instant};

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

#[derive(Clone)]
pub(super) struct Pool {
    pool: PgPool,
    pulse: Arc<Pulse<Server>>,
}

struct Server {
    options: PgConnectOptions,
    /// When the connection for pings was last replaced. Older ones have likely died with it.
    reconnected_at: Arc<parking_lot::Mutex<Instant>>,
}

impl Pool {
    /// `first` is kept for pings, which must not queue behind real work.
    pub(super) fn new(options: PgConnectOptions, first: PgConnection) -> Self {
        let reconnected_at = Arc::new(parking_lot::Mutex::new(Instant::now()));
        let server =
            Server { options: options.clone(), reconnected_at: Arc::clone(&reconnected_at) };
        // The pool's own pings have no deadline, so dead connections would soon fill it.
        let pool = PgPoolOptions::new()
            .acquire_timeout(ACQUIRE_TIMEOUT)
            .test_before_acquire(false)
            .before_acquire(move |connection, about| {
                let is_recent = about.age <= reconnected_at.lock().elapsed();
                Box::pin(async move {
                    if is_recent && about.idle_for > JUST_TESTED {
                        ping(connection).await?;
                    }
                    Ok(is_recent)
                })
            })
            .after_release(|it, _| Box::pin(async { ping(it).await.map(|()| true) }))
            .connect_lazy_with(options);
        Self { pool, pulse: Pulse::start(server, Ok(Arc::new(Mutex::new(first)))) }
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

async fn ping(connection: &mut PgConnection) -> sqlx::Result<()> {
    timeout(SILENCE, connection.ping())
        .await
        .map_err(|_| sqlx::Error::Io(ErrorKind::TimedOut.into()))?
}

impl Store for Server {
    const NAME: &str = "Postgres";
    type Connection = Arc<Mutex<PgConnection>>;

    async fn connect(&self) -> Result<Arc<Mutex<PgConnection>>> {
        match PgConnection::connect_with(&self.options).await {
            // A pool keeps trying in this case.
            Err(sqlx::Error::Io(error)) if error.kind() == ErrorKind::ConnectionRefused => {
                Err(Error::Unreachable(Self::NAME, error.to_string()))
            }
            outcome => {
                let connection = outcome?;
                *self.reconnected_at.lock() = Instant::now();
                Ok(Arc::new(Mutex::new(connection)))
            }
        }
    }

    async fn ping(connection: Arc<Mutex<PgConnection>>) -> Result<()> {
        Ok(connection.lock().await.ping().await?)
    }
}
