//! Beliefs, their moves, and what relied on them.

use std::collections::{BTreeMap, BTreeSet};

use fleetward_core::memory::{self, Settings, Topic};
use fleetward_proto::{
    Belief, BeliefMove, BeliefState, Event, ListBeliefsRequest, Named, RecallRequest, Reliance,
    Timestamp,
};
use prost::Message;

use super::query::{Select, unless_empty};
use super::{Session, params};
use crate::Result;

const SELECT: &str = "SELECT body FROM belief_records";
const TOPICS_PER_QUERY: usize = 512;

/// By [`memory::topic_of`].
pub type Topics = BTreeMap<String, Topic>;

impl Session {
    /// The live beliefs of each topic.
    pub async fn topics(&mut self, keys: BTreeSet<String>) -> Result<Topics> {
        let (mut topics, keys) = (Topics::new(), Vec::from_iter(keys));
        for chunk in keys.chunks(TOPICS_PER_QUERY) {
            let select = Select::new("SELECT body, topic FROM belief_records")
                .push("AND truth <> 'superseded'");
            for row in self.select(select.and_in("topic", chunk).push("ORDER BY id")).await? {
                topics.entry(row.get(1)?).or_default().beliefs.push(row.message(0)?);
            }
        }
        Ok(topics)
    }

    /// As [`Self::topics`], aged to `now`. Nobody else changes them until this transaction ends.
    pub async fn lock_topics(
        &mut self,
        keys: BTreeSet<String>,
        settings: &Settings,
        now: Timestamp,
    ) -> Result<Topics> {
        let rows = keys.iter().map(|key| params![key, now]).collect();
        let touch = "ON CONFLICT (topic) DO UPDATE SET at = excluded.at";
        self.insert("belief_topics (topic, at)", rows, touch).await?;
        let mut topics = self.topics(keys).await?;
        topics.values_mut().for_each(|topic| topic.age(settings, now));
        Ok(topics)
    }

    pub async fn put_topics(&mut self, topics: &Topics, settings: &Settings) -> Result<()> {
        let beliefs =
            topics.iter().flat_map(|(key, topic)| topic.beliefs.iter().map(move |it| (key, it)));
        let rows = beliefs.filter_map(|(topic, belief)| {
            let claim = belief.claim.as_ref()?;
            Some(params![
                &belief.id,
                topic,
                &belief.agent,
                &belief.end_user,
                memory::fold(&claim.subject),
                memory::fold(&claim.relation),
                belief.truth().name(),
                belief.retrieval().name(),
                belief.security().name(),
                belief.freshness().name(),
                i64::from(belief.sensitivity),
                belief.set_aside,
                belief.confirmed_at.unwrap_or_default(),
                memory::next_ageing(belief, settings).map(|(at, _)| at),
                belief.encode_to_vec(),
            ])
        });
        let target = "belief_records (id, topic, agent, end_user, subject, relation, truth, retrieval, security,
                                      freshness, sensitivity, set_aside, confirmed_at, ages_at, body)";
        let replace = "ON CONFLICT (id) DO UPDATE SET truth = excluded.truth, retrieval = excluded.retrieval,
                       security = excluded.security, freshness = excluded.freshness, sensitivity = excluded.sensitivity,
                       set_aside = excluded.set_aside, confirmed_at = excluded.confirmed_at,
                       ages_at = excluded.ages_at, body = excluded.body";
        self.insert(target, rows.collect(), replace).await?;

