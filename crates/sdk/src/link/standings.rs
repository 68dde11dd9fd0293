//! What is known to be in force on each run, and what the plane has yet to be told about it.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::mem;
use std::sync::Arc;

use fleetward_proto::{self as proto, Acknowledgement, Restriction, WatchRequest, Watched};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::entry::{Key, Source};
use super::standing::Standing;
use crate::Refusal;

/// No valid identity is this large, and a larger one could break the stream that all runs share.
const REQUEST_BYTES: usize = 1 << 20;
const REQUEST_ITEMS: usize = 1000;
/// Beyond this, runs still stop but do not say so.
const MAX_OWED: usize = 100_000;

/// Names one subscription. A new one is used each time, so that stale answers can be told apart.
type Handle = u64;

struct Subscription {
    source: Arc<Source>,
    standing: watch::Sender<Standing>,
    handle: Option<Handle>,
    /// Its agent and its parent.
    elders: Vec<Key>,
}

/// Anything may stop a run, but only the plane's answer on the watch stream lets it go again.
#[derive(Default)]
pub struct Standings {
    subscriptions: HashMap<Key, Subscription>,
    /// Pairs of parent and child.
    children: BTreeSet<(Key, Key)>,
    by_handle: HashMap<Handle, Key>,
    last_handle: Handle,
    to_add: BTreeSet<Key>,
    to_remove: Vec<Handle>,
    /// The plane could not say for sure. It is asked again on the next heartbeat.
    to_retry: BTreeSet<Key>,
    owed: VecDeque<Acknowledgement>,
    silent: bool,
    /// A heartbeat has come on this stream. A gateway that is cut off from the kill switch sends
    /// none, but still answers with what it last knew.
    vouched: bool,
}

impl Standings {
    pub fn follow(&mut self, source: Arc<Source>, elders: Vec<Key>) -> watch::Receiver<Standing> {
        let key = source.key;
        let mut first = Standing { out_of_touch: self.silent, ..Standing::default() };
        let mut stops = Vec::new();
        for elder in elders.iter().filter_map(|elder| self.subscriptions.get(elder)) {
            let known = elder.standing.borrow();
            stops.extend(known.stops().cloned());
            if elder.source.is_run() {
                self.children.insert((elder.source.key, key));
            } else {
                (first.outage, first.rejection) = (known.outage, known.rejection.clone());
            }
        }
        if source.bytes > REQUEST_BYTES {
            let reason = "the run's names and labels are too large".into();
            first.rejection = Some(Refusal::Invalid { reason });
        }
        let (standing, known) = watch::channel(first);
        self.subscriptions.insert(key, Subscription { source, standing, handle: None, elders });
        self.doubt(key);
        self.learn(key, &stops);
        known
    }

    pub fn unfollow(&mut self, key: Key) {
        self.unsubscribe(key);
        for elder in self.subscriptions.remove(&key).into_iter().flat_map(|gone| gone.elders) {
            self.children.remove(&(elder, key));
        }
    }

    pub fn runs(&self) -> Vec<Arc<Source>> {
        let sources = self.subscriptions.values().map(|subscription| &subscription.source);
        sources.filter(|source| source.is_run()).cloned().collect()
    }

    /// Adds restrictions that were heard of in another way, such as in the answer to a check. They
    /// may have been lifted since, so the plane is asked again.
    pub fn learn(&mut self, key: Key, restrictions: &[Restriction]) {
        let Some(subscription) = self.subscriptions.get(&key) else { return };
        if restrictions.iter().all(|order| subscription.standing.borrow().knows(order)) {
            return;
        }
        self.doubt(key);
        self.change(key, |standing| standing.add(restrictions));
        self.pass_down(key);
    }

    /// Asks the plane again, and passes over any answer that is already on its way.
    pub fn doubt(&mut self, key: Key) {
        self.resubscribe(key);
        self.change(key, |standing| standing.confirmed = false);
    }

    pub fn hear_heartbeat(&mut self) {
        (self.silent, self.vouched) = (false, true);
        for key in mem::take(&mut self.to_retry) {
            self.resubscribe(key);
        }
    }

    pub fn hear(&mut self, standings: Vec<proto::Standing>) {
        let keys: Vec<_> = standings.into_iter().filter_map(|heard| self.adopt(heard)).collect();
        for key in keys {
            self.pass_down(key);
        }
    }

