use std::collections::BTreeMap;

use fleetward_core::Config;
use fleetward_core::budget::{Account, Agenda, Books, Counter, KnownRun, Reservation, Ruling};
use fleetward_proto::{BudgetRaise, BudgetStatus, Decision, Event, Timestamp};
use serde_json::{Value, json};

pub fn at(time: &str) -> Timestamp {
    time.parse::<jiff::Timestamp>().unwrap().into()
}

/// Of the agent `billing` and the run `r1`, unless `fields` says otherwise.
pub fn event(kind: &str, fields: Value) -> Event {
    let mut all = json!({ "kind": kind, "agent": "billing", "run": "r1" });
    all.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    serde_json::from_str(&all.to_string()).unwrap()
}

pub struct Store {
    pub now: Timestamp,
    pub raises: Vec<BudgetRaise>,
    pub runs: Vec<KnownRun>,
    pub alerts: Vec<Decision>,
    config: Config,
    counters: BTreeMap<Account, Counter>,
    reservations: BTreeMap<String, Reservation>,
    checks: usize,
}

impl Store {
    pub fn new(config: &str) -> Self {
        Self {
            now: at("2026-07-15T12:00:00Z"),
            raises: Vec::new(),
            runs: Vec::new(),
            alerts: Vec::new(),
            config: Config::parse("test", config).unwrap(),
            counters: BTreeMap::new(),
            reservations: BTreeMap::new(),
            checks: 0,
        }
    }

    fn transact<T>(&mut self, agenda: Agenda<'_>, work: impl FnOnce(&mut Books<'_>) -> T) -> T {
        let mut books = Books::new(&self.config, self.raises.clone(), self.runs.clone(), self.now);
        let reservations: Vec<_> = self.reservations.values().cloned().collect();
        let locked = books.accounts(&agenda, &reservations).into_iter().map(|account| {
            let counter = self.counters.get(&account).cloned().unwrap_or_default();
            (account, counter)
        });
        books.load(locked.collect(), reservations);
        let outcome = work(&mut books);
        let changes = books.into_changes();
        self.counters.extend(changes.counters);
        self.reservations.retain(|id, _| !changes.closed.contains(id));
        self.reservations.extend(changes.reservations.into_iter().map(|it| (it.id.clone(), it)));
        self.alerts.extend(changes.alerts);
        outcome
    }

    pub fn reserve(&mut self, mut call: Event, decision: &str) -> Ruling {
        self.checks += 1;
        if call.id.is_empty() {
            call.id = format!("check-{}", self.checks);
        }
        let agenda = Agenda { calls: vec![&call], ..Agenda::default() };
        self.transact(agenda, |books| books.reserve(&call, decision))
    }

    /// Checks a model call.
    pub fn ask(&mut self, fields: Value) -> Ruling {
        self.reserve(event("model_call", fields), "decision")
    }

    pub fn admits(&mut self, fields: Value) -> bool {
        self.ask(fields).refusal.is_none()
    }

    pub fn record(&mut self, event: &Event) {
        self.transact(Agenda::settling([event]), |books| books.settle(event));
    }

    /// Records a model's response.
    pub fn answer(&mut self, fields: Value) {
        self.record(&event("model_response", fields));
    }

    pub fn release(&mut self, id: &str, decision: &str) {
        self.transact(Agenda::default(), |books| books.release(id, decision));
    }

    pub fn expire(&mut self) {
        let ids: Vec<_> = self.reservations.keys().cloned().collect();
        self.transact(Agenda::default(), |books| ids.iter().for_each(|id| books.expire(id)));
    }

    /// In the current period.
    pub fn status(&self, name: &str, holder: &str) -> BudgetStatus {
        let budget = self.config.budgets.get(name).unwrap();
        let account = budget.account(name, holder, budget.span_at(self.now));
        let counter = self.counters.get(&account).cloned().unwrap_or_default();
        counter.status(&account, budget, &self.raises, self.now)
    }

    /// Spent and reserved, of a budget with one counter.
    pub fn taken(&self, name: &str) -> (u64, u64) {
        let status = self.status(name, "");
        (status.spent, status.reserved)
    }
}