        let moves = topics.values().flat_map(|topic| &topic.moves);
        let rows = moves.map(|it| params![&it.belief, it.number, it.encode_to_vec()]);
        self.insert_new("belief_moves (belief, number, body)", rows.collect()).await.map(drop)
    }

    /// The topics with a belief that time has moved.
    pub async fn ageing_topics(&mut self, now: Timestamp) -> Result<BTreeSet<String>> {
        let query = "SELECT topic FROM belief_records WHERE ages_at <= $1 LIMIT 500";
        self.rows(query, params![now]).await?.iter().map(|row| row.get(0)).collect()
    }

    pub async fn beliefs_by_id(&mut self, ids: &[String]) -> Result<Vec<Belief>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        self.select_messages(Select::new(SELECT).and_in("id", ids)).await
    }

    /// Sets the end user of each event to the [`memory::owner`] of what it teaches.
    pub async fn name_owners(&mut self, mut events: Vec<&mut Event>) -> Result<()> {
        events.retain(|event| event.end_user.is_empty());
        let mut known = self.runs_by_id(&Vec::from_iter(events.iter().map(|it| &*it.run))).await?;
        // While SQL is down, a gateway cannot look up the ancestors that an event leaves out.
        for event in events.iter_mut().filter(|event| event.ancestors().is_empty()) {
            let own = known.iter().find(|run| run.is(&event.agent, &event.run));
            event.lineage = own.and_then(|run| run.lineage.clone());
        }
        let above = events.iter().flat_map(|event| event.ancestors()).map(|it| &*it.run);
        known.extend(self.runs_by_id(&Vec::from_iter(above)).await?);
        for event in events {
            event.end_user = memory::owner(event, &known);
        }
        Ok(())
    }

    /// Those that [`memory::recalled`] may let through to `asker`.
    pub async fn recallable(
        &mut self,
        asker: &Event,
        wanted: &RecallRequest,
        settings: &Settings,
    ) -> Result<Vec<Belief>> {
        let select = Select::new(SELECT)
            .push("AND truth = 'supported' AND retrieval = 'normal' AND security = 'clean' AND freshness <> 'expired'")
            .and("agent =", Some(&asker.agent))
            .and_in("end_user", ["", &asker.end_user])
            .and("sensitivity <=", Some(settings.recall_up_to as i64))
            .and("subject =", unless_empty(&wanted.subject).map(memory::fold))
            .and("relation =", unless_empty(&wanted.relation).map(memory::fold));
        self.select_messages(select.page("confirmed_at DESC", wanted.limit)).await
    }

    pub async fn beliefs(&mut self, wanted: &ListBeliefsRequest) -> Result<Vec<Belief>> {
        let mut select = Select::new(SELECT)
            .and("agent =", unless_empty(&wanted.agent))
            .and("subject =", unless_empty(&wanted.subject).map(memory::fold));
        if wanted.state() != BeliefState::Unspecified {
            select = select
                .push("AND")
                .bind(wanted.state().name())
                .push("IN (truth, retrieval, security, freshness)");
        }
        if !wanted.run.is_empty() {
            select = select
                .push("AND id IN (SELECT belief FROM belief_uses WHERE run =")
                .bind(&wanted.run)
                .push(")");
        }
        self.select_messages(select.page("confirmed_at DESC", wanted.limit)).await
    }

    pub async fn belief_moves(&mut self, id: &str, limit: u32) -> Result<Vec<BeliefMove>> {
        let select = Select::new("SELECT body FROM belief_moves").and("belief =", Some(id));
        self.select_messages(select.page("number DESC", limit)).await
    }

    /// A run learns or recalls a belief once. Of a check that was asked again, the last answer stays.
    pub async fn put_reliance(&mut self, all: &[Reliance]) -> Result<()> {
        let distinct: BTreeMap<_, _> = all
            .iter()
            .map(|it| ((&it.belief, &it.run, &it.agent, it.how, &it.event), it))
            .collect();
        let rows = distinct.into_values().map(|it| {
            params![
                &it.belief,
                &it.run,
                &it.agent,
                i64::from(it.how),
                &it.event,
                it.at.unwrap_or_default(),
                it.encode_to_vec()
            ]
        });
        let replace = "ON CONFLICT (belief, run, agent, how, event) DO UPDATE SET at = excluded.at, body = excluded.body";
        self.insert(
            "belief_uses (belief, run, agent, how, event, at, body)",
            rows.collect(),
            replace,
        )
        .await
        .map(drop)
    }

    pub async fn reliance(&mut self, id: &str, limit: u32) -> Result<Vec<Reliance>> {
        let select = Select::new("SELECT body FROM belief_uses").and("belief =", Some(id));
        self.select_messages(select.page("how DESC, at DESC", limit)).await
    }
}
