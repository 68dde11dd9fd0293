//! The client's side of the conversation with the plane.
//!
//! [`outbox`] and [`standings`] hold the state and do no I/O. One task each keeps a stream going:
//! [`emitter`], [`checker`] and [`watcher`]. [`ask`] is the life of one check.

mod ask;
mod backoff;
mod checker;
mod emitter;
mod entry;
mod followed;
mod holds;
mod memory;
mod outbox;
mod standing;
mod standings;
mod watcher;
mod wire;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use fleetward_proto::{self as proto, EventKind, Json};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

pub use self::ask::Clearance;
use self::checker::Checker;
use self::entry::{Entry, Source};
pub use self::followed::Followed;
use self::outbox::{Outbox, Place};
use self::standings::Standings;
use self::wire::Wire;
use crate::{Connection, ConnectionError, FlushError, Refusal, Settings};

pub struct Link {
    settings: Settings,
    wire: Arc<Wire>,
    checker: Checker,
    /// Sets this client's ids apart from those of any other that speaks for the same run.
    id_prefix: u64,
    numbers: AtomicU64,

    outbox: Mutex<Outbox>,
    /// Tells the emitter that the outbox has something new.
    queued: Notify,
    /// Cuts short the emitter's wait, because someone is waiting for it.
    hurry: Notify,
    /// Changes after every attempt to deliver events, and holds why it failed.
    delivery: watch::Sender<Option<Refusal>>,

    standings: Mutex<Standings>,
    /// Wakes the tasks that act on the standings, whenever those are touched.
    standings_touched: watch::Sender<()>,
    /// Cuts short the watcher's wait, because the plane has just answered.
    reachable: Notify,

    closed: CancellationToken,
}

impl Link {
    /// Starts the tasks on the current runtime. They last as long as it does.
    pub fn start(connection: Connection, settings: Settings) -> Result<Arc<Self>, ConnectionError> {
        let wire = Arc::new(Wire::new(connection)?);
        let (high, low) = Uuid::new_v4().as_u64_pair();
        let link = Arc::new(Self {
            settings,
            checker: Checker::start(Arc::clone(&wire), settings.check_timeout),
            wire,
            id_prefix: high ^ low,
            numbers: AtomicU64::new(1),
            outbox: Mutex::new(Outbox::new(settings.buffer_events, settings.buffer_bytes)),
            queued: Notify::new(),
            hurry: Notify::new(),
            delivery: watch::Sender::default(),
            standings: Mutex::default(),
            standings_touched: watch::Sender::default(),
            reachable: Notify::new(),
            closed: CancellationToken::new(),
        });
        tokio::spawn(emitter::run(Arc::clone(&link)));
        tokio::spawn(watcher::run(Arc::clone(&link)));
        Ok(link)
    }

    pub fn new_id(&self) -> String {
        format!("{:016x}-{:x}", self.id_prefix, self.new_number())
    }

    fn new_number(&self) -> u64 {
        self.numbers.fetch_add(1, Ordering::Relaxed)
    }

    fn entry(&self, source: &Arc<Source>, mut event: proto::Event) -> Entry {
        if event.id.is_empty() {
            event.id = self.new_id();
        }
        Entry::new(Arc::clone(source), event)
    }

    fn buffer(&self, entry: Entry) {
        let entry = entry.shrunk_to_fit();
        self.outbox.lock().push(entry);
        self.queued.notify_one();
    }

    /// Only the first end of a run counts.
    fn end(&self, source: &Arc<Source>, ok: Option<bool>, result: Option<Json>) {
        if source.end() {
            let kind = EventKind::RunEnded.into();
            self.buffer(
                self.entry(source, proto::Event { kind, ok, result, ..Default::default() }),
            );
        }
    }

    fn with_standings<T>(&self, change: impl FnOnce(&mut Standings) -> T) -> T {
        let changed = change(&mut self.standings.lock());
        self.standings_touched.send_replace(());
        changed
    }

    async fn standings_reach(&self, condition: impl Fn(&Standings) -> bool) {
        let mut touched = self.standings_touched.subscribe();
        while !condition(&self.standings.lock()) {
            let _ = touched.changed().await;
        }
    }

    pub fn end_of_buffer(&self) -> Place {
        self.outbox.lock().end()
    }

    pub fn unsent_before(&self, end: Place) -> Result<(), FlushError> {
        let unsent = self.outbox.lock().count_before(end);
        match unsent {
            0 => Ok(()),
            _ => Err(FlushError { unsent, cause: self.delivery.borrow().clone() }),
        }
    }

    pub fn dropped_events(&self) -> u64 {
        self.outbox.lock().dropped()
    }

    /// Waits until the events before `end` are delivered, however long that takes.
    pub async fn flush(&self, end: Place) {
        let _ = self.flush_unless(end, |_| false).await;
    }

    /// As [`Self::flush`], for a caller who waits out a rate limit and no other failure.
    async fn flush_first(&self, end: Place) -> Result<(), Refusal> {
        self.flush_unless(end, |failure| !matches!(failure, Refusal::RateLimited { .. })).await
    }

    /// As [`Self::flush`], but gives up when an attempt fails in a way that is `hopeless`.
    async fn flush_unless(
        &self,
        end: Place,
        hopeless: impl Fn(&Refusal) -> bool,
    ) -> Result<(), Refusal> {
        let mut delivery = self.delivery.subscribe();
        self.hurry.notify_waiters();
        while self.outbox.lock().holds_any_before(end) {
            let _ = delivery.changed().await;
            if let Some(failure) = delivery.borrow_and_update().clone().filter(&hopeless) {
                return Err(failure);
            }
        }
        Ok(())
    }

    pub async fn close(&self, deadline: Duration) {
        let runs = self.standings.lock().runs();
        for run in runs {
            self.end(&run, None, None);
        }
        let farewell = async {
            self.flush(self.end_of_buffer()).await;
            self.standings_reach(|all| !all.owes_acknowledgements()).await;
        };
        let _ = timeout(deadline, farewell).await;
        self.outbox.lock().close();
        self.with_standings(Standings::fall_silent);
        self.closed.cancel();
    }

    pub async fn closed(&self) {
        self.closed.cancelled().await;
    }
}
