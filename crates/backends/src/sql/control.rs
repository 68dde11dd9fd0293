//! The transaction in which the gate and operators act.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use tokio::sync::OwnedMutexGuard;

use super::{Session, Sql, params};
use crate::Result;
use crate::keys::Keys;

/// Holds the control counter. So rulings and orders happen one transaction at a time, and whoever
/// has read the changes up to one number has missed none.
pub struct Control {
    session: Session,
    pub(super) number: i64,
    pub(super) keys: Arc<Keys>,
    _turn: OwnedMutexGuard<()>,
}

impl Sql {
    pub async fn control(&self) -> Result<Control> {
        let _turn = Arc::clone(&self.control_turn).lock_owned().await;
        let mut session = self.transaction().await?;
        let number = session.count_up("control").await?;
        Ok(Control { session, number, keys: Arc::clone(&self.keys), _turn })
    }
}

impl Control {
    /// Returns this transaction's number.
    pub async fn commit(self) -> Result<i64> {
        self.session.commit().await.map(|()| self.number)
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

    pub(super) async fn count_up(&mut self, counter: &str) -> Result<i64> {
        self.number(
            "UPDATE counters SET value = value + 1 WHERE name = $1 RETURNING value",
            params![counter],
        )
        .await
    }
}
