//! Fills in what a caller without an SDK leaves out: a run's ancestors, version, labels and end user.
//!
//! Said once, they are remembered for the run. Otherwise a child could step out from under its
//! parent's kill by no longer naming it.

use std::sync::Arc;
use std::time::Duration;

use fleetward_backends::Result;
use fleetward_core::admit::{self, MAX_ANCESTORS};
use fleetward_core::redact;
use fleetward_proto::{Event, EventKind, Identity, Lineage, Run, Signal};
use quick_cache::sync::Cache;
use tokio::time::Instant;

use crate::plane::{Plane, within};

const CACHED_RUNS: usize = 100_000;
/// SQL has the rest, so memory follows the live runs and not all that there have been.
const KEPT_FOR: Duration = Duration::from_mins(10);
/// Another gateway may have been told more about a run, so what is cached is read again.
const TRUSTED_FOR: Duration = Duration::from_secs(1);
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
    /// `None` if it must be read again.
    read_at: Option<Instant>,
    /// When it was last read or told something.
    used_at: Instant,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Place {
    pub(crate) identity: Identity,
    pub(crate) ancestors: Vec<Identity>,
    end_user: String,
}

impl Place {
    pub(super) fn of(event: &Event) -> Self {
        Self {
            identity: event.identity(),
            ancestors: event.ancestors().to_vec(),
            end_user: event.end_user.clone(),
        }
    }
}

impl From<Run> for Place {
    fn from(run: Run) -> Self {
        Self {
            identity: run.identity.unwrap_or_default(),
            ancestors: run.lineage.unwrap_or_default().ancestors,
            end_user: run.end_user,
        }
    }
}

impl Lineages {
    pub(super) fn new(plane: Arc<Plane>) -> Self {
        Self { plane, cache: Cache::new(CACHED_RUNS) }
    }

    /// While SQL is down nothing is forgotten, since nothing could be read again.
    pub(super) async fn forget_quiet_runs(&self) -> Result<()> {
        self.plane.backends.sql.read().await?.versions().await?;
        let now = Instant::now();
        self.cache.retain(|_, known| now < known.used_at + KEPT_FOR);
        Ok(())
    }

    /// Another gateway has been told something about this run.
    pub(super) fn doubt(&self, run: &str) {
        if let Some(known) = self.cache.get(run) {
            self.cache
                .insert(run.to_owned(), Arc::new(Known { read_at: None, ..Known::clone(&known) }));
        }
    }

