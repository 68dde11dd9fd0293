use std::collections::{BTreeMap, BTreeSet, HashSet};

use fleetward_proto::{
    Event, EventKind, ExportRequest, ListRunsRequest, Run, RunState, Sensitivity, Timestamp,
};
use prost::Message;

use super::query::{Select, unless_empty};
use super::session::Row;
use super::{Param, Session, params};
use crate::Result;

const TARGET: &str = "run_records (run, agent, root, parent, version, labels, body, goal, end_user, announced,
                                   started_at, last_seen_at, ended_at, events, failures, tokens, cost_micros, scores, score_sum,
                                   read_secrets)";
const SELECT: &str = "SELECT body, goal, started_at, last_seen_at, ended_at, events, failures, tokens, cost_micros, score_sum / nullif(scores, 0),
                          (SELECT string_agg(model, ',' ORDER BY model) FROM run_models m WHERE m.run = r.run AND m.agent = r.agent), end_user
                      FROM run_records r";

/// What some events add to their run.
struct Totals<'a> {
    first: &'a Event,
    goal: Option<&'a str>,
    end_user: Option<&'a str>,
    announced: bool,
    last_seen_at: Option<Timestamp>,
    ended_at: Option<Timestamp>,
    events: u64,
    failures: u64,
    tokens: u64,
    cost_micros: u64,
    scores: u64,
    score_sum: f64,
    read_secrets: bool,
}

impl<'a> Totals<'a> {
    fn of(first: &'a Event) -> Self {
        Self {
            first,
            goal: None,
            end_user: unless_empty(&first.end_user),
            announced: false,
            last_seen_at: first.at,
            ended_at: None,
            events: 0,
            failures: 0,
            tokens: 0,
            cost_micros: 0,
            scores: 0,
            score_sum: 0.0,
            read_secrets: false,
        }
    }

    fn add(&mut self, event: &'a Event) {
        if self.first.ancestors().is_empty() && !event.ancestors().is_empty() {
            self.first = event;
        }
        self.goal = self.goal.or(unless_empty(&event.goal));
        self.end_user = self.end_user.or(unless_empty(&event.end_user));
        self.announced |= event.kind() == EventKind::RunStarted;
        self.last_seen_at = self.last_seen_at.max(event.at);
        self.ended_at = event.at.filter(|_| event.kind() == EventKind::RunEnded);
        self.read_secrets |=
            event.origin.as_ref().is_some_and(|it| it.sensitivity() == Sensitivity::Secret);
        self.events += 1;
        self.failures += u64::from(event.failed());
        self.scores += u64::from(event.quality.is_some());
        self.score_sum += event.quality.unwrap_or(0.0);
        if !event.is_call() {
            self.tokens += event.tokens();
            self.cost_micros += event.cost_micros.unwrap_or(0);
        }
    }

    fn row(&self) -> Result<Vec<Param<'a>>> {
        let event = self.first;
        let body = Run {
            identity: Some(event.identity()),
            lineage: event.lineage.clone(),
            ..Run::default()
        };
        Ok(params![
            &event.run,
            &event.agent,
            event.root(),
            event.ancestors().last().map(|parent| &parent.run),
            unless_empty(&event.version),
            serde_json::to_string(&event.labels)?,
            body.encode_to_vec(),
            self.goal,
            self.end_user,
            self.announced,
            event.at.unwrap_or_default(),
            self.last_seen_at.unwrap_or_default(),
            self.ended_at,
            self.events,
            self.failures,
            self.tokens,
            self.cost_micros,
            self.scores,
            self.score_sum,
            self.read_secrets,
        ])
    }
}

impl Session {
    /// Adds newly stored events to their runs' totals. A run that speaks after its end is live again.
    /// Returns the run and agent of those that had no events before.
    pub async fn count_into_runs(
        &mut self,
        events: &[&Event],
    ) -> Result<HashSet<(String, String)>> {
        // In key order, so that two recorders cannot deadlock.
        let mut runs = BTreeMap::new();
        for event in events {
            runs.entry((&event.run, &event.agent)).or_insert_with(|| Totals::of(event)).add(event);
        }
        // Sums stop short of overflowing, which would fail this batch for ever.
        let add = "ON CONFLICT (run, agent) DO UPDATE SET
                       root = CASE WHEN run_records.parent IS NULL THEN excluded.root ELSE run_records.root END,
                       body = CASE WHEN run_records.parent IS NULL AND excluded.parent IS NOT NULL
                                   THEN excluded.body ELSE run_records.body END,
                       parent = coalesce(run_records.parent, excluded.parent),
                       goal = coalesce(run_records.goal, excluded.goal),
                       end_user = coalesce(run_records.end_user, excluded.end_user),
                       last_seen_at = CASE WHEN excluded.last_seen_at > run_records.last_seen_at
                                           THEN excluded.last_seen_at ELSE run_records.last_seen_at END,
                       started_at = CASE WHEN run_records.events = 0 THEN excluded.started_at ELSE run_records.started_at END,
                       announced = run_records.announced OR excluded.announced,
                       read_secrets = run_records.read_secrets OR excluded.read_secrets,
                       ended_at = excluded.ended_at,
                       events = run_records.events + excluded.events,
                       failures = run_records.failures + excluded.failures,
                       tokens = run_records.tokens + CASE WHEN run_records.tokens < 4e18 THEN excluded.tokens ELSE 0 END,
                       cost_micros = run_records.cost_micros
                           + CASE WHEN run_records.cost_micros < 4e18 THEN excluded.cost_micros ELSE 0 END,
                       scores = run_records.scores + excluded.scores,
                       score_sum = run_records.score_sum + excluded.score_sum
                   RETURNING run, agent, events";
        let mut new_runs = HashSet::new();
        for row in
            self.insert(TARGET, runs.values().map(Totals::row).collect::<Result<_>>()?, add).await?
        {
            let (run, agent) = (row.get(0)?, row.get(1)?);
            if runs.get(&(&run, &agent)).map(|added| added.events) == Some(row.count(2)?) {
                new_runs.insert((run, agent));
            }
        }
        self.note_models(events).await?;
        let named = events.iter().filter(|event| !event.end_user.is_empty());
        self.note_end_users(named.map(|it| [&*it.end_user, &*it.run, &*it.agent]).collect())
            .await?;
        Ok(new_runs)
    }

