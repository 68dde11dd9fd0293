//! A counter that has reached an alert level, as something that a person should know of.

use fleetward_proto::{BudgetRaise, ConcernKind, Identity, Urgency};

use super::counter::Terms;
use super::settings::Each;
use super::{Account, Budget, Counter};
use crate::notify::Open;

impl Counter {
    /// It stays open until the period ends, or a raise takes the counter below every level.
    pub fn concern(
        &self,
        account: &Account,
        budget: &Budget,
        raises: &[BudgetRaise],
    ) -> Option<Open> {
        let terms = Terms::new(account, budget, raises);
        let is_spent = self.spent.max(self.refused) >= terms.limit;
        let level = terms.levels().filter(|level| is_spent || *level <= self.spent).max()?;
        let denies = is_spent && !budget.alert_only;

        let (agent, labels) = (budget.selector.agent.clone(), budget.selector.labels.clone());
        let mut subject =
            Identity { agent: agent.unwrap_or_default(), labels, ..Identity::default() };
        let mut standing = terms.standing(self);
        let mut severity = if denies { Urgency::Critical } else { Urgency::Warning };
        match &budget.each {
            None => {}
            Some(Each::Agent) => subject.agent.clone_from(&account.holder),
            Some(Each::Label(key)) => {
                subject.labels.extend([(key.clone(), account.holder.clone())])
            }
            // One run or one user at their limit is the budget doing its job.
            Some(Each::RunTree) => {
                (subject.run, severity) = (account.holder.clone(), Urgency::Info)
            }
            Some(Each::EndUser) => {
                // Once a name has been sent, it cannot be erased.
                standing =
                    standing.replace(&format!("for `{}`", account.holder), "for an end user");
                severity = Urgency::Info;
            }
        }
        let summary = format!("{standing}{}", if denies { "; calls are denied" } else { "" });
        let (kind, id) = (ConcernKind::Budget, account.derive_id("bud", "concern"));
        let open = Open::new(kind, severity, &id, &account.budget, subject, &summary, None);
        Some(Open { stage: level, ..open })
    }
}
