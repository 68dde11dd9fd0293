//! The memory of every role, while runs keep starting and ending.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use fleetward_testkit::kilobytes;
use serde_json::{Value, json};

use crate::agents::Agent;
use crate::checker::{Promise, unless_refused};
use crate::drill::Drill;
use crate::told::Told;

const SAMPLE_EVERY: Duration = Duration::from_secs(2);
/// Children of the latest killed runs are still trying to act.
const LEFT_IN_FORCE: usize = 100;
const STRETCHES: u32 = 5;
/// Detectors keep an ended run for ten minutes, so only the last two stretches are compared.
const MOST_GROWTH: f64 = 0.05;

pub async fn run(drill: &mut Drill, lasting: Duration) -> Result<()> {
    let started = Instant::now();
    let mut megabytes = vec![Vec::new(); drill.plane.replicas.len()];
    for stretch in 1..=STRETCHES {
        let mut samples = vec![Vec::new(); megabytes.len()];
        while started.elapsed() < lasting * stretch / STRETCHES {
            for (replica, samples) in drill.plane.replicas.iter_mut().zip(&mut samples) {
                let process = replica.process()?.pid().as_raw_nonzero();
                samples.push(kilobytes(process, "RssAnon").context("memory cannot be read")?);
            }
            lift_old_orders(drill).await?;
            tokio::time::sleep(SAMPLE_EVERY).await;
        }
        for (means, samples) in megabytes.iter_mut().zip(samples) {
            means.push(samples.iter().sum::<usize>() as f64 / samples.len() as f64 / 1024.0);
        }
        eprintln!("soak {stretch}/{STRETCHES}: {megabytes:.1?}");
    }

    let runs = drill.plane.database.rows("SELECT count(*) FROM runs").await?.concat().concat();
    let report = &mut drill.report;
    report
        .notes
        .push(format!("MiB of `RssAnon` in each fifth of {lasting:?}, over {runs} runs:\n"));
    for (replica, means) in drill.plane.replicas.iter().zip(megabytes) {
        let line = format!("{} {means:.1?}", replica.role);
        if matches!(means[..], [.., before, last] if last > before * (1.0 + MOST_GROWTH)) {
            report.breach(Promise::Memory, line.clone());
        }
        report.notes.push(format!("- {line}"));
    }
    Ok(())
}

/// As an operator would in time. Every replica keeps each order that is in force.
async fn lift_old_orders(drill: &mut Drill) -> Result<()> {
    fn oldest<T>(all: &mut Vec<T>) -> impl Iterator<Item = T> {
        all.drain(..all.len().saturating_sub(LEFT_IN_FORCE))
    }
    let runs: Vec<_> = {
        let Told { broken, kills, .. } = &mut *drill.fleet.told.lock();
        let paused = oldest(broken).map(|(agent, run)| (Promise::Caught, "paused", agent, run));
        let killed = oldest(kills).map(|kill| (Promise::Kills, "killed", Agent::Victim, kill.run));
        paused.chain(killed).collect()
    };
    for (promise, code, agent, run) in runs {
        match unless_refused(code, agent, &run, &drill.plane).await? {
            Some(breach) => drill.report.breach(promise, breach),
            None => drop(
                drill
                    .plane
                    .admin
                    .post::<Value>("resume", json!({ "scope": { "run": run } }))
                    .await?,
            ),
        }
    }
    Ok(())
}