    fn adopt(&mut self, heard: proto::Standing) -> Option<Key> {
        let key = *self.by_handle.get(&heard.handle)?;
        let eases =
            self.subscriptions.get(&key)?.standing.borrow().is_eased_by(&heard.restrictions);
        match heard.rejected.as_ref().map(|it| Refusal::from_code(&it.code, &it.reason)) {
            Some(refusal) if refusal.is_transient() => {
                self.to_retry.insert(key);
            }
            Some(refusal) => self.change(key, |standing| {
                (standing.rejection, standing.confirmed) = (Some(refusal), true);
            }),
            None if eases && !self.vouched => {
                self.to_retry.insert(key);
                self.change(key, |standing| standing.add(&heard.restrictions));
            }
            None => self.change(key, |standing| {
                *standing = Standing {
                    outage: heard.outage(),
                    restrictions: heard.restrictions,
                    rejection: None,
                    confirmed: true,
                    out_of_touch: false,
                    cancellation: standing.cancellation.clone(),
                };
            }),
        }
        Some(key)
    }

    /// Stops every run, until the plane has answered for it again.
    pub fn fall_silent(&mut self) {
        (self.silent, self.vouched) = (true, false);
        for key in self.subscriptions.keys().copied().collect::<Vec<_>>() {
            self.doubt(key);
            self.change(key, |standing| standing.out_of_touch = true);
        }
    }

    /// The stream is gone, and its subscriptions with it. What is known stays in force.
    pub fn disconnect(&mut self) {
        for key in self.subscriptions.keys().copied().collect::<Vec<_>>() {
            self.resubscribe(key);
        }
        self.to_remove.clear();
        self.vouched = false;
    }

    /// A child must not outlive its parent's kill just because the stream broke in between.
    fn pass_down(&mut self, parent: Key) {
        let Some(subscription) = self.subscriptions.get(&parent) else { return };
        let stops: Vec<_> = subscription.standing.borrow().stops().cloned().collect();
        if !stops.is_empty() {
            let family = self.children.range((parent, 0)..=(parent, Key::MAX));
            for child in family.map(|&(_, child)| child).collect::<Vec<_>>() {
                self.learn(child, &stops);
            }
        }
    }

    /// The one place where a standing changes, so that its cancellation and the acknowledgements
    /// always follow.
    fn change(&mut self, key: Key, change: impl FnOnce(&mut Standing)) {
        let Some(Subscription { source, standing, .. }) = self.subscriptions.get(&key) else {
            return;
        };
        standing.send_modify(|standing| {
            let acknowledged: Vec<_> = standing.stops().map(|order| order.id.clone()).collect();
            change(standing);
            if standing.kill().is_some() {
                standing.cancellation.cancel();
            } else if standing.cancellation.is_cancelled() {
                standing.cancellation = CancellationToken::new();
            }
            if source.is_run() && standing.rejection.is_none() && self.owed.len() < MAX_OWED {
                let fresh = standing.stops().filter(|order| !acknowledged.contains(&order.id));
                self.owed.extend(fresh.map(|order| Acknowledgement {
                    restriction: order.id.clone(),
                    agent: source.identity.agent.clone(),
                    run: source.identity.run.clone(),
                    instance: String::new(),
                }));
            }
        });
    }

    fn resubscribe(&mut self, key: Key) {
        self.unsubscribe(key);
        if self.subscriptions.get(&key).is_some_and(|it| it.source.bytes <= REQUEST_BYTES) {
            self.to_add.insert(key);
        }
    }

    fn unsubscribe(&mut self, key: Key) {
        self.to_add.remove(&key);
        self.to_retry.remove(&key);
        if let Some(handle) = self.subscriptions.get_mut(&key).and_then(|it| it.handle.take()) {
            self.by_handle.remove(&handle);
            self.to_remove.push(handle);
        }
    }

    pub fn has_request(&self) -> bool {
        !self.to_add.is_empty() || !self.to_remove.is_empty()
    }

    /// The next message for the watch stream.
    pub fn next_request(&mut self) -> WatchRequest {
        let mut request = WatchRequest { add: Vec::new(), remove: mem::take(&mut self.to_remove) };
        let mut bytes = 0;
        while bytes < REQUEST_BYTES
            && request.add.len() < REQUEST_ITEMS
            && let Some(key) = self.to_add.pop_first()
        {
            let Some(subscription) = self.subscriptions.get_mut(&key) else { continue };
            self.last_handle += 1;
            subscription.handle = Some(self.last_handle);
            self.by_handle.insert(self.last_handle, key);
            bytes += subscription.source.bytes;
            request.add.push(Watched {
                handle: self.last_handle,
                identity: Some(subscription.source.identity.clone()),
                lineage: subscription.source.stated_lineage(),
            });
        }
        request
    }

    pub fn owes_acknowledgements(&self) -> bool {
        !self.owed.is_empty()
    }

    /// They stay owed until [`Self::acknowledged`].
    pub fn next_acknowledgements(&self) -> Vec<Acknowledgement> {
        self.owed.iter().take(REQUEST_ITEMS).cloned().collect()
    }

    pub fn acknowledged(&mut self, count: usize) {
        self.owed.drain(..count);
    }
}

#[cfg(test)]
mod tests;
