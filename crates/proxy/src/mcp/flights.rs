//! The requests in flight: how many there may be, and how to cancel one.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use super::peer::Scope;

pub const MAX_IN_FLIGHT: usize = 1024;
/// A larger request takes more than one place, which bounds their bytes too.
const PLACE_BYTES: usize = 256 << 10;

type Key = (String, String);
type Table = Mutex<HashMap<Key, Weak<Flight>>>;

pub struct Flights {
    places: Arc<Semaphore>,
    by_id: Arc<Table>,
}

/// An id is in use until this is dropped or cancelled.
pub struct Flight {
    pub cancelled: CancellationToken,
    key: Key,
    table: Arc<Table>,
}

impl Flights {
    pub fn new() -> Self {
        Self { places: Arc::new(Semaphore::new(MAX_IN_FLIGHT)), by_id: Arc::default() }
    }

    pub fn place(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        let places = u32::try_from(bytes / PLACE_BYTES + 1).ok()?;
        Arc::clone(&self.places).try_acquire_many_owned(places).ok()
    }

    /// `None` if the client could not tell this request's response from another's.
    pub fn begin(&self, scope: &Scope, id: String) -> Option<Arc<Flight>> {
        let key = key(scope, id);
        let mut table = self.by_id.lock();
        if let Some(twin) = table.get(&key).and_then(Weak::upgrade) {
            drop(table);
            return matches!(scope, Scope::Shared(_)).then_some(twin);
        }
        let (cancelled, own_table) = (CancellationToken::new(), Arc::clone(&self.by_id));
        let flight = Arc::new(Flight { cancelled, key: key.clone(), table: own_table });
        table.insert(key, Arc::downgrade(&flight));
        Some(flight)
    }

    pub fn cancel(&self, scope: &Scope, id: String) {
        let flight = self.by_id.lock().remove(&key(scope, id));
        if let Some(flight) = flight.as_ref().and_then(Weak::upgrade) {
            flight.cancelled.cancel();
        }
    }
}

fn key(scope: &Scope, id: String) -> Key {
    match scope {
        Scope::Stdio => (String::new(), id),
        Scope::Session(name) | Scope::Shared(name) => (name.clone(), id),
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        let mut table = self.table.lock();
        // After a cancellation the id may be another request's already.
        if table.get(&self.key).is_some_and(|flight| flight.strong_count() == 0) {
            table.remove(&self.key);
        }
    }
}
