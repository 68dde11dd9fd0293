//! Budgets' counters, reservations, raises and alerts.
//!
//! The counters are the only locks. They are taken in one statement, in key order, and after every
//! other lock of their transaction, so gateways and recorders cannot deadlock. A reservation is
//! changed only by whoever holds all its counters.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fleetward_core::Config;
use fleetward_core::budget::{
    Account, Agenda, Books, Counter, KnownRun, Lookup, Reservation, Span,
};
use fleetward_proto::{BudgetRaise, Decision, Named, Timestamp};
use prost::Message;

use super::query::Select;
use super::session::Row;
use super::{Control, Param, Session, params};
use crate::{Error, Result};

/// As long as an SDK may buffer the answer.
const EXPIRED_KEPT: Duration = Duration::from_hours(24);
const PAST_PERIODS_KEPT: Duration = Duration::from_hours(24 * 90);

const COUNTERS: &str = "budget_counters AS t (budget, unit, starts_at, ends_at, holder, touched_at,
                            spent, reserved, alerted, refused, closed_at, first_spent_at, last_spent_at, recent)";

impl Session {
    /// Locks and loads what `agenda` needs. This must be a transaction.
    pub async fn open_books<'a>(
        &mut self,
        config: &'a Config,
        agenda: &Agenda<'_>,
        now: Timestamp,
    ) -> Result<Books<'a>> {
        let runs = self.known_runs(agenda.runs(config)).await?;
        let mut books = Books::new(config, self.raises(now).await?, runs, now);
        let lookup = agenda.reservations();
        let mut found = self.reservations(&lookup).await?;
        let counters = self.lock_counters(&books.accounts(agenda, &found), now).await?;
        if self.may_wait_for_locks() {
            // They may have changed meanwhile.
            let ids = lookup.ids.into_iter().chain(found.into_iter().map(|it| it.id)).collect();
            found = self.reservations(&Lookup { ids, ..Lookup::default() }).await?;
        }
        books.load(counters, found);
        Ok(books)
    }

    pub async fn put_books(&mut self, books: Books<'_>, now: Timestamp) -> Result<()> {
        let changes = books.into_changes();
        let rows = changes.counters.iter().map(|(account, it)| counter_row(account, it, now));
        let replace = "ON CONFLICT (budget, unit, starts_at, ends_at, holder) DO UPDATE
                       SET spent = excluded.spent, reserved = excluded.reserved, alerted = excluded.alerted,
                           refused = excluded.refused, closed_at = excluded.closed_at, recent = excluded.recent,
                           first_spent_at = excluded.first_spent_at, last_spent_at = excluded.last_spent_at";
        self.insert(COUNTERS, rows.collect(), replace).await?;

        let rows = changes.reservations.iter().map(|it| {
            let state = serde_json::to_string(it)?;
            Ok(params![&it.id, &it.call, &it.callee, it.expired, it.expires_at, state])
        });
        let target = "budget_reservations (id, call, callee, expired, expires_at, state)";
        let replace = "ON CONFLICT (id) DO UPDATE SET call = excluded.call, callee = excluded.callee,
                           expired = excluded.expired, expires_at = excluded.expires_at, state = excluded.state";
        self.insert(target, rows.collect::<Result<_>>()?, replace).await?;
        self.by_keys("DELETE FROM budget_reservations", "id", &changes.closed).await?;

        let rows = changes.alerts.iter().map(|alert| params![&alert.id, alert.encode_to_vec()]);
        self.insert_new("budget_alerts (id, body)", rows.collect()).await.map(drop)
    }

    async fn lock_counters(
        &mut self,
        accounts: &BTreeSet<Account>,
        now: Timestamp,
    ) -> Result<BTreeMap<Account, Counter>> {
        let rows = accounts.iter().map(|account| counter_row(account, &Counter::default(), now));
        let lock = "ON CONFLICT (budget, unit, starts_at, ends_at, holder) DO UPDATE SET touched_at = excluded.touched_at
                    RETURNING budget, unit, starts_at, ends_at, holder,
                        spent, reserved, alerted, refused, closed_at, first_spent_at, last_spent_at, recent";
        self.insert(COUNTERS, rows.collect(), lock).await?.iter().map(counter).collect()
    }

    async fn reservations(&mut self, lookup: &Lookup) -> Result<Vec<Reservation>> {
        let Lookup { ids, calls, callees } = lookup;
        let mut found = Vec::new();
        for (column, keys) in [("id", ids), ("call", calls), ("callee", callees)] {
            for row in self.by_keys("SELECT state FROM budget_reservations", column, keys).await? {
                found.push(serde_json::from_str(row.get(0)?)?);
            }
        }
        Ok(found)
    }

    async fn known_runs(&mut self, runs: Vec<&str>) -> Result<Vec<KnownRun>> {
        let select = "SELECT run, agent, started_at, end_user FROM run_records";
        let known = |row: &Row| {
            let started_at = Timestamp::from_micros(row.get(2)?);
            Ok(KnownRun { run: row.get(0)?, agent: row.get(1)?, started_at, end_user: row.get(3)? })
        };
        self.by_keys(select, "run", &runs).await?.iter().map(known).collect()
    }

    /// The counters of every holder of `like`'s budget and period, the most spent first.
    pub async fn counters(
        &mut self,
        like: &Account,
        touched_since: Option<Timestamp>,
        limit: u32,
    ) -> Result<Vec<(Account, Counter)>> {
        let select = counters_like(like, touched_since).page("spent DESC, holder", limit);
        self.select(select).await?.iter().map(counter).collect()
    }

    /// Of those, the ones that have raised an alert.
    pub async fn alerted_counters(
        &mut self,
        like: &Account,
        touched_since: Option<Timestamp>,
    ) -> Result<Vec<(Account, Counter)>> {
        let select = counters_like(like, touched_since).push("AND (alerted > 0 OR refused > 0)");
        self.select(select).await?.iter().map(counter).collect()
    }

    /// Those in force.
    pub async fn raises(&mut self, now: Timestamp) -> Result<Vec<BudgetRaise>> {
        let query = "SELECT body FROM budget_raises WHERE expires_at > $1 ORDER BY expires_at";
        self.messages(query, params![now]).await
    }

    pub async fn overdue_reservations(&mut self, now: Timestamp) -> Result<Vec<String>> {
        let query = "SELECT id FROM budget_reservations WHERE expired = FALSE AND expires_at <= $1 LIMIT 1000";
        self.rows(query, params![now]).await?.iter().map(|row| row.get(0)).collect()
    }

    pub async fn has_budget_alerts(&mut self) -> Result<bool> {
        Ok(self.number("SELECT count(*) FROM budget_alerts", params![]).await? > 0)
    }

    /// Each statement should stand alone, since it takes locks in no order.
    pub async fn forget_old_books(&mut self, now: Timestamp) -> Result<()> {
        let old = [
            (
                "DELETE FROM budget_reservations WHERE expired = TRUE AND expires_at < $1",
                now - EXPIRED_KEPT,
            ),
            ("DELETE FROM budget_counters WHERE ends_at < $1", now - PAST_PERIODS_KEPT),
            ("DELETE FROM budget_raises WHERE expires_at < $1", now),
        ];
        for (query, before) in old {
            self.execute(query, params![before]).await?;
        }
        Ok(())
    }
}

