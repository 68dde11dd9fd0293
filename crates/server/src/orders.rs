//! This replica's copy of the restrictions in force, and how it keeps up.
//!
//! SQL is the record. The state store holds people's orders that SQL could not take, and the bus
//! only hurries things along.

mod recovery;

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::Duration;

use fleetward_backends::sql::era_of;
use fleetward_backends::state::Slot;
use fleetward_backends::{Backends, Result};
use fleetward_core::{Restrictions, Subject};
use fleetward_proto::{Identity, Restriction, Signal, Timestamp};
use parking_lot::{Mutex, RwLock};
use tokio::sync::{broadcast, watch};
use tokio::time::Instant;

use crate::plane::{Plane, within};

const POLL_EVERY: Duration = Duration::from_millis(250);
const SWEEP_EVERY: Duration = Duration::from_mins(1);
const STORE_DEADLINE: Duration = Duration::from_secs(5);
/// Out of touch with both stores for this long, a replica may have missed a kill.
const STALE_AFTER: Duration = Duration::from_secs(15);
/// The same, if it knows of a change and cannot read it.
const BEHIND_AFTER: Duration = Duration::from_secs(5);
/// More than a poll and a signal take together.
const OUTLIVED_BY: Duration = Duration::from_secs(2);
/// A watcher that falls further behind looks at all its runs again.
const CHANGES_BACKLOG: usize = 256;

pub(crate) struct Orders {
    backends: Arc<Backends>,
    known: RwLock<Known>,
    changes: broadcast::Sender<Arc<[Restriction]>>,
    versions: watch::Sender<i64>,
    refreshing: tokio::sync::Mutex<()>,
    heard_at: Mutex<Instant>,
}

#[derive(Default)]
struct Known {
    restrictions: Restrictions,
    /// Every change up to this control number is in.
    version: i64,
    read_at: Option<Instant>,
    missing: Option<Missing>,
    /// SQL has lost commits, and what this replica knows is not yet put back.
    outlives_sql: bool,
    /// By id. They stay until SQL has them, even if the state store loses them.
    provisional: HashMap<String, Restriction>,
    /// Hashes of the calls that have had a hold, which spare all others a look-up.
    held_calls: HashSet<u64>,
}

/// Later control numbers that are known to exist.
#[derive(Clone, Copy)]
struct Missing {
    since: Instant,
    latest: i64,
    latest_at: Instant,
}

fn call_hash(run: &str, args_digest: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one((run, args_digest))
}

impl Orders {
    pub(crate) async fn load(backends: Arc<Backends>) -> Result<Self> {
        let mut session = backends.sql.read().await?;
        let mut known = Known { version: session.versions().await?.control, ..Known::default() };
        session
            .restrictions_in_force(Timestamp::now())
            .await?
            .into_iter()
            .for_each(|order| known.restrictions.apply(order));
        let held = session.calls_held_since(0).await?;
        known.held_calls = held.iter().map(|(run, args)| call_hash(run, args)).collect();
        drop(session);
        let orders = Self {
            backends,
            known: RwLock::new(known),
            changes: broadcast::Sender::new(CHANGES_BACKLOG),
            versions: watch::Sender::default(),
            refreshing: tokio::sync::Mutex::default(),
            heard_at: Mutex::new(Instant::now()),
        };
        // Replicas that have the state store copy its orders to SQL, so none is missed for long.
        if let Err(error) = orders.poll_provisional().await {
            tracing::warn!(%error, "starting without the state store");
        }
        // A provisional order may have moved to SQL between the two reads.
        orders.refresh().await?;
        Ok(orders)
    }

    pub(crate) fn on(&self, subject: Subject<'_>, ancestors: &[Identity]) -> Vec<Restriction> {
        self.known.read().restrictions.on(subject, ancestors, Timestamp::now())
    }

    pub(crate) fn look<T>(&self, look: impl FnOnce(&Restrictions) -> T) -> T {
        look(&self.known.read().restrictions)
    }

    /// Those in force that pass `wanted`, newest first.
    pub(crate) fn select(&self, wanted: impl Fn(&Restriction) -> bool) -> Vec<Restriction> {
        let now = Timestamp::now();
        let mut found: Vec<_> = self.look(|all| {
            all.iter().filter(|order| order.in_force(now) && wanted(order)).cloned().collect()
        });
        found.sort_by_key(|order| std::cmp::Reverse(order.ordered_at));
        found
    }

