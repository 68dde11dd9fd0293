//! The operator's side of the memory firewall.

use fleetward_core::memory::{self, Mover};
use fleetward_core::{Refusal, admit};
use fleetward_proto::{
    Authority, Belief, BeliefRecord, BeliefState, Decision, GetBeliefRequest, ListBeliefsRequest,
    ListBeliefsResponse, MoveBeliefRequest, Named, Timestamp, Verdict,
};

use super::{Operator, check_filters, no_such};
use crate::api::Outcome;
use crate::auth::Caller;

impl Operator {
    pub async fn list_beliefs(
        &self,
        _: &Caller,
        request: ListBeliefsRequest,
    ) -> Outcome<ListBeliefsResponse> {
        check_filters(&request.agent, &request.run)
            .and(admit::name("subject", &request.subject))?;
        self.plane.let_recorder_catch_up().await;
        let beliefs = self.read().await?.beliefs(&request).await?;
        Ok(ListBeliefsResponse { beliefs: beliefs.into_iter().map(|it| self.aged(it)).collect() })
    }

    pub async fn get_belief(&self, _: &Caller, request: GetBeliefRequest) -> Outcome<BeliefRecord> {
        self.plane.let_recorder_catch_up().await;
        let belief = self.belief(&request.id).await?;
        let mut session = self.read().await?;
        let topic = session.topics([memory::topic_of_belief(&belief)].into()).await?;
        let rivals = topic.into_values().flat_map(|it| it.beliefs).filter(|it| it.id != belief.id);
        Ok(BeliefRecord {
            rivals: rivals.map(|rival| self.aged(rival)).collect(),
            moves: session.belief_moves(&belief.id, request.limit).await?,
            reliance: session.reliance(&belief.id, request.limit).await?,
            belief: Some(self.aged(belief)),
        })
    }

    pub async fn move_belief(
        &self,
        caller: &Caller,
        request: MoveBeliefRequest,
    ) -> Outcome<BeliefRecord> {
        let states: Vec<_> =
            request.to().filter(|state| *state != BeliefState::Unspecified).collect();
        if states.is_empty() || states.len() > 16 {
            return Err(Refusal::invalid("`to` must name from 1 to 16 states").into());
        }
        let MoveBeliefRequest { id, reason, limit, .. } = request;
        let (reason, belief) = (admit::reason(reason)?, self.belief(&id).await?);
        let (config, now) = (self.plane.config.load_full(), Timestamp::now());
        let (settings, key) = (&config.policy.memory, memory::topic_of_belief(&belief));
        let operator =
            Mover { authority: Authority::Operator, by: caller.name(), reason: &reason, at: now };
        let names: Vec<_> = states.iter().map(|state| state.name()).collect();
        let what = format!("made {id} {}: {reason}", names.join(" and "));
        let act = self.plane.act(Verdict::Administer, caller.name(), &what, now);

        let mut control = self.plane.backends.sql.control().await?;
        let mut topics = control.lock_topics([key.clone()].into(), settings, now).await?;
        topics.entry(key).or_default().order(&id, &states, operator)?;
        control.put_topics(&topics, settings).await?;
        control.decide(&[Decision { agent: belief.agent, ..act }]).await?;
        control.commit().await?;
        self.get_belief(caller, GetBeliefRequest { id, limit }).await
    }

    async fn belief(&self, id: &str) -> Outcome<Belief> {
        admit::required("id", id)?;
        let found = self.read().await?.beliefs_by_id(&[id.to_owned()]).await?.pop();
        found.ok_or_else(|| no_such("belief", id))
    }

    fn aged(&self, belief: Belief) -> Belief {
        memory::as_of(belief, &self.plane.config.load().policy.memory, Timestamp::now())
    }
}