impl Control {
    pub async fn put_raise(&mut self, raise: &BudgetRaise) -> Result<()> {
        let query = "INSERT INTO budget_raises (id, expires_at, body) VALUES ($1, $2, $3)";
        self.execute(query, params![&raise.id, raise.expires_at, raise.encode_to_vec()])
            .await
            .map(drop)
    }

    /// Empties the outbox in which alerts wait to become decisions.
    pub async fn take_budget_alerts(&mut self) -> Result<Vec<Decision>> {
        self.messages("DELETE FROM budget_alerts RETURNING body", params![]).await
    }
}

fn counters_like(like: &Account, touched_since: Option<Timestamp>) -> Select<'_> {
    let select = "SELECT budget, unit, starts_at, ends_at, holder,
                          spent, reserved, alerted, refused, closed_at, first_spent_at, last_spent_at, recent
                      FROM budget_counters";
    Select::new(select)
        .and("budget =", Some(&like.budget))
        .and("unit =", Some(like.unit.name()))
        .and("starts_at =", Some(like.span.start))
        .and("ends_at =", Some(like.span.end))
        .and("touched_at >=", touched_since)
}

fn counter_row<'a>(account: &'a Account, counter: &Counter, now: Timestamp) -> Vec<Param<'a>> {
    params![
        &account.budget,
        account.unit.name(),
        account.span.start,
        account.span.end,
        &account.holder,
        now,
        counter.spent,
        counter.reserved,
        counter.alerted,
        counter.refused,
        counter.closed_at,
        counter.first_spent_at,
        counter.last_spent_at,
        counter.recent,
    ]
}

fn counter(row: &Row) -> Result<(Account, Counter)> {
    let time = |column| row.get::<Option<i64>>(column).map(|it| it.map(Timestamp::from_micros));
    let unit = row.get::<&str>(1)?;
    let account = Account {
        budget: row.get(0)?,
        unit: unit.parse().map_err(|_| Error::Unreadable(format!("`{unit}` is not a unit")))?,
        span: Span { start: row.get(2)?, end: row.get(3)? },
        holder: row.get(4)?,
    };
    let counter = Counter {
        spent: row.count(5)?,
        reserved: row.count(6)?,
        alerted: row.count(7)?,
        refused: row.count(8)?,
        closed_at: time(9)?,
        first_spent_at: time(10)?,
        last_spent_at: time(11)?,
        recent: row.get(12)?,
    };
    Ok((account, counter))
}
