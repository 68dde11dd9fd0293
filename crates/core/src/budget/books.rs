//! Reserving, releasing, settling and expiring.

use std::collections::{BTreeMap, BTreeSet};

use fleetward_proto::{
    BudgetRaise, BudgetUnit, Decision, Event, Measure, Restriction, Scope, Timestamp,
};

use super::amounts::Estimate;
use super::counter::Terms;
use super::reservation::{Keys, answers_a_call};
use super::settings::Each;
use super::{Account, Amounts, Counter, Lookup, Reservation, Ruling, Span, line, rule};
use crate::Config;
use crate::config::Mode;
use crate::gate::GATE;

/// All that one transaction will be asked to do.
#[derive(Debug, Default)]
pub struct Agenda<'a> {
    /// To reserve for.
    pub calls: Vec<&'a Event>,
    /// To settle.
    pub spends: Vec<&'a Event>,
    /// The ids of reservations to release or expire.
    pub closing: Vec<&'a str>,
}

impl<'a> Agenda<'a> {
    /// Of newly recorded events, those that answer a call or report spend.
    pub fn settling(events: impl IntoIterator<Item = &'a Event>) -> Self {
        let reports = |event: &Event| event.usage.is_some() || event.cost_micros.is_some();
        let counts = |event: &&Event| answers_a_call(event) || (reports(event) && !event.is_call());
        Self { spends: events.into_iter().filter(counts).collect(), ..Self::default() }
    }

    /// The runs whose start or end user may matter.
    pub fn runs(&self, config: &Config) -> Vec<&'a str> {
        let by_user = config.budgets.iter().any(|(_, budget)| budget.each == Some(Each::EndUser));
        let events = self.calls.iter().chain(self.spends.iter().filter(|_| by_user));
        events.flat_map(|event| line(event)).map(|subject| subject.run).collect()
    }

    pub fn reservations(&self) -> Lookup {
        let asked = self.calls.iter().map(|call| Keys::of(call).id());
        let answers = self.spends.iter().filter(|event| answers_a_call(event));
        let answers: Vec<_> = answers.map(|event| Keys::of(event)).collect();
        let relayed = self.calls.iter().filter(|call| call.relayed());
        let relayed = relayed.filter_map(|call| Keys::of(call).call());
        Lookup {
            ids: asked.chain(self.closing.iter().map(|id| (*id).to_owned())).collect(),
            calls: answers.iter().filter_map(Keys::call).chain(relayed).collect(),
            callees: answers.iter().map(Keys::callee).collect(),
        }
    }
}

/// What the recorder has stored about a run.
#[derive(Clone, Debug)]
pub struct KnownRun {
    pub run: String,
    pub agent: String,
    pub started_at: Timestamp,
    pub end_user: Option<String>,
}

/// What is to be written back.
#[derive(Debug, Default)]
pub struct Changes {
    pub counters: BTreeMap<Account, Counter>,
    pub reservations: Vec<Reservation>,
    /// The ids of reservations that are gone.
    pub closed: Vec<String>,
    pub alerts: Vec<Decision>,
}

/// Make it, lock the counters that [`Self::accounts`] names, [`Self::load`] them, work through
/// the agenda, and store [`Self::into_changes`].
pub struct Books<'a> {
    config: &'a Config,
    now: Timestamp,
    /// Each budget's current period.
    spans: BTreeMap<&'a str, Span>,
    raises: Vec<BudgetRaise>,
    runs: BTreeMap<String, Vec<KnownRun>>,
    counters: BTreeMap<Account, Counter>,
    reservations: BTreeMap<String, Reservation>,
    /// The ids of the reservations that were opened, changed or closed.
    touched: BTreeSet<String>,
    alerts: Vec<Decision>,
}

impl<'a> Books<'a> {
    /// `raises` are those in force.
    pub fn new(
        config: &'a Config,
        raises: Vec<BudgetRaise>,
        known_runs: Vec<KnownRun>,
        now: Timestamp,
    ) -> Self {
        let mut runs = BTreeMap::<_, Vec<_>>::new();
        known_runs.into_iter().for_each(|it| runs.entry(it.run.clone()).or_default().push(it));
        Self {
            config,
            now,
            spans: config.budgets.iter().map(|(name, it)| (name, it.span_at(now))).collect(),
            raises,
            runs,
            counters: BTreeMap::new(),
            reservations: BTreeMap::new(),
            touched: BTreeSet::new(),
            alerts: Vec::new(),
        }
    }

    /// Every counter that the agenda may touch, given the reservations that it concerns.
    pub fn accounts(&self, agenda: &Agenda<'_>, found: &[Reservation]) -> BTreeSet<Account> {
        let drawn = agenda.calls.iter().chain(&agenda.spends).flat_map(|it| self.accounts_of(it));
        let claimed = found.iter().flat_map(|reservation| &reservation.accounts);
        let current = claimed.clone().filter_map(|account| self.current(account));
        drawn.chain(claimed.cloned()).chain(current).collect()
    }

