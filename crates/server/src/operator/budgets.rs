//! Reading budgets, and raising them.

use fleetward_core::budget::{self, Budget, Counter};
use fleetward_core::{Refusal, admit};
use fleetward_proto::{
    BudgetRaise, Decision, ListBudgetsRequest, ListBudgetsResponse, RaiseBudgetRequest, Timestamp,
    Verdict,
};

use super::{Operator, no_such};
use crate::api::Outcome;
use crate::auth::Caller;

impl Operator {
    pub(crate) async fn list_budgets(
        &self,
        _: &Caller,
        request: ListBudgetsRequest,
    ) -> Outcome<ListBudgetsResponse> {
        admit::name("budget", &request.budget)?;
        let config = self.plane.config.load_full();
        let is_wanted = |name: &str| request.budget.is_empty() || request.budget == name;
        let wanted: Vec<_> = config.budgets.iter().filter(|(name, _)| is_wanted(name)).collect();
        if wanted.is_empty() && !request.budget.is_empty() {
            return Err(no_such("budget", &request.budget));
        }
        self.plane.let_recorder_catch_up().await;
        let (mut session, now) = (self.read().await?, Timestamp::now());
        let (mut raises, mut budgets) = (session.raises(now).await?, Vec::new());
        raises.retain(|raise| is_wanted(&raise.budget));
        for (name, budget) in wanted {
            let account = budget.account(name, "", budget.span_at(now));
            // Every run tree there ever was has a counter, so only live ones are shown.
            let since = account.span.ends_at().is_none().then(|| now - config.limits.idle_run.0);
            let mut counters = session.counters(&account, since, request.limit).await?;
            if counters.is_empty() {
                counters.push((account, Counter::default()));
            }
            budgets.extend(
                counters.iter().map(|(account, it)| it.status(account, budget, &raises, now)),
            );
        }
        Ok(ListBudgetsResponse { budgets, raises })
    }

    pub(crate) async fn raise_budget(
        &self,
        caller: &Caller,
        request: RaiseBudgetRequest,
    ) -> Outcome<BudgetRaise> {
        admit::required("budget", &request.budget)?;
        let (config, now) = (self.plane.config.load_full(), Timestamp::now());
        let budget = config
            .budgets
            .get(&request.budget)
            .ok_or_else(|| no_such("budget", &request.budget))?;
        let until = validate(&request, budget, now)?;
        let RaiseBudgetRequest { budget: name, holder, unit, amount, reason, expires_at } = request;
        let reason = admit::reason(reason)?;
        let what = format!(
            "raised {} by {} until {until}: {reason}",
            budget.account(&name, &holder, budget.span_at(now)),
            budget::show(amount, budget.unit),
        );
        let decision = Decision {
            rule: budget::rule(&name),
            ..self.plane.act(Verdict::Administer, caller.name(), &what, now)
        };
        let (id, raised_by) = (decision.id.clone(), decision.decided_by.clone());
        let raise =
            BudgetRaise { id, budget: name, holder, unit, amount, reason, raised_by, expires_at };
        let mut control = self.plane.backends.sql.control().await?;
        control.put_raise(&raise).await?;
        control.decide(&[decision]).await?;
        control.commit().await?;
        Ok(raise)
    }
}

/// Returns when the raise ends.
fn validate(
    request: &RaiseBudgetRequest,
    budget: &Budget,
    now: Timestamp,
) -> Result<Timestamp, Refusal> {
    let name = &request.budget;
    if !request.holder.is_empty() {
        admit::required("holder", &request.holder)?;
        if !budget.has_holders() {
            return Err(Refusal::invalid(format!(
                "`{name}` has one counter, so it takes no `holder`"
            )));
        }
    }
    if request.unit() != budget.unit {
        return Err(Refusal::invalid(format!("`{name}` is counted in {}", budget.unit)));
    }
    if request.amount == 0 {
        return Err(Refusal::invalid("the `amount` must be more than 0"));
    }
    let until = request.expires_at.filter(|until| *until > now);
    until.ok_or_else(|| Refusal::invalid("a raise needs an `expires_at` in the future"))
}