    /// Each is an end user, a run and its agent.
    pub(super) async fn note_end_users(&mut self, named: BTreeSet<[&str; 3]>) -> Result<()> {
        let rows = named.into_iter().map(|[user, run, agent]| params![user, run, agent]).collect();
        self.insert_new("run_users (end_user, run, agent)", rows).await.map(drop)
    }

    async fn note_models(&mut self, events: &[&Event]) -> Result<()> {
        let answers = events.iter().filter(|it| it.kind() == EventKind::ModelResponse);
        let models: BTreeSet<_> =
            answers.filter_map(|it| Some((&it.run, &it.agent, unless_empty(&it.model)?))).collect();
        let rows =
            models.into_iter().map(|(run, agent, model)| params![run, agent, model]).collect();
        self.insert_new("run_models (run, agent, model)", rows).await.map(drop)
    }

    /// Stores the version, labels, end user and lineage of these events' runs, for every gateway to find.
    pub async fn remember_runs(&mut self, events: &[&Event]) -> Result<()> {
        let runs: BTreeMap<_, _> =
            events.iter().map(|event| ((&event.run, &event.agent), Totals::of(event))).collect();
        let replace = "ON CONFLICT (run, agent) DO UPDATE SET root = excluded.root, parent = excluded.parent,
                           version = excluded.version, labels = excluded.labels, body = excluded.body,
                           end_user = coalesce(excluded.end_user, run_records.end_user)";
        self.insert(TARGET, runs.values().map(Totals::row).collect::<Result<_>>()?, replace)
            .await
            .map(drop)
    }

    /// The runs with these ids, of any agent. They come `Running` or `Ended`, whatever restricts them.
    pub async fn runs_by_id(&mut self, ids: &[&str]) -> Result<Vec<Run>> {
        self.by_keys(SELECT, "run", ids).await?.iter().map(run).collect()
    }

    pub async fn tree(&mut self, root: &str) -> Result<Vec<Run>> {
        self.select(Select::new(SELECT).and("root =", Some(root))).await?.iter().map(run).collect()
    }

    pub async fn runs(&mut self, wanted: &ListRunsRequest) -> Result<Vec<Run>> {
        let select = Select::new(SELECT)
            .and("agent =", unless_empty(&wanted.agent))
            .and("root =", unless_empty(&wanted.root))
            .and("last_seen_at >=", wanted.since)
            .page("last_seen_at DESC", wanted.limit);
        self.select(select).await?.iter().map(run).collect()
    }

    /// A page of the roots of the matching runs, in order, from the one past `after`.
    pub async fn roots(&mut self, wanted: &ExportRequest, after: &str) -> Result<Vec<String>> {
        let select = Select::new("SELECT DISTINCT root FROM run_records")
            .and("root >", Some(after))
            .and("agent =", unless_empty(&wanted.agent))
            .and("run =", unless_empty(&wanted.run))
            .and("last_seen_at >=", wanted.since)
            .page("root", 1000);
        self.select(select).await?.iter().map(|row| row.get(0)).collect()
    }

    /// Runs that announced their start, have not ended, and were last heard from in this stretch.
    pub async fn unfinished_runs(&mut self, from: Timestamp, until: Timestamp) -> Result<Vec<Run>> {
        let select = Select::new(SELECT).push("AND announced AND ended_at IS NULL");
        let select = select.and("last_seen_at >=", Some(from)).and("last_seen_at <", Some(until));
        self.select(select).await?.iter().map(run).collect()
    }

    pub async fn count_runs_heard_from(&mut self, since: Timestamp) -> Result<u64> {
        self.number("SELECT count(*) FROM run_records WHERE last_seen_at >= $1", params![since])
            .await
            .map(i64::unsigned_abs)
    }

    pub async fn count_live_runs(&mut self, since: Timestamp) -> Result<u64> {
        let query =
            "SELECT count(*) FROM run_records WHERE last_seen_at >= $1 AND ended_at IS NULL";
        self.number(query, params![since]).await.map(i64::unsigned_abs)
    }
}

fn run(row: &Row) -> Result<Run> {
    let state =
        if row.get::<Option<i64>>(4)?.is_some() { RunState::Ended } else { RunState::Running };
    let models = row.get::<Option<&str>>(10)?.unwrap_or_default();
    Ok(Run {
        goal: row.get::<Option<String>>(1)?.unwrap_or_default(),
        started_at: Some(Timestamp::from_micros(row.get(2)?)),
        last_seen_at: Some(Timestamp::from_micros(row.get(3)?)),
        state: state.into(),
        events: row.count(5)?,
        failures: row.count(6)?,
        tokens: row.count(7)?,
        cost_micros: row.count(8)?,
        quality: row.get(9)?,
        end_user: row.get::<Option<String>>(11)?.unwrap_or_default(),
        models: models.split_terminator(',').map(str::to_owned).collect(),
        ..row.message(0)?
    })
}