    /// A reservation is guarded by its counters, so one with any other counter is left alone.
    pub fn load(&mut self, counters: BTreeMap<Account, Counter>, reservations: Vec<Reservation>) {
        self.reservations = reservations
            .into_iter()
            .filter(|it| it.accounts.iter().all(|account| counters.contains_key(account)))
            .map(|it| (it.id.clone(), it))
            .collect();
        self.counters = counters;
    }

    pub fn into_changes(mut self) -> Changes {
        let mut changes =
            Changes { counters: self.counters, alerts: self.alerts, ..Changes::default() };
        for id in self.touched {
            match self.reservations.remove(&id) {
                Some(reservation) => changes.reservations.push(reservation),
                None => changes.closed.push(id),
            }
        }
        for alert in &mut changes.alerts {
            alert.policy_version.clone_from(&self.config.version);
        }
        changes
    }

    /// Sets the call's estimate aside in all its counters, or in none. `decision` is the id of
    /// the verdict that waits for this.
    pub fn reserve(&mut self, call: &Event, decision: &str) -> Ruling {
        let keys = Keys::of(call);
        let id = keys.id();
        if let Some(open) = self.reservations.get_mut(&id).filter(|it| !it.expired) {
            open.owner = None;
            self.touched.insert(id);
            return Ruling { reroute: open.reroute.clone(), ..Ruling::default() };
        }
        if call.relayed() && self.share(&keys) {
            return Ruling::default();
        }
        let (config, accounts) = (self.config, self.accounts_of(call));
        // A raise may have come or gone since the last spend.
        accounts.iter().for_each(|account| self.review(account));

        let enforced = config.settings(call.into()).mode == Mode::Enforce;
        let offer = accounts.iter().filter(|_| enforced).find_map(|it| self.reroute(it, call));
        let cheaper = offer.as_ref().map(|order| order.model.as_str());
        let estimate = Estimate::of(call, cheaper, config, self.now);
        let in_dollars = accounts.iter().any(|account| account.unit == BudgetUnit::Dollars);
        let mut ruling = Ruling {
            refusal: accounts.iter().find_map(|it| self.refusal(it, call, estimate.amounts)),
            unpriced: (in_dollars && estimate.at_fallback_price).then(|| estimate.model.to_owned()),
            ..Ruling::default()
        };
        if enforced && ruling.refusal.is_some() {
            return ruling;
        }
        ruling.reroute =
            offer.clone().filter(|it| it.model == estimate.model && it.model != call.model);
        if accounts.iter().all(|account| estimate.amounts.of(account.unit) == 0) {
            return ruling;
        }
        for account in &accounts {
            let counter = self.counter(account);
            counter.reserved = counter.reserved.saturating_add(estimate.amounts.of(account.unit));
        }
        ruling.opened = Some(id.clone());
        self.put(Reservation {
            call: keys.call().unwrap_or_else(|| format!("{}/{}", keys.run, call.id)),
            id,
            callee: keys.callee(),
            expires_at: self.now + config.reservations.expire_after.0,
            expired: false,
            has_call_id: !call.call_id.is_empty(),
            relayed: call.relayed(),
            asked_model: call.model.clone(),
            model: estimate.model.to_owned(),
            reroute: ruling.reroute.clone(),
            estimate: estimate.amounts,
            accounts,
            owner: Some(decision.to_owned()),
        });
        ruling
    }

    /// Lets a proxy's check use the reservation that the agent's own check opened, once.
    fn share(&mut self, keys: &Keys<'_>) -> bool {
        let (call, callee) = (keys.call(), keys.callee());
        let mut open = self.reservations.values_mut().filter(|it| !it.expired && !it.relayed);
        let own = open.find(|it| call.as_ref() == Some(&it.call) && it.callee == callee);
        let Some(own) = own else { return false };
        (own.relayed, own.owner) = (true, None);
        self.touched.insert(own.id.clone());
        true
    }

    /// The verdict `decision` was not an allow after all.
    pub fn release(&mut self, id: &str, decision: &str) {
        if self.reservations.get(id).is_some_and(|it| it.owner.as_deref() == Some(decision)) {
            self.close(id);
        }
    }

    /// Charges what the event used to the current period, in place of any estimate for its call.
    pub fn settle(&mut self, event: &Event) {
        let answered = self.answered_by(event).and_then(|id| self.close(&id));
        let used = Amounts::used(event, answered.as_ref(), self.config, self.now);
        // A call is charged to the holders that admitted it, whatever its answer says of them.
        let claimed = answered.iter().flat_map(|reservation| &reservation.accounts);
        let admitted = claimed.filter_map(|account| self.current(account));
        let by_budget: BTreeMap<_, _> = (self.accounts_of(event).into_iter().chain(admitted))
            .map(|account| (account.budget.clone(), account))
            .collect();
        by_budget.values().for_each(|account| self.charge(account, used));
    }

