//! Compares what the fleet was told with what the SQL views, the API and the ledger say.

use std::collections::{HashMap, HashSet};
use std::fmt;

use anyhow::{Result, ensure};
use fleetward::proto::{CheckResponse, Named};
use fleetward_testkit::Database;
use serde_json::{Value, json};

use crate::agents::{Agent, CALLS_IN_BUDGET};
use crate::drill::Drill;
use crate::plane::Plane;
use crate::told::Told;
use crate::wait;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Promise {
    Events,
    Verdicts,
    Once,
    Caught,
    Spared,
    Budgets,
    Approvals,
    Kills,
    Remedies,
    Ledger,
    Reads,
    Roll,
    Recovery,
    Memory,
    Checker,
}

impl fmt::Display for Promise {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Events => "no acknowledged event is lost",
            Self::Verdicts => "no answered verdict is lost",
            Self::Once => "nothing is recorded or decided twice",
            Self::Caught => "every broken run is paused",
            Self::Spared => "no healthy run is touched",
            Self::Budgets => "no budget is passed",
            Self::Approvals => "one approval runs one call",
            Self::Kills => "no kill is forgotten",
            Self::Remedies => "each remedy is carried out or escalated",
            Self::Ledger => "the ledger verifies",
            Self::Reads => "reads and model calls go on",
            Self::Roll => "a rolling restart gives agents no error",
            Self::Recovery => "the plane starts, and recovers from each fault",
            Self::Memory => "memory is flat",
            Self::Checker => "the checker notices a broken promise",
        })
    }
}

/// Each finds the cases that break its promise.
const DOUBLED: [&str; 5] = [
    "SELECT 'the event', run, id FROM events GROUP BY run, id HAVING count(*) > 1",
    "SELECT 'the count of', r.run FROM runs r JOIN (SELECT run, count(*) AS stored FROM events GROUP BY run) e
     ON e.run = r.run WHERE r.events <> e.stored",
    "SELECT 'the ruling', run, step, rule FROM decisions WHERE decided_by = 'gate' AND run IS NOT NULL
     AND rule <> 'gate.remediation_failed'
     GROUP BY run, step, rule, event HAVING count(*) > 1",
    "SELECT 'the pause of', run FROM decisions WHERE decided_by = 'gate' AND measure = 'pause'
     GROUP BY run HAVING count(DISTINCT restriction) > 1",
    "SELECT 'the order', restriction FROM decisions WHERE verdict = 'restrict' GROUP BY restriction HAVING count(*) > 1",
];
const PAUSED: &str =
    "SELECT run FROM decisions WHERE decided_by = 'gate' AND measure = 'pause' AND NOT observed";
const UNSETTLED_REMEDIES: &str = "SELECT id, status FROM remediations WHERE status = 'pending'
     OR (status = 'failed' AND run NOT IN (SELECT run FROM escalations))";

/// The plane must have recovered, and the fleet stopped.
pub async fn check(drill: &mut Drill) -> Result<()> {
    let told = std::mem::take(&mut *drill.fleet.told.lock());
    let (plane, sql) = (&drill.plane, &drill.plane.database);
    // What is still unsettled after this is a breach, found below.
    let _ = wait::until(async || {
        ensure!(lines(sql, UNSETTLED_REMEDIES).await?.is_empty());
        Ok(())
    })
    .await;
    let carried_out = drill.remediator.desk.lock().done.clone();

    let found = [
        (Promise::Events, lost_events(&told, sql).await?),
        (Promise::Verdicts, lost_verdicts(&told, sql).await?),
        (Promise::Once, doubled(sql).await?),
        (Promise::Caught, uncaught(&told, plane).await?),
        (Promise::Spared, wrongly_touched(sql).await?),
        (Promise::Spared, told.refusals.clone()),
        (Promise::Budgets, passed_budgets(&told)),
        (Promise::Approvals, reused_approvals(&told)),
        (Promise::Kills, forgotten_kills(&told, plane).await?),
        (Promise::Remedies, lost_remedies(&carried_out, sql).await?),
        (Promise::Ledger, ledger_faults(plane).await?),
    ];
    for (promise, examples) in found {
        examples.into_iter().for_each(|example| drill.report.breach(promise, example));
    }
    drill.report.notes.push(summary(&told, carried_out.len())?);
    Ok(())
}

/// Fails if a promise was never put to the test.
fn summary(told: &Told, remedies: usize) -> Result<String> {
    let counts = [
        (told.events.len(), "events"),
        (told.verdicts.len() + told.permits.len(), "verdicts"),
        (told.broken.len(), "broken runs"),
        (told.spent.iter().filter(|(_, calls)| *calls >= CALLS_IN_BUDGET).count(), "spent budgets"),
        (told.approvals.iter().filter(|approval| approval.used > 0).count(), "used approvals"),
        (told.kills.len(), "kills"),
    ];
    let text = counts.map(|(count, what)| format!("{count} {what}")).join(", ");
    ensure!(counts.iter().all(|(count, _)| *count > 0), "the fleet did too little: {text}");
    let troubles = told.troubles.len();
    Ok(format!("Checked {text} and {remedies} remedies. {troubles} calls met a fault."))
}