    pub(crate) fn changes(&self) -> broadcast::Receiver<Arc<[Restriction]>> {
        self.changes.subscribe()
    }

    /// Changes whenever the gate or an operator has done anything.
    pub(crate) fn versions(&self) -> watch::Receiver<i64> {
        self.versions.subscribe()
    }

    /// Whether a person may have rejected this call, or have it before them.
    pub(crate) fn has_held(&self, run: &str, args_digest: &str) -> bool {
        self.known.read().held_calls.contains(&call_hash(run, args_digest))
    }

    /// Whether agents should stay with this replica. A change made just before the SQL store went
    /// down is missing at every replica, and they must all go on passing along provisional kills.
    /// Only a change made well after this one last read shows that others are better off.
    pub(crate) fn hear_kills(&self) -> bool {
        let known = self.known.read();
        let is_left_behind = known.missing.is_some_and(|Missing { since, latest_at, .. }| {
            since.elapsed() >= BEHIND_AFTER
                && known.read_at.is_some_and(|at| latest_at > at + OUTLIVED_BY)
        });
        self.heard_at.lock().elapsed() < STALE_AFTER && !is_left_behind
    }

    /// Whether no restriction can have been missed.
    pub(crate) fn are_fresh(&self) -> bool {
        let missing = self.known.read().missing;
        self.heard_at.lock().elapsed() < STALE_AFTER
            && missing.is_none_or(|missing| missing.since.elapsed() < BEHIND_AFTER)
    }

    /// Makes sure that every change up to `version`, which has been committed, is in.
    pub(crate) async fn reach(&self, version: i64) -> Result<()> {
        if self.known.read().version >= version {
            return Ok(());
        }
        self.expect(version);
        self.read_unless_at(version).await
    }

    /// Notes that `version` has been committed.
    pub(crate) fn expect(&self, version: i64) {
        let is_news = |known: &Known| version > known.missing.map_or(known.version, |it| it.latest);
        if is_news(&self.known.read()) {
            self.backends.sql.see_control(version);
            let (mut known, now) = (self.known.write(), Instant::now());
            if is_news(&known) {
                let since = known.missing.map_or(now, |missing| missing.since);
                known.missing = Some(Missing { since, latest: version, latest_at: now });
            }
        }
    }

    async fn read_unless_at(&self, version: i64) -> Result<()> {
        let behind = || self.known.read().version < version;
        if behind() {
            let _one_at_a_time = self.refreshing.lock().await;
            if behind() {
                self.read_changes().await?;
            }
        }
        Ok(())
    }

    pub(crate) async fn refresh(&self) -> Result<()> {
        self.read_unless_at(i64::MAX).await
    }

    async fn read_changes(&self) -> Result<()> {
        let after = self.known.read().version;
        let committed = after.max(self.backends.sql.control_seen());
        let (version, changed, held) = within(STORE_DEADLINE, "the SQL store", async {
            let mut session = self.backends.sql.read().await?;
            let version = session.versions().await?.control;
            if version == after {
                return Ok((version, Vec::new(), Vec::new()));
            }
            Ok((
                version,
                session.restrictions_changed(after).await?,
                session.calls_held_since(after).await?,
            ))
        })
        .await?;
        self.backends.sql.see_control(version);
        *self.heard_at.lock() = Instant::now();
        let mut known = self.known.write();
        if (version < committed || era_of(version) != era_of(after))
            && !std::mem::replace(&mut known.outlives_sql, true)
        {
            tracing::error!("the SQL store has lost commits; see docs/backups.md");
        }
        known.version = version;
        known.read_at = Some(Instant::now());
        // Whatever is still missing was committed during this read.
        let still_missing = known.missing.filter(|missing| missing.latest > version);
        known.missing =
            still_missing.map(|missing| Missing { since: missing.latest_at, ..missing });
        known.held_calls.extend(held.iter().map(|(run, args)| call_hash(run, args)));
        for stored in &changed {
            known.provisional.remove(&stored.id);
        }
        self.apply(&mut known, changed);
        self.versions.send_if_modified(|last| std::mem::replace(last, version) != version);
        Ok(())
    }