    /// Charges a reservation at its estimate, if it is overdue.
    pub fn expire(&mut self, id: &str) {
        let is_overdue = |it: &Reservation| !it.expired && it.expires_at <= self.now;
        if self.reservations.get(id).is_some_and(is_overdue)
            && let Some(overdue) = self.close(id)
        {
            overdue.accounts.iter().for_each(|account| self.charge(account, overdue.estimate));
            self.put(Reservation { expired: true, ..overdue });
        }
    }

    fn put(&mut self, reservation: Reservation) {
        self.touched.insert(reservation.id.clone());
        self.reservations.insert(reservation.id.clone(), reservation);
    }

    /// Takes a reservation, and its estimate, out of the books.
    fn close(&mut self, id: &str) -> Option<Reservation> {
        let (id, reservation) = self.reservations.remove_entry(id)?;
        self.touched.insert(id);
        for account in &reservation.accounts {
            let counter = self.counter(account);
            let held = if reservation.expired { &mut counter.spent } else { &mut counter.reserved };
            *held = held.saturating_sub(reservation.estimate.of(account.unit));
        }
        Some(reservation)
    }

    fn answered_by(&self, event: &Event) -> Option<String> {
        let keys = answers_a_call(event).then(|| Keys::of(event))?;
        let onwards = self.reservations.range(keys.run.clone()..).map(|(_, it)| it);
        keys.answered(onwards.take_while(|it| it.id.starts_with(&keys.run))).map(|it| it.id.clone())
    }

    fn charge(&mut self, account: &Account, amounts: Amounts) {
        let now = self.now;
        self.counter(account).charge(amounts.of(account.unit), now);
        self.review(account);
    }

    fn review(&mut self, account: &Account) {
        if let Some((terms, counter)) = self.terms(account).zip(self.counters.get_mut(account)) {
            self.alerts.extend(terms.review(counter, self.now));
        }
    }

    /// The rule and the reason.
    fn refusal(
        &mut self,
        account: &Account,
        call: &Event,
        asks: Amounts,
    ) -> Option<(String, String)> {
        let began = self.known(call).map(|run| run.started_at).min().unwrap_or(self.now);
        let (terms, counter) = self.terms(account).zip(self.counters.get_mut(account))?;
        let reason = terms.refusal(counter, asks.of(account.unit), began)?;
        self.alerts.extend(terms.note_refusal(counter, &reason, self.now));
        Some((rule(&account.budget), reason))
    }

    fn reroute(&self, account: &Account, call: &Event) -> Option<Restriction> {
        let (terms, counter) = self.terms(account).zip(self.counters.get(account))?;
        let model = terms.reroute(counter)?;
        Some(Restriction {
            id: account.derive_id("rst", model),
            measure: Measure::Reroute.into(),
            scope: Some(Scope::run_of(&call.agent, &call.run)),
            reason: terms.standing(counter),
            ordered_by: GATE.into(),
            ordered_at: Some(self.now),
            automatic: true,
            dimension: "budget".into(),
            model: model.to_owned(),
            expires_at: account.span.ends_at(),
            ..Restriction::default()
        })
    }

    fn counter(&mut self, account: &Account) -> &mut Counter {
        self.counters.entry(account.clone()).or_default()
    }

    /// `None` once the account's period is over, or its budget has changed or gone.
    fn terms<'t>(&self, account: &'t Account) -> Option<Terms<'t>>
    where
        'a: 't,
    {
        let (budget, span) =
            (self.config.budgets.get(&account.budget)?, self.spans.get(&*account.budget)?);
        ((budget.unit, *span) == (account.unit, account.span))
            .then(|| Terms::new(account, budget, &self.raises))
    }

    /// The same holder's account in the current period.
    fn current(&self, account: &Account) -> Option<Account> {
        let Account { budget: name, holder, .. } = account;
        Some(self.config.budgets.get(name)?.account(name, holder, *self.spans.get(name.as_str())?))
    }

    fn accounts_of(&self, event: &Event) -> Vec<Account> {
        let named = Some(event.end_user.as_str()).filter(|user| !user.is_empty());
        let end_user = named.or_else(|| self.known(event).find_map(|run| run.end_user.as_deref()));
        std::iter::zip(self.config.budgets.iter(), self.spans.values())
            .filter_map(|((name, budget), span)| {
                Some(budget.account(name, budget.holder(event, end_user)?, *span))
            })
            .collect()
    }

    /// The event's run and its ancestors, nearest first, as far as they are on record.
    fn known<'s>(&'s self, event: &'s Event) -> impl Iterator<Item = &'s KnownRun> {
        line(event).filter_map(|subject| {
            self.runs.get(subject.run)?.iter().find(|known| known.agent == subject.agent)
        })
    }
}