async fn lines(sql: &Database, query: &str) -> Result<Vec<String>> {
    Ok(sql.rows(query).await?.iter().map(|cells| cells.join(" ")).collect())
}

async fn missing(
    wanted: impl Iterator<Item = String>,
    sql: &Database,
    query: &str,
) -> Result<Vec<String>> {
    let stored: HashSet<_> = lines(sql, query).await?.into_iter().collect();
    Ok(wanted.filter(|line| !stored.contains(line)).collect())
}

async fn lost_events(told: &Told, sql: &Database) -> Result<Vec<String>> {
    let events = told.events.iter().map(|(run, id)| format!("{run} {id}"));
    missing(events, sql, "SELECT run, id FROM events").await
}

async fn lost_verdicts(told: &Told, sql: &Database) -> Result<Vec<String>> {
    let verdicts = told.verdicts.iter().map(|(id, verdict)| format!("{id} {}", verdict.name()));
    let mut lost = missing(verdicts, sql, "SELECT id, verdict FROM decisions").await?;

    let allows =
        "SELECT d.run, e.args FROM decisions d JOIN events e ON e.run = d.run AND e.id = d.event
                  WHERE d.verdict = 'allow'";
    let call = |run: &str, args: &str| (run.to_owned(), serde_json::from_str::<Value>(args).ok());
    let mut unclaimed = HashMap::<_, i64>::new();
    for row in sql.rows(allows).await? {
        *unclaimed.entry(call(&row[0], &row[1])).or_default() += 1;
    }
    for (run, args) in &told.permits {
        let left = unclaimed.entry(call(run, args)).or_default();
        *left -= 1;
        lost.extend((*left < 0).then(|| format!("{run} was allowed {args}")));
    }
    Ok(lost)
}

async fn doubled(sql: &Database) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for query in DOUBLED {
        found.extend(lines(sql, query).await?);
    }
    Ok(found)
}

/// A pause must be on record, and must still bind.
async fn uncaught(told: &Told, plane: &Plane) -> Result<Vec<String>> {
    let mut uncaught =
        missing(told.broken.iter().map(|it| it.1.clone()), &plane.database, PAUSED).await?;
    for (agent, run) in &told.broken {
        uncaught.extend(unless_refused("paused", *agent, run, plane).await?);
    }
    Ok(uncaught)
}

pub async fn unless_refused(
    code: &str,
    agent: Agent,
    run: &str,
    plane: &Plane,
) -> Result<Option<String>> {
    let call = json!({ "agent": agent.name(), "run": run, "tool": "note" });
    let answer: CheckResponse = plane.admin.post("check", call).await?;
    Ok((answer.code != code).then(|| format!("{run} may act")))
}

/// By any remedy, and not only a pause.
async fn wrongly_touched(sql: &Database) -> Result<Vec<String>> {
    let broken = Agent::BROKEN.map(Agent::name).join("', '");
    let query = format!(
        "SELECT run, reason FROM decisions
         WHERE decided_by = 'gate' AND verdict IN ('remediate', 'escalate') AND agent NOT IN ('{broken}')"
    );
    lines(sql, &query).await
}

fn passed_budgets(told: &Told) -> Vec<String> {
    let over = told.spent.iter().filter(|(_, calls)| *calls > CALLS_IN_BUDGET);
    over.map(|(run, calls)| format!("{run} made {calls} calls")).collect()
}

fn reused_approvals(told: &Told) -> Vec<String> {
    let over = told.approvals.iter().filter(|approval| approval.used > approval.given);
    over.map(|it| format!("{} made {} calls on {} approvals", it.run, it.used, it.given)).collect()
}

async fn forgotten_kills(told: &Told, plane: &Plane) -> Result<Vec<String>> {
    let orders = told.kills.iter().map(|kill| kill.restriction.clone());
    let on_record = "SELECT restriction FROM decisions WHERE verdict = 'restrict'";
    let mut forgotten = missing(orders, &plane.database, on_record).await?;
    forgotten.extend(told.acted_when_killed.iter().map(|run| format!("a child of {run} acted")));
    for kill in &told.kills {
        forgotten.extend(unless_refused("killed", Agent::Victim, &kill.run, plane).await?);
    }
    Ok(forgotten)
}

async fn lost_remedies(carried_out: &HashSet<String>, sql: &Database) -> Result<Vec<String>> {
    let mut lost =
        lines(sql, "SELECT id FROM remediations WHERE status = 'done' AND NOT undo").await?;
    lost.retain(|key| !carried_out.contains(key));
    lost.extend(lines(sql, UNSETTLED_REMEDIES).await?);
    let never_sent = format!(
        "SELECT restriction FROM decisions WHERE verdict = 'remediate' AND NOT observed AND agent = '{}'
         AND restriction NOT IN (SELECT id FROM remediations)",
        Agent::Looping.name()
    );
    lost.extend(lines(sql, &never_sent).await?);
    Ok(lost)
}

async fn ledger_faults(plane: &Plane) -> Result<Vec<String>> {
    let output = plane.command()?.args(["ledger", "verify"]).output().await?;
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    Ok((!output.status.success()).then_some(said).into_iter().collect())
}
