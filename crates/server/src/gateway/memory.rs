//! The agent's side of the memory firewall: learning, recalling, and what a check looks up.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use fleetward_backends::log::Topic;
use fleetward_backends::{Error, Result};
use fleetward_core::memory::{self, Concern, topic_of};
use fleetward_core::{Refusal, admit};
use fleetward_proto::{
    Admitted, Belief, BeliefState, Event, EventKind, LearnResponse, RecallRequest, RecallResponse,
    Timestamp, Use,
};

use super::Gateway;
use super::check::Asked;
use crate::api::Outcome;
use crate::auth::Caller;
use crate::memory::reliance;
use crate::plane::within;
use crate::recorder::Recorder;
use crate::stage::{self, Stage};

const DEADLINE: Duration = Duration::from_secs(10);

impl Gateway {
    /// What the firewall has against a call. It waits for everything acknowledged so far, since any
    /// run of the tree may have read the page.
    pub(super) async fn concern(&self, asked: &Arc<Asked>) -> Result<Option<Concern>> {
        let Asked { call, config, .. } = &**asked;
        if !config.policy.may_inquire(call) {
            return Ok(None);
        }
        let inquiry = asked.work_out(|it| it.config.policy.inquiry(&it.call, &it.content.args));
        let Some(inquiry) = inquiry.await.ok_or(Error::Timeout("the policy"))? else {
            return Ok(None);
        };
        self.await_tree(call).await?;
        let mut session = self.plane.backends.sql.read().await?;
        let mut sightings = session.sightings(call.root(), &inquiry.marks()).await?;
        sightings.take_in(i64::MAX, call, &config.policy.marks_of_check(call));
        let beliefs = session.beliefs_by_id(&inquiry.beliefs).await?;
        let mut call = Cow::Borrowed(call);
        if beliefs.iter().any(|belief| !belief.end_user.is_empty()) {
            session.name_owners(vec![call.to_mut()]).await?;
        }
        Ok(inquiry.concern(&call, &sightings, &beliefs, &config.policy.memory, Timestamp::now()))
    }

    async fn await_tree(&self, event: &Event) -> Result<()> {
        let log = &self.plane.backends.log;
        let partition = log.partition_of(event.root());
        let end =
            log.ends(Topic::Events).await?.get(partition as usize).copied().unwrap_or_default();
        self.plane.await_recorder(partition, end).await?;
        // A failover may have lost what the recorder has announced.
        let stored = stage::stored_progress(&self.plane, Recorder::NAME, partition).await?;
        if stored.next_offset < end { Err(Error::Timeout("the recorder")) } else { Ok(()) }
    }

    async fn admit_one(&self, caller: &Caller, event: Event) -> Result<Admitted, Refusal> {
        self.throttle(caller, std::slice::from_ref(&event))?;
        let admitted = self.admit(caller, vec![event]).await.pop();
        admitted.unwrap_or_else(|| Err(Refusal::invalid("the event is missing")))
    }

    pub(crate) async fn learn(&self, caller: &Caller, mut event: Event) -> Outcome<LearnResponse> {
        if event.kind() == EventKind::Unspecified {
            event.set_kind(if event.origin.is_some() {
                EventKind::Observation
            } else {
                EventKind::Custom
            });
        }
        let has_claims = !event.claims.is_empty();
        let admitted = self.admit_one(caller, event).await?;
        let mut event = admitted.event.clone().unwrap_or_default();
        let testimony = admitted.observed.iter().flat_map(|observed| &observed.testimony);
        let claims: Vec<_> = testimony.filter_map(|it| it.claim.clone()).collect();
        if has_claims && claims.is_empty() {
            return Err(Refusal::invalid(
                "this agent's content is not kept, so it can hold no beliefs",
            )
            .into());
        }
        let position = self.record(vec![admitted]).await?.pop().unwrap_or_default();

        let topics = within(DEADLINE, "the recorder", async {
            self.plane.await_recorder(position.partition, position.offset + 1).await?;
            let mut session = self.plane.backends.sql.read().await?;
            session.name_owners(vec![&mut event]).await?;
            session.topics(claims.iter().map(|claim| topic_of(&event, claim)).collect()).await
        });
        let topics = topics.await?;
        let beliefs = claims.iter().map(|claim| {
            let found = topics.get(&topic_of(&event, claim)).and_then(|topic| topic.backing(claim));
            let overtaken =
                || Belief { truth: BeliefState::Superseded.into(), ..Belief::default() };
            Belief {
                claim: Some(claim.clone()),
                ..found.cloned().map_or_else(overtaken, memory::without_evidence)
            }
        });
        Ok(LearnResponse { beliefs: beliefs.collect() })
    }

    pub(crate) async fn recall(
        &self,
        caller: &Caller,
        request: RecallRequest,
    ) -> Outcome<RecallResponse> {
        if [&request.subject, &request.relation].iter().any(|part| part.contains('\0')) {
            return Err(Refusal::invalid("`subject` or `relation` contains a NUL character").into());
        }
        admit::required("run", &request.run)?;
        // Admitted as an event of the run would be, which settles whose run it is.
        let RecallRequest { agent, run, end_user, .. } = request.clone();
        let stand_in =
            Event { kind: EventKind::Custom.into(), agent, run, end_user, ..Event::default() };
        let asker = self.admit_one(caller, stand_in).await?.event.unwrap_or_default();
        Ok(within(DEADLINE, "the SQL store", self.recall_for(asker, &request)).await?)
    }

    async fn recall_for(
        &self,
        mut asker: Event,
        request: &RecallRequest,
    ) -> Result<RecallResponse> {
        self.await_tree(&asker).await?;
        let (sql, config, now) =
            (&self.plane.backends.sql, self.plane.config.load_full(), Timestamp::now());
        let settings = &config.policy.memory;
        let mut session = sql.read().await?;
        session.name_owners(vec![&mut asker]).await?;
        let found = session.recallable(&asker, request, settings).await?;
        let topics = session.topics(found.iter().map(memory::topic_of_belief).collect()).await?;
        drop(session);
        let recalled = found.into_iter().filter_map(|belief| {
            let topic = topics.get(&memory::topic_of_belief(&belief))?;
            memory::recalled(belief, &topic.beliefs, settings, now)
        });
        let recalled: Vec<_> = recalled.collect();
        // On record before the run has them, so that a quarantine can name it.
        let beliefs = recalled.iter().filter_map(|it| it.belief.as_ref());
        let uses: Vec<_> =
            beliefs.map(|belief| reliance(&belief.id, &asker, Use::Recalled)).collect();
        sql.autocommit().await?.put_reliance(&uses).await?;
        Ok(RecallResponse { recalled })
    }
}
