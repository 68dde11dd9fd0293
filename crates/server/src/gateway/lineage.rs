//! Fills in what a caller without an SDK leaves out: a run's ancestors, version and labels.
//!
//! Said once, they are remembered for the run. Otherwise a child could step out from under its
//! parent's kill by no longer naming it.

use std::sync::Arc;
use std::time::Duration;

use fleetward_backends::Result;
use fleetward_core::redact;
use fleetward_proto::{Event, Identity, Lineage, Run};
use quick_cache::sync::Cache;
use tokio::time::Instant;

use crate::plane::{Plane, within};

const CACHED_RUNS: usize = 100_000;
/// Another gateway may have been told more about a run, so what is cached is read again.
const TRUSTED_FOR: Duration = Duration::from_secs(5);
/// While SQL is down, calls go on with what is known here.
const SQL_DEADLINE: Duration = Duration::from_secs(2);
/// A parent's first event may still be on its way through the recorder.
const PARENT_WAIT: Duration = Duration::from_secs(1);
const PARENT_POLL: Duration = Duration::from_millis(20);

pub(crate) struct Lineages {
    plane: Arc<Plane>,
    /// By run id.
    cache: Cache<String, Arc<Known>>,
}

/// The runs of one id. There is more than one only where agents use the same id.
#[derive(Clone)]
struct Known {
    runs: Vec<Place>,
    read_at: Instant,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Place {
    pub(crate) identity: Identity,
    pub(crate) ancestors: Vec<Identity>,
}

impl From<Run> for Place {
    fn from(run: Run) -> Self {
        Self {
            identity: run.identity.unwrap_or_default(),
            ancestors: run.lineage.unwrap_or_default().ancestors,
        }
    }
}

impl Lineages {
    pub(super) fn new(plane: Arc<Plane>) -> Self {
        Self { plane, cache: Cache::new(CACHED_RUNS) }
    }

    /// Gives a lineage to every event that has none, in order.
    pub(super) async fn complete<'a>(&self, events: impl Iterator<Item = &'a mut Event>) {
        let mut events: Vec<_> = events.filter(|event| event.lineage.is_none()).collect();
        if events.is_empty() {
            return;
        }
        let mut stale: Vec<&str> = events.iter().map(|event| event.run.as_str()).collect();
        stale.retain(|run| {
            self.cache.get(*run).is_none_or(|known| known.read_at.elapsed() > TRUSTED_FOR)
        });
        stale.dedup();
        self.read(&stale).await;

        let (mut news, patience) = (Vec::new(), Instant::now() + PARENT_WAIT);
        for event in &mut events {
            if self.place(event, patience).await {
                news.push(&**event);
            }
        }
        if !news.is_empty()
            && let Err(error) = within(SQL_DEADLINE, "the SQL store", self.remember(&news)).await
        {
            tracing::warn!(%error, "other gateways will learn of these runs from the recorder");
        }
    }

    /// The run with this id, of `agent` if that has one. It waits a moment for a run that is new.
    pub(crate) async fn find(&self, run: &str, agent: &str) -> Option<Place> {
        self.find_by(run, agent, Instant::now() + PARENT_WAIT).await
    }

    async fn find_by(&self, run: &str, agent: &str, patience: Instant) -> Option<Place> {
        let cached = || {
            let known = self.cache.get(run)?;
            known
                .runs
                .iter()
                .find(|place| place.identity.agent == agent)
                .or(known.runs.first())
                .cloned()
        };
        loop {
            if cached().is_none() {
                self.read(&[run]).await;
            }
            match cached() {
                None if Instant::now() < patience => tokio::time::sleep(PARENT_POLL).await,
                found => return found,
            }
        }
    }

    /// Completes one event, and says whether it told something that other gateways must know.
    async fn place(&self, event: &mut Event, patience: Instant) -> bool {
        redact::labels(&mut event.labels);
        let known = self.cache.get(&event.run);
        let before = known
            .as_ref()
            .and_then(|known| known.runs.iter().find(|place| place.identity.agent == event.agent));
        let mut ancestors = Vec::new();
        if let Some(Place { identity, ancestors: known_ancestors }) = before {
            ancestors.clone_from(known_ancestors);
            if event.version.is_empty() {
                event.version.clone_from(&identity.version);
            }
            event.labels = identity
                .labels
                .clone()
                .into_iter()
                .chain(std::mem::take(&mut event.labels))
                .collect();
        }
        if ancestors.is_empty() && !event.parent.is_empty() {
            ancestors = match self.find_by(&event.parent, &event.agent, patience).await {
                Some(parent) => parent.ancestors.into_iter().chain([parent.identity]).collect(),
                None => vec![Identity { run: event.parent.clone(), ..Identity::default() }],
            };
        }
        let place = Place { identity: event.identity(), ancestors: ancestors.clone() };
        event.lineage = Some(Lineage { ancestors });
        // An event that is about to be refused must not spoil the run's later ones.
        if before == Some(&place) || fleetward_core::admit::validate(event).is_err() {
            return false;
        }
        let says_anything =
            !(place.ancestors.is_empty() && event.labels.is_empty() && event.version.is_empty());
        self.merge(&event.run, vec![place], known.map_or_else(Instant::now, |known| known.read_at));
        says_anything
    }

    async fn remember(&self, events: &[&Event]) -> Result<()> {
        self.plane.backends.sql.autocommit().await?.remember_runs(events).await
    }

    async fn read(&self, ids: &[&str]) {
        if ids.is_empty() {
            return;
        }
        let read = async { self.plane.backends.sql.read().await?.runs_by_id(ids).await };
        let runs = within(SQL_DEADLINE, "the SQL store", read).await.unwrap_or_else(|error| {
            tracing::debug!(%error, "runs are placed by what this gateway knows");
            Vec::new()
        });
        let now = Instant::now();
        ids.iter().for_each(|id| self.merge(id, Vec::new(), now));
        for place in runs.into_iter().map(Place::from) {
            self.merge(&place.identity.run.clone(), vec![place], now);
        }
    }

    /// Replaces what is known of these agents' runs. A run never loses its ancestors.
    fn merge(&self, id: &str, places: Vec<Place>, read_at: Instant) {
        let mut runs = self.cache.get(id).map(|known| known.runs.clone()).unwrap_or_default();
        for place in places {
            match runs.iter_mut().find(|known| known.identity.agent == place.identity.agent) {
                Some(known) if known.ancestors.len() > place.ancestors.len() => {}
                Some(known) => *known = place,
                None => runs.push(place),
            }
        }
        self.cache.insert(id.to_owned(), Arc::new(Known { runs, read_at }));
    }
}
