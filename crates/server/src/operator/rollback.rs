//! A person's order to go back to the last good version, which only a remediator can carry out.

use fleetward_backends::sql::Call;
use fleetward_core::{Refusal, Subject};
use fleetward_proto::{Identity, RemediateRequest, Restriction, Scope, Verdict};

use super::desk::Desk;
use super::{Operator, no_such};
use crate::api::Outcome;

impl Operator {
    /// It binds no check, so it is over as soon as it is in the outbox.
    pub(super) async fn roll_back(&self, order: Restriction) -> Outcome<Restriction> {
        let (subject, remediator) =
            self.remediator_for(&order.scope.clone().unwrap_or_default()).await?;
        let now = order.ordered_at.unwrap_or_default();
        let order = Restriction { provisional: false, expires_at: Some(now), ..order };
        let request = RemediateRequest {
            idempotency_key: order.id.clone(),
            remedy: Some(order.clone()),
            subject: Some(subject),
            ..RemediateRequest::default()
        };
        let record =
            self.plane.act_on(&order, Verdict::Restrict, &order.ordered_by, &order.reason, now);
        let mut control = self.plane.backends.sql.control().await?;
        control.put_restrictions(std::slice::from_ref(&order)).await?;
        control.enqueue(&[Call { remediator, undo: false, attempts: 0, request }], now).await?;
        control.decide(&[record]).await?;
        control.commit().await?;
        Ok(order)
    }

    /// The run or the version that `scope` means, and the remediator that its settings name.
    async fn remediator_for(&self, scope: &Scope) -> Outcome<(Identity, String)> {
        if scope.agent.is_empty() {
            return Err(Refusal::invalid("a rollback needs an `agent` in its scope").into());
        }
        let mut session = self.read().await?;
        let known: Vec<_> = if scope.run.is_empty() {
            let versions = session.versions_of(&[&scope.agent]).await?.into_iter();
            versions.map(|version| Identity { run: String::new(), ..version.identity }).collect()
        } else {
            let runs = session.runs_by_id(&[&scope.run]).await?.into_iter();
            runs.filter_map(|run| run.identity).collect()
        };
        let subject = known.into_iter().find(|it| Subject::from(it).is_in(scope));
        let subject = subject.ok_or_else(|| no_such("run in the scope", &scope.to_string()))?;
        let remediator = self.plane.config.load().settings((&subject).into()).remediator.clone();
        let missing = || {
            Refusal::invalid(format!(
                "`{}` has no `remediator` to carry out a rollback",
                scope.agent
            ))
        };
        Ok((subject, remediator.ok_or_else(missing)?))
    }
}

impl Desk {
    pub async fn can_roll_back(&self, scope: &Scope) -> bool {
        self.operator.remediator_for(scope).await.is_ok()
    }
}
