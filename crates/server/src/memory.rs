//! Keeps what the memory firewall knows: the recorder's part, and the ageing of beliefs.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use fleetward_backends::Result;
use fleetward_backends::sql::Session;
use fleetward_core::memory::{self, Settings, Sightings};
use fleetward_proto::{Admitted, Event, Observed, Reliance, Testimony, Timestamp, Use};

use crate::plane::Plane;

/// What one batch of the log adds.
#[derive(Default)]
pub(crate) struct Lessons {
    /// With the offset of each event.
    observed: Vec<(i64, Event, Observed)>,
    citations: Vec<Reliance>,
}

impl Lessons {
    /// Takes the firewall's part out of a record, so that it is not stored with the event.
    pub(crate) fn take_from(&mut self, offset: i64, admitted: &mut Admitted) {
        let Some(event) = &admitted.event else { return };
        if let Some(observed) = admitted.observed.take() {
            self.observed.push((
                offset,
                Event { args: None, result: None, ..event.clone() },
                observed,
            ));
        }
        if let Some(decision) = &admitted.decision {
            self.citations.extend(event.beliefs.iter().map(|belief| Reliance {
                event: event.id.clone(),
                tool: event.tool.clone(),
                // In observe mode the call went ahead.
                verdict: if decision.observed {
                    fleetward_proto::Verdict::Allow.into()
                } else {
                    decision.verdict
                },
                ..reliance(belief, event, Use::Cited)
            }));
        }
    }

    /// `new` are the events that were not recorded before. Only they count as evidence.
    pub(crate) async fn store(
        self,
        session: &mut Session,
        new: &[Admitted],
        settings: &Settings,
    ) -> Result<()> {
        let Self { mut observed, citations: mut uses } = self;
        if observed.is_empty() {
            return session.put_reliance(&uses).await;
        }
        let (mut trees, now) = (BTreeMap::<_, Sightings>::new(), Timestamp::now());
        for (offset, event, observed) in &observed {
            trees.entry(event.root()).or_default().take_in(*offset, event, observed);
        }
        session.put_sightings(&trees).await?;

        let lessons = observed.iter_mut().filter(|(.., observed)| !observed.testimony.is_empty());
        session.name_owners(lessons.map(|(_, event, _)| event).collect()).await?;
        let mut unheard: HashSet<_> =
            new.iter().filter_map(|it| it.event.as_ref()).map(identity).collect();
        let mut heard = Vec::new();
        for (_, event, observed) in
            observed.iter().filter(|(_, event, _)| unheard.remove(&identity(event)))
        {
            for Testimony { claim, origin } in &observed.testimony {
                heard.extend(
                    claim.as_ref().zip(origin.as_ref()).map(|(claim, origin)| {
                        (memory::topic_of(event, claim), event, claim, origin)
                    }),
                );
            }
        }
        let keys = heard.iter().map(|(topic, ..)| topic.clone()).collect();
        let mut topics = session.lock_topics(keys, settings, now).await?;
        for (topic, event, claim, origin) in heard {
            let belief = topics.entry(topic).or_default().hear(event, claim, origin);
            uses.push(reliance(&belief, event, Use::Learned));
        }
        session.put_topics(&topics, settings).await?;
        session.put_reliance(&uses).await
    }
}

fn identity(event: &Event) -> (&str, &str, &str, i32) {
    (&event.agent, &event.run, &event.id, event.kind)
}

pub(crate) fn reliance(belief: &str, event: &Event, how: Use) -> Reliance {
    Reliance {
        belief: belief.to_owned(),
        agent: event.agent.clone(),
        run: event.run.clone(),
        how: how.into(),
        at: event.at,
        ..Reliance::default()
    }
}

impl Plane {
    /// Puts on record that beliefs have aged. It binds without this.
    pub(crate) async fn age_beliefs(&self) {
        let age = || async {
            let (sql, config, now) =
                (&self.backends.sql, self.config.load_full(), Timestamp::now());
            let due = sql.read().await?.ageing_topics(now).await?;
            if due.is_empty() {
                return Ok(());
            }
            let mut session = sql.transaction().await?;
            let aged = session.lock_topics(due, &config.policy.memory, now).await?;
            session.put_topics(&aged, &config.policy.memory).await?;
            session.commit().await
        };
        self.every(Duration::from_secs(1), "ageing beliefs", age).await;
    }
}
