//! Pushing restrictions to the agents that they bind.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use fleetward_core::Refusal;
use fleetward_proto::{
    Code, Event, EventKind, Identity, Restriction, Standing, WatchRequest, WatchResponse, Watched,
};
use futures::{Stream, StreamExt};
use tokio::sync::broadcast::error::RecvError;

use super::lineage::Place;
use super::{Gateway, bind};
use crate::api::Answers;
use crate::auth::Caller;

const HEARTBEAT: Duration = Duration::from_secs(1);
const MAX_WATCHED: usize = 200_000;
/// Keeps an answer under a client's limit on message size.
const STANDINGS_PER_ANSWER: usize = 250;
/// Stands in for the run of a watch on a whole agent.
const ANY_RUN: &str = "*";

/// What one stream follows.
#[derive(Default)]
struct Watchlist {
    runs: HashMap<u64, Followed>,
    /// Handles by the id of their run and of each ancestor.
    by_run: BTreeSet<(String, u64)>,
}

struct Followed {
    place: Place,
    /// What the client was last told.
    standing: Standing,
}

fn run_ids(place: &Place) -> impl Iterator<Item = String> {
    place.ancestors.iter().chain([&place.identity]).map(|identity| identity.run.clone())
}

impl Watchlist {
    fn insert(&mut self, handle: u64, followed: Followed) {
        self.remove(handle);
        self.by_run.extend(run_ids(&followed.place).map(|run| (run, handle)));
        self.runs.insert(handle, followed);
    }

    fn remove(&mut self, handle: u64) {
        for run in self.runs.remove(&handle).iter().flat_map(|followed| run_ids(&followed.place)) {
            self.by_run.remove(&(run, handle));
        }
    }

    /// The handles that these changes may concern.
    fn concerned(&self, changed: &[Restriction]) -> Vec<u64> {
        let mut handles = Vec::new();
        for run in changed
            .iter()
            .filter_map(|restriction| restriction.scope.as_ref())
            .map(|scope| &scope.run)
        {
            if run.is_empty() {
                return self.all();
            }
            handles.extend(
                self.by_run
                    .range((run.clone(), 0)..=(run.clone(), u64::MAX))
                    .map(|(_, handle)| handle),
            );
        }
        handles
    }

    fn all(&self) -> Vec<u64> {
        self.runs.keys().copied().collect()
    }
}

impl Gateway {
    /// Goes on after `requests` has ended, for as long as the answers are read.
    pub(crate) fn watch(
        self: Arc<Self>,
        caller: Arc<Caller>,
        requests: impl Stream<Item = WatchRequest> + Send + 'static,
    ) -> Answers<WatchResponse> {
        Box::pin(async_stream::try_stream! {
            let mut requests = std::pin::pin!(requests.fuse());
            let (mut list, mut changes) = (Watchlist::default(), self.plane.orders.changes());
            let mut config = self.plane.config.load_full();
            let mut heartbeats = tokio::time::interval(HEARTBEAT);
            heartbeats.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
            loop {
                let (standings, is_heartbeat) = tokio::select! {
                    Some(request) = requests.next() => (self.amend(&caller, &mut list, request).await, false),
                    changed = changes.recv() => {
                        let handles = match changed {
                            Ok(changed) => list.concerned(&changed),
                            Err(RecvError::Lagged(_) | RecvError::Closed) => list.all(),
                        };
                        (self.news(&mut list, handles), false)
                    }
                    _ = heartbeats.tick() => {
                        let before = std::mem::replace(&mut config, self.plane.config.load_full());
                        let handles = if Arc::ptr_eq(&before, &config) { Vec::new() } else { list.all() };
                        (self.news(&mut list, handles), true)
                    }
                };
                self.tokens.still_valid(&caller)?;
                // Every answer vouches for the kill switch, which a stale gateway cannot do.
                if !self.plane.orders.hear_kills() {
                    Err(Refusal::new(Code::Unavailable, "this gateway is out of touch with the kill switch"))?;
                }
                if is_heartbeat {
                    yield WatchResponse::default();
                }
                for standings in standings.chunks(STANDINGS_PER_ANSWER) {
                    yield WatchResponse { standings: standings.to_vec() };
                }
            }
        })
    }

    async fn amend(
        &self,
        caller: &Caller,
        list: &mut Watchlist,
        request: WatchRequest,
    ) -> Vec<Standing> {
        let mut standings = Vec::new();
        for watched in request.add {
            let handle = watched.handle;
            let located = match list.runs.len() {
                MAX_WATCHED.. => Err(Refusal::too_large(format!(
                    "a stream may watch at most {MAX_WATCHED} runs"
                ))),
                _ => self.locate(caller, watched).await,
            };
            standings.push(match located {
                Ok(place) => {
                    let standing = self.standing(handle, &place);
                    list.insert(handle, Followed { place, standing: standing.clone() });
                    standing
                }
                Err(refusal) => {
                    Standing { handle, rejected: Some(refusal.at(0)), ..Standing::default() }
                }
            });
        }
        request.remove.into_iter().for_each(|handle| list.remove(handle));
        standings
    }

    /// Places a watched run just as an event of it would be.
    async fn locate(&self, caller: &Caller, watched: Watched) -> Result<Place, Refusal> {
        let Identity { agent, version, labels, run } = watched.identity.unwrap_or_default();
        let (run, lineage) = if run.is_empty() {
            (ANY_RUN.into(), Some(watched.lineage.unwrap_or_default()))
        } else {
            (run, watched.lineage)
        };
        let stand_in = Event {
            kind: EventKind::Custom.into(),
            agent,
            version,
            labels,
            run,
            lineage,
            ..Event::default()
        };
        let mut event = bind(caller, stand_in)?;
        self.lineages.complete(std::iter::once(&mut event)).await;
        Ok(Place::of(&event))
    }

    fn news(&self, list: &mut Watchlist, handles: Vec<u64>) -> Vec<Standing> {
        let changed = handles.into_iter().filter_map(|handle| {
            let Followed { place, standing } = list.runs.get_mut(&handle)?;
            let before = std::mem::replace(standing, self.standing(handle, place));
            (before != *standing).then(|| standing.clone())
        });
        changed.collect()
    }

    fn standing(&self, handle: u64, Place { identity, ancestors, .. }: &Place) -> Standing {
        let settings = self.plane.config.load().settings(identity.into());
        Standing {
            handle,
            restrictions: self.plane.orders.on(identity.into(), ancestors),
            outage: settings.mode.outage_rule(settings.outage).into(),
            rejected: None,
        }
    }
}
