//! The transaction in which the gate and operators act.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use tokio::sync::OwnedMutexGuard;

use super::{Session, Sql, params};
use crate::Result;
use crate::keys::Keys;

const ERA: i64 = 1_000_000_000;

/// A counter that a failover or a restore has set back goes on in the next era. So no number is
/// given out twice, and replicas that never saw it go back learn of it too.
pub fn era_of(control_number: i64) -> i64 {
    control_number / ERA
}

/// Holds the control counter. So rulings and orders happen one transaction at a time, and whoever
/// has read the changes up to one number has missed none.
pub struct Control {
    session: Session,
    pub(super) number: i64,
    pub(super) keys: Arc<Keys>,
    seen: Arc<AtomicI64>,
    _turn: OwnedMutexGuard<()>,
}

impl Sql {
    pub async fn control(&self) -> Result<Control> {
        let _turn = Arc::clone(&self.control_turn).lock_owned().await;
        let mut session = self.transaction().await?;
        let mut number = session.count_up("control").await?;
        let highest = self.control_seen();
        if number <= highest {
            number = (era_of(highest) + 1) * ERA;
            let skip = "UPDATE counters SET value = $1 WHERE name = 'control'";
            session.execute(skip, params![number]).await?;
        }
        let (keys, seen) = (Arc::clone(&self.keys), Arc::clone(&self.control_seen));
        Ok(Control { session, number, keys, seen, _turn })
    }

    /// Notes that a transaction with this number has been committed.
    pub fn see_control(&self, number: i64) {
        self.control_seen.fetch_max(number, Ordering::SeqCst);
    }

    /// A later read that finds a lower number shows that the store has lost commits.
    pub fn control_seen(&self) -> i64 {
        self.control_seen.load(Ordering::SeqCst)
    }
}

impl Control {
    /// Returns this transaction's number.
    pub async fn commit(self) -> Result<i64> {
        self.session.commit().await?;
        self.seen.fetch_max(self.number, Ordering::SeqCst);
        Ok(self.number)
    }
}

impl Deref for Control {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}

impl DerefMut for Control {
    fn deref_mut(&mut self) -> &mut Session {
        &mut self.session
    }
}

/// The last numbers committed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Versions {
    pub control: i64,
    pub tokens: i64,
}

impl Session {
    pub async fn versions(&mut self) -> Result<Versions> {
        let mut versions = Versions::default();
        for row in self.rows("SELECT name, value FROM counters", params![]).await? {
            match row.get(0)? {
                "control" => versions.control = row.get(1)?,
                "tokens" => versions.tokens = row.get(1)?,
                _ => {}
            }
        }
        Ok(versions)
    }

    pub(super) async fn counter(&mut self, name: &str) -> Result<i64> {
        self.number("SELECT value FROM counters WHERE name = $1", params![name]).await
    }

    pub(super) async fn count_up(&mut self, counter: &str) -> Result<i64> {
        self.number(
            "UPDATE counters SET value = value + 1 WHERE name = $1 RETURNING value",
            params![counter],
        )
        .await
    }
}
