use fleetward_proto::{Event, Identity, Labels, Scope};

/// Whom a question is about: a borrowed [`Identity`].
#[derive(Clone, Copy, Debug)]
pub struct Subject<'a> {
    pub agent: &'a str,
    pub version: &'a str,
    pub labels: &'a Labels,
    pub run: &'a str,
}

impl Subject<'_> {
    /// The key `version` also matches the agent's version.
    pub fn has_labels(&self, wanted: &Labels) -> bool {
        wanted.iter().all(|(key, value)| {
            self.labels.get(key) == Some(value) || (key == "version" && self.version == value)
        })
    }

    pub fn is_in(&self, scope: &Scope) -> bool {
        // A parent that was never seen is known by its run id alone.
        let same_agent =
            scope.agent == self.agent || (self.agent.is_empty() && !scope.run.is_empty());
        (scope.agent.is_empty() || same_agent)
            && (scope.run.is_empty() || scope.run == self.run)
            && self.has_labels(&scope.labels)
    }
}

impl<'a> From<&'a Event> for Subject<'a> {
    fn from(event: &'a Event) -> Self {
        Self {
            agent: &event.agent,
            version: &event.version,
            labels: &event.labels,
            run: &event.run,
        }
    }
}

impl<'a> From<&'a Identity> for Subject<'a> {
    fn from(identity: &'a Identity) -> Self {
        Self {
            agent: &identity.agent,
            version: &identity.version,
            labels: &identity.labels,
            run: &identity.run,
        }
    }
}
