use std::sync::Arc;
use std::{fmt, thread};

use fleetward_proto::{self as proto, Belief, EventKind, Identity, Lineage, Recalled};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::agent::Profile;
use crate::link::{Clearance, Followed};
use crate::permit::TakenSteers;
use crate::{Call, Event, Guidance, Permit, Recall, Refusal};

/// One task or conversation of an agent. Clones are cheap and stand for the same run, which ends
/// when the last of them is dropped, if not before.
#[derive(Clone)]
pub struct Run(Arc<Live>);

struct Live {
    followed: Followed,
    taken: TakenSteers,
    profile: Arc<Profile>,
}

#[must_use = "call `start`"]
pub struct RunBuilder {
    profile: Arc<Profile>,
    identity: Identity,
    lineage: Lineage,
    parent: Option<Run>,
    goal: String,
    end_user: String,
}

impl RunBuilder {
    pub(crate) fn new(profile: Arc<Profile>) -> Self {
        Self {
            identity: profile.followed.source.identity.clone(),
            profile,
            lineage: Lineage::default(),
            parent: None,
            goal: String::new(),
            end_user: String::new(),
        }
    }

    /// Your own id for the run. A UUID is made up otherwise.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        self.identity.run = id.into();
        self
    }

    pub fn goal(mut self, goal: impl Into<String>) -> Self {
        self.goal = goal.into();
        self
    }

    pub fn end_user(mut self, end_user: impl Into<String>) -> Self {
        self.end_user = end_user.into();
        self
    }

    /// Added to the agent's labels.
    pub fn label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.identity.labels.insert(key.into(), value.into());
        self
    }

    /// Makes this a child of `parent`, which may belong to another agent.
    pub fn parent(self, parent: &Run) -> Self {
        Self { lineage: parent.lineage(), parent: Some(parent.clone()), ..self }
    }

    /// Makes this a child of a run in another process, given that run's [`Run::lineage`].
    pub fn lineage(self, lineage: Lineage) -> Self {
        Self { lineage, parent: None, ..self }
    }

    /// Speaks for the run `id`, which another process starts and ends. The plane looks up its
    /// ancestors, version and labels.
    pub fn join(self, id: impl Into<String>) -> Run {
        let Self { profile, identity, end_user, .. } = self.id(id);
        let followed = profile.client.link().join(identity, end_user, &profile.followed);
        Run(Arc::new(Live { followed, taken: TakenSteers::default(), profile }))
    }

    pub fn start(self) -> Run {
        let Self { profile, mut identity, lineage, parent, goal, end_user } = self;
        if identity.run.is_empty() {
            identity.run = Uuid::now_v7().to_string();
        }
        let mut elders = vec![&profile.followed];
        elders.extend(parent.as_ref().map(|parent| &parent.0.followed));
        let followed = profile.client.link().follow(identity, lineage, end_user, &elders);
        let kind = EventKind::RunStarted.into();
        followed.emit(proto::Event { kind, goal, ..proto::Event::default() });
        Run(Arc::new(Live { followed, taken: TakenSteers::default(), profile }))
    }
}

impl Run {
    pub fn id(&self) -> &str {
        &self.0.followed.source.identity.run
    }

    /// Describes a child run of the same agent, for the same end user.
    pub fn child(&self) -> RunBuilder {
        let end_user = &self.0.followed.source.end_user;
        RunBuilder::new(Arc::clone(&self.0.profile)).parent(self).end_user(end_user)
    }

    /// The path from the root down to this run. It can be serialised and sent to a child.
    pub fn lineage(&self) -> Lineage {
        let source = &self.0.followed.source;
        let ancestors = source.lineage.ancestors.iter().chain([&source.identity]);
        Lineage { ancestors: ancestors.cloned().collect() }
    }

    /// Queues an event. This never waits and never fails: what does not fit in the buffer is
    /// reported as a gap in the run.
    pub fn emit(&self, event: impl Into<Event>) {
        self.0.followed.emit(event.into().0);
    }

    /// Records an event, and waits until the detectors and the gate have acted on it. During an
    /// outage the event is buffered, and only what is already known can stop the run.
    pub async fn observe(&self, event: impl Into<Event>) -> Result<Guidance, Refusal> {
        let observing = self.0.followed.observe(event.into().0);
        self.clear(observing).await
    }

    /// Records an event, and gives the belief that each of its [claims](Event::claim) is evidence
    /// for. During an outage this fails, and the event is buffered.
    pub async fn learn(&self, evidence: impl Into<Event>) -> Result<Vec<Belief>, Refusal> {
        self.see_through(self.0.followed.learn(evidence.into().0)).await
    }

