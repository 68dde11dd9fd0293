//! Learning and recalling. Neither call carries events, so those before it are delivered first.

use std::sync::Arc;

use fleetward_proto::{Belief, Event, RecallRequest, Recalled};
use tokio::time::timeout;

use super::outbox::Place;
use super::wire::no_answer;
use super::{Followed, Link};
use crate::Refusal;

impl Followed {
    pub fn learn(
        &self,
        evidence: Event,
    ) -> impl Future<Output = Result<Vec<Belief>, Refusal>> + use<> {
        let (link, after) = (Arc::clone(&self.link), self.link.end_of_buffer());
        let mut entry = link.entry(&self.source, evidence).shrunk_to_fit();
        async move {
            entry.claim_gap();
            let send = link.wire.call(async |mut gateway| gateway.learn(entry.outgoing()).await);
            let answer = link.in_turn(after, send).await;
            if let Err(failure) = &answer {
                // The run has read the evidence, whatever is wrong with the claims.
                if matches!(failure, Refusal::Invalid { .. }) {
                    entry.event.claims.clear();
                }
                link.buffer(entry);
            }
            Ok(answer?.beliefs)
        }
    }

    pub fn recall(
        &self,
        wanted: RecallRequest,
    ) -> impl Future<Output = Result<Vec<Recalled>, Refusal>> + use<> {
        let (link, after) = (Arc::clone(&self.link), self.link.end_of_buffer());
        let request = RecallRequest {
            agent: self.source.identity.agent.clone(),
            run: self.source.identity.run.clone(),
            end_user: self.source.end_user.clone(),
            ..wanted
        };
        async move {
            let send = link.wire.call(async |mut gateway| gateway.recall(request).await);
            Ok(link.in_turn(after, send).await?.recalled)
        }
    }
}

impl Link {
    /// Makes a call once the events before `after` are delivered.
    async fn in_turn<T>(
        &self,
        after: Place,
        call: impl Future<Output = Result<T, Refusal>>,
    ) -> Result<T, Refusal> {
        let both = async {
            self.flush_first(after).await?;
            call.await
        };
        timeout(self.settings.check_timeout, both).await.unwrap_or_else(|_| Err(no_answer()))
    }
}