    /// Drops the calls whose holds have ended.
    async fn reload_held_calls(&self) -> Result<()> {
        let before = self.known.read().version;
        let held = self.backends.sql.read().await?.calls_held_since(0).await?;
        // Those opened meanwhile are read in a turn of `read_changes`, so that none is missed.
        let _one_at_a_time = self.refreshing.lock().await;
        let since = async { self.backends.sql.read().await?.calls_held_since(before).await };
        let since = within(STORE_DEADLINE, "the SQL store", since).await?;
        self.known.write().held_calls =
            held.iter().chain(&since).map(|(run, args)| call_hash(run, args)).collect();
        Ok(())
    }

    /// Takes in a person's order from a signal or the state store, ahead of SQL.
    pub(crate) fn hear(&self, order: Restriction, version: i64) {
        let mut known = self.known.write();
        // If SQL has already been read past it, it may have been lifted since.
        let is_news = if order.provisional {
            !known.provisional.contains_key(&order.id)
        } else {
            version > known.version
        };
        if is_news {
            if order.provisional {
                known.provisional.insert(order.id.clone(), order.clone());
            }
            self.apply(&mut known, vec![order]);
        }
    }

    fn apply(&self, known: &mut Known, changed: Vec<Restriction>) {
        if !changed.is_empty() {
            changed.iter().for_each(|order| known.restrictions.apply(order.clone()));
            let _ = self.changes.send(changed.into());
        }
    }

    async fn poll_provisional(&self) -> Result<()> {
        self.backends.state.provisional().await?.into_iter().for_each(|order| self.hear(order, 0));
        *self.heard_at.lock() = Instant::now();
        Ok(())
    }
}

impl Plane {
    pub(crate) async fn follow_orders(&self) {
        let sweep = async || {
            self.orders.known.write().restrictions.forget_expired(Timestamp::now());
            Ok(())
        };
        tokio::join!(
            self.every(POLL_EVERY, "reading restrictions", || self.orders.refresh()),
            self.every(POLL_EVERY, "reading provisional orders", || self.orders.poll_provisional()),
            self.every(POLL_EVERY, "copying provisional orders", || self.copy_provisional()),
            self.every(POLL_EVERY, "putting back lost orders", || self.put_back_lost_orders()),
            self.every(SWEEP_EVERY, "forgetting expired remedies", sweep),
            self.every(SWEEP_EVERY * 10, "forgetting settled holds", || self
                .orders
                .reload_held_calls()),
        );
    }

    /// Records a person's order, once however often it is tried.
    pub(crate) async fn store_order(&self, order: &Restriction) -> Result<Restriction> {
        let mut control = self.backends.sql.control().await?;
        let earlier = control.restriction(&order.id).await?;
        let stored =
            earlier.clone().unwrap_or_else(|| Restriction { provisional: false, ..order.clone() });
        // Writing it again gives it a new number, so every provisional copy gets replaced.
        control.put_restrictions(std::slice::from_ref(&stored)).await?;
        if earlier.is_none() {
            control.decide(&[self.ordering(order)]).await?;
        }
        let version = control.commit().await?;
        self.orders.hear(stored.clone(), version);
        self.announce(version, Some(stored.clone())).await;
        Ok(stored)
    }

    /// Tells every replica of a person's change. Once this returns, the next check at any gateway
    /// obeys it; if the state store is down, the next poll does.
    pub(crate) async fn announce(&self, version: i64, order: Option<Restriction>) {
        let marks = (0..self.backends.log.partitions())
            .map(|partition| (Slot::orders(partition), version))
            .collect();
        let mark =
            within(Duration::from_secs(1), "the state store", self.backends.state.mark(&marks));
        let (marked, ()) = tokio::join!(
            mark,
            self.signal(Signal { restrictions_version: version, order, ..Signal::default() })
        );
        if let Err(error) = marked.and(self.orders.reach(version).await) {
            tracing::warn!(%error, "replicas will learn of this change when they next poll");
        }
    }

    async fn copy_provisional(&self) -> Result<()> {
        // One at a time, since all replicas are at it, and each crosses off what it reads in SQL.
        let next = || self.orders.known.read().provisional.values().next().cloned();
        while let Some(order) = next() {
            self.store_order(&order).await?;
            self.orders.known.write().provisional.remove(&order.id);
            // If it stays there it is copied again, which changes nothing.
            let _ = self.backends.state.remove_provisional(&order.id).await;
        }
        Ok(())
    }
}
