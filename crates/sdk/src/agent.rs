use std::fmt;
use std::sync::{Arc, OnceLock};

use fleetward_proto::{Identity, Lineage};

use crate::link::Followed;
use crate::{Call, Client, Event, Guidance, Permit, Refusal, Run, RunBuilder};

/// A named kind of worker. Clones are cheap and stand for the same agent.
#[derive(Clone)]
pub struct Agent {
    profile: Arc<Profile>,
    process_run: Arc<OnceLock<Run>>,
}

/// What an agent's runs share.
pub(crate) struct Profile {
    /// Followed with no run, so that a run begun during an outage knows of a kill.
    pub followed: Followed,
    pub client: Client,
}

#[must_use = "call `build`"]
pub struct AgentBuilder {
    pub(crate) client: Client,
    pub(crate) identity: Identity,
}

impl AgentBuilder {
    pub fn version(mut self, version: impl Into<String>) -> Self {
        self.identity.version = version.into();
        self
    }

    pub fn label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.identity.labels.insert(key.into(), value.into());
        self
    }

    pub fn build(self) -> Agent {
        let Self { client, identity } = self;
        let followed = client.link().follow(identity, Lineage::default(), String::new(), &[]);
        Agent { profile: Arc::new(Profile { followed, client }), process_run: Arc::default() }
    }
}

impl Agent {
    /// Describes a new run, which begins with [`RunBuilder::start`].
    pub fn run(&self) -> RunBuilder {
        RunBuilder::new(Arc::clone(&self.profile))
    }

    /// The run that stands for this process. It begins on first use, with an id of its own.
    pub fn process_run(&self) -> &Run {
        self.process_run.get_or_init(|| self.run().start())
    }

    /// [`Run::emit`], on the process's run.
    pub fn emit(&self, event: impl Into<Event>) {
        self.process_run().emit(event);
    }

    /// [`Run::observe`], on the process's run.
    pub async fn observe(&self, event: impl Into<Event>) -> Result<Guidance, Refusal> {
        self.process_run().observe(event).await
    }

    /// [`Run::check`], on the process's run.
    pub async fn check(&self, call: impl Into<Call>) -> Result<Permit, Refusal> {
        self.process_run().check(call).await
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Agent").field(&self.profile.followed.source.identity).finish()
    }
}