    /// Gives a lineage to every event that has none, in order.
    pub(super) async fn complete<'a>(&self, events: impl Iterator<Item = &'a mut Event>) {
        let mut events: Vec<_> = events.filter_map(|event| self.unless_complete(event)).collect();
        if events.is_empty() {
            return;
        }
        let mut stale: Vec<&str> = events.iter().map(|event| event.run.as_str()).collect();
        stale.retain(|run| !self.is_trusted(run));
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

    /// The start of a run that brings its lineage is noted, for its later events that bring none.
    fn unless_complete<'a>(&self, event: &'a mut Event) -> Option<&'a mut Event> {
        if event.lineage.is_none() || (event.ancestors().is_empty() && !event.parent.is_empty()) {
            return Some(event);
        }
        if event.kind() == EventKind::RunStarted {
            let mut place = Place::of(event);
            redact::text(&mut place.end_user);
            place
                .ancestors
                .iter_mut()
                .chain([&mut place.identity])
                .for_each(|run| redact::labels(&mut run.labels));
            self.merge(&event.run, vec![place], None);
        }
        None
    }

    fn is_trusted(&self, run: &str) -> bool {
        self.cache
            .get(run)
            .and_then(|known| known.read_at)
            .is_some_and(|read_at| read_at.elapsed() < TRUSTED_FOR)
    }

    /// The runs that an id may mean: `agent`'s if it has one, else all. It waits a moment for a
    /// run that is new.
    pub(crate) async fn find(&self, run: &str, agent: &str) -> Vec<Place> {
        self.find_by(run, agent, Instant::now() + PARENT_WAIT).await
    }

    async fn find_by(&self, run: &str, agent: &str, patience: Instant) -> Vec<Place> {
        loop {
            if !self.is_trusted(run) {
                self.read(&[run]).await;
            }
            let all = self.cache.get(run).map(|known| known.runs.clone()).unwrap_or_default();
            if let Some(own) = all.iter().find(|place| place.identity.agent == agent) {
                return vec![own.clone()];
            }
            if !all.is_empty() || Instant::now() >= patience {
                return all;
            }
            tokio::join!(self.plane.hurry_recorder(), tokio::time::sleep(PARENT_POLL));
            self.doubt(run);
        }
    }

    /// The path down to `parent`. If several agents have a run of that id, a kill of any binds.
    async fn path_to(&self, parent: &str, agent: &str, patience: Instant) -> Vec<Identity> {
        let found = self.find_by(parent, agent, patience).await;
        if found.is_empty() {
            return vec![Identity { run: parent.to_owned(), ..Identity::default() }];
        }
        found
            .into_iter()
            .flat_map(|parent| parent.ancestors.into_iter().chain([parent.identity]))
            .collect()
    }

    /// Completes one event, and says whether it told something that other gateways must know.
    async fn place(&self, event: &mut Event, patience: Instant) -> bool {
        redact::labels(&mut event.labels);
        redact::text(&mut event.end_user);
        let known = self.cache.get(&event.run);
        let before = known
            .as_ref()
            .and_then(|known| known.runs.iter().find(|place| place.identity.agent == event.agent));
        let mut ancestors = Vec::new();
        if let Some(Place { identity, ancestors: known_ancestors, end_user }) = before {
            if event.end_user.is_empty() {
                event.end_user.clone_from(end_user);
            }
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
            ancestors = self.path_to(&event.parent, &event.agent, patience).await;
        } else if let Some(unknown) = ancestors.first().filter(|top| top.agent.is_empty()) {
            // An ancestor that had not been heard from may have been by now.
            let above = self.path_to(&unknown.run, &event.agent, Instant::now()).await;
            if above.iter().all(|ancestor| ancestor.run != event.run) {
                ancestors.splice(..1, above);
            }
        }
        // A very long chain keeps its root and its nearest links.
        let excess = ancestors.len().saturating_sub(MAX_ANCESTORS);
        if excess > 0 {
            ancestors.drain(1..=excess);
        }
        event.lineage = Some(Lineage { ancestors });
        let place = Place::of(event);
        // An event that is about to be refused must not spoil the run's later ones.
        if before == Some(&place) || admit::validate(event).is_err() {
            return false;
        }
        let says_anything = !(place.ancestors.is_empty()
            && event.labels.is_empty()
            && event.version.is_empty()
            && event.end_user.is_empty());
        self.merge(&event.run, vec![place], known.and_then(|known| known.read_at));
        says_anything
    }

    async fn remember(&self, events: &[&Event]) -> Result<()> {
        self.plane.backends.sql.autocommit().await?.remember_runs(events).await?;
        let changed_runs = events.iter().map(|event| event.run.clone()).collect();
        self.plane.signal(Signal { changed_runs, ..Signal::default() }).await;
        Ok(())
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
        let now = Some(Instant::now());
        ids.iter().for_each(|id| self.merge(id, Vec::new(), now));
        for place in runs.into_iter().map(Place::from) {
            self.merge(&place.identity.run.clone(), vec![place], now);
        }
    }

    /// Replaces what is known of these agents' runs. A run never loses its ancestors.
    fn merge(&self, id: &str, places: Vec<Place>, read_at: Option<Instant>) {
        let mut runs = self.cache.get(id).map(|known| known.runs.clone()).unwrap_or_default();
        for place in places {
            match runs.iter_mut().find(|known| known.identity.agent == place.identity.agent) {
                Some(known) if known.ancestors.len() > place.ancestors.len() => {}
                // A process that joins a run may start it again, knowing nothing of its end user.
                Some(known) if place.end_user.is_empty() => {
                    *known = Place { end_user: std::mem::take(&mut known.end_user), ..place };
                }
                Some(known) => *known = place,
                None => runs.push(place),
            }
        }
        self.cache
            .insert(id.to_owned(), Arc::new(Known { runs, read_at, used_at: Instant::now() }));
    }
}
