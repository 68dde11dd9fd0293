use std::sync::Arc;

use fleetward_proto::{self as proto, Identity, Json, Lineage};
use tokio::sync::watch;

use super::ask::Question;
use super::entry::Source;
use super::standing::Standing;
use super::{Clearance, Link};
use crate::Refusal;

/// A run, or an agent with no run, whose standing the link follows until this is dropped.
pub struct Followed {
    pub(super) link: Arc<Link>,
    pub source: Arc<Source>,
    pub standing: watch::Receiver<Standing>,
}

impl Link {
    /// Until the plane says otherwise, whatever stops one of its `elders` stops the newcomer.
    pub fn follow(
        self: &Arc<Self>,
        identity: Identity,
        lineage: Lineage,
        end_user: String,
        elders: &[&Followed],
    ) -> Followed {
        self.follow_source(Source::new(self.new_number(), identity, lineage, end_user), elders)
    }

    /// Follows a run that another process starts and ends.
    pub fn join(
        self: &Arc<Self>,
        identity: Identity,
        end_user: String,
        agent: &Followed,
    ) -> Followed {
        self.follow_source(Source::joined(self.new_number(), identity, end_user), &[agent])
    }

    fn follow_source(self: &Arc<Self>, source: Source, elders: &[&Followed]) -> Followed {
        let source = Arc::new(source);
        // A parent with another client is followed there, and by the plane through the lineage.
        let elders = elders.iter().filter(|elder| Arc::ptr_eq(&elder.link, self));
        let elders = elders.map(|elder| elder.source.key).collect();
        let standing = self.with_standings(|all| all.follow(Arc::clone(&source), elders));
        Followed { link: Arc::clone(self), source, standing }
    }
}

impl Followed {
    pub fn emit(&self, event: proto::Event) {
        self.link.buffer(self.link.entry(&self.source, event));
    }

    pub fn end(&self, ok: Option<bool>, result: Option<Json>) {
        self.link.end(&self.source, ok, result);
    }

    pub fn check(
        &self,
        call: proto::Event,
    ) -> impl Future<Output = Result<Clearance, Refusal>> + use<> {
        self.question(call).check()
    }

    pub fn observe(
        &self,
        event: proto::Event,
    ) -> impl Future<Output = Result<Clearance, Refusal>> + use<> {
        self.question(event).observe()
    }

    fn question(&self, event: proto::Event) -> Question {
        let entry = self.link.entry(&self.source, event);
        Question::new(Arc::clone(&self.link), self.standing.clone(), entry)
    }
}

impl Drop for Followed {
    fn drop(&mut self) {
        self.link.with_standings(|all| all.unfollow(self.source.key));
    }
}