    /// The beliefs that this run may see, each with the claims that contradict it.
    pub async fn recall(&self, wanted: Recall) -> Result<Vec<Recalled>, Refusal> {
        self.see_through(self.0.followed.recall(wanted.0)).await
    }

    /// Asks before acting. Make the call only if this gives a permit.
    pub async fn check(&self, call: impl Into<Call>) -> Result<Permit, Refusal> {
        let mut call = call.into().into_event()?;
        let client = &self.0.profile.client;
        // Answers are matched to checks by id, so a check never has one of the caller's.
        call.id = client.link().new_id();
        if call.call_id.is_empty() {
            call.call_id.clone_from(&call.id);
        }
        let outcome = Permit::outcome_of(&call);
        let guidance = self.clear(self.0.followed.check(call)).await?;
        Ok(Permit::new(guidance, outcome))
    }

    /// [`check`](Self::check) that waits for a person if the call is held. `call` is made anew for
    /// the check that follows the answer, so that its preconditions are fresh.
    pub async fn check_and_wait(
        &self,
        mut call: impl AsyncFnMut() -> Call,
    ) -> Result<Permit, Refusal> {
        let mut answer = self.check(call().await).await;
        while let Err(Refusal::Held { hold, .. }) = answer {
            self.answered(&hold).await?;
            answer = self.check(call().await.hold(hold)).await;
        }
        answer
    }

    /// Waits until a hold is approved, rejected or expired, through any outage. Only the next check
    /// says whether its call may run.
    pub async fn answered(&self, hold: &str) -> Result<(), Refusal> {
        let client = &self.0.profile.client;
        loop {
            let poll = client.in_background(Arc::clone(client.link()).poll_hold(hold.to_owned()));
            if self.until_killed(poll).await?.unwrap_or(Err(Refusal::OutOfTouch))? {
                return Ok(());
            }
        }
    }

    /// The question is seen through even if the caller stops waiting, so that nothing is lost.
    async fn see_through<T: Send + 'static>(
        &self,
        question: impl Future<Output = Result<T, Refusal>> + Send + 'static,
    ) -> Result<T, Refusal> {
        self.0.profile.client.in_background(question).await.unwrap_or(Err(Refusal::OutOfTouch))
    }

    async fn clear(
        &self,
        question: impl Future<Output = Result<Clearance, Refusal>> + Send + 'static,
    ) -> Result<Guidance, Refusal> {
        let clearance = self.see_through(question).await?;
        Ok(Guidance { clearance, taken: Arc::clone(&self.0.taken) })
    }

    /// The kill or pause that is known to bind this run. It costs no call.
    pub fn stopped(&self) -> Option<Refusal> {
        self.0.followed.standing.borrow().stop()
    }

    /// The steers that are known to wait for this run, each once. It costs no call.
    pub fn take_steers(&self) -> Vec<String> {
        let mut restrictions = self.0.followed.standing.borrow().restrictions.clone();
        restrictions.retain(|order| order.in_force(proto::Timestamp::now()));
        let clearance = Clearance { restrictions, unrecorded: false, detectors_behind: false };
        Guidance { clearance, taken: Arc::clone(&self.0.taken) }.take_steers()
    }

    /// Fires when the run is killed or [out of touch](Refusal::OutOfTouch), but not on a pause.
    /// Once a kill is lifted, this gives a fresh token.
    pub fn cancellation(&self) -> CancellationToken {
        self.0.followed.standing.borrow().cancellation.child_token()
    }

    /// Runs `work`, and drops it at once if the run is killed or out of touch.
    pub async fn until_killed<T>(&self, work: impl Future<Output = T>) -> Result<T, Refusal> {
        let mut standing = self.0.followed.standing.clone();
        tokio::select! {
            biased;
            killed = standing.wait_for(|standing| standing.kill().is_some()) => {
                Err(killed.ok().and_then(|standing| standing.kill()).unwrap_or(Refusal::OutOfTouch))
            }
            done = work => Ok(done),
        }
    }

    /// Waits until the run is not paused. Fails if it is killed instead.
    pub async fn resumed(&self) -> Result<(), Refusal> {
        let mut standing = self.0.followed.standing.clone();
        self.until_killed(async {
            // An error means that the run is gone, and `self` keeps it alive.
            let _ = standing.wait_for(|standing| standing.stop().is_none()).await;
        })
        .await
    }

    /// Records that the run ended well.
    pub fn end(self) {
        self.0.followed.end(Some(true), None);
    }

    /// Records that the run ended badly, and why.
    pub fn fail(self, error: impl fmt::Display) {
        self.0.followed.end(Some(false), Some(proto::Json::string(&error.to_string())));
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.followed.end(thread::panicking().then_some(false), None);
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Run").field(&self.0.followed.source.identity).finish()
    }
}
