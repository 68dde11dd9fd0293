//! `replay`: recordings come from a source, get a ruling each, and are added up.

mod files;
mod history;
mod send;
mod tally;

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use fleetward_core::Config;
use fleetward_core::replay::{self, Recording, Report};
use fleetward_proto::{ExportRequest, Timestamp};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use miette::{IntoDiagnostic, miette};
use serde::Serialize;

use self::send::Sender;
use self::tally::Tally;
use crate::args;
use crate::context::Context;
use crate::error::Result;
use crate::output::format;

/// A file of the wrong kind has a problem on every line.
const MAX_PROBLEMS_SHOWN: u64 = 20;

#[derive(clap::Args)]
pub struct Args {
    /// Recorded runs, gzipped or not. `-` is standard input
    #[arg(value_name = "FILE", required_unless_present = "since")]
    files: Vec<PathBuf>,
    /// Replay the plane's stored history instead: the last 2h, say, or since an RFC 3339 time
    #[arg(long, value_name = "WHEN", value_parser = args::since, conflicts_with = "files")]
    since: Option<Timestamp>,
    /// With --since, only trees with a run of this agent
    #[arg(long, value_name = "NAME", value_parser = args::name, conflicts_with = "files")]
    agent: Option<String>,
    /// The configuration to replay under [default: the built-in one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Replay under this configuration too, and show where the two differ
    #[arg(long, value_name = "FILE")]
    compare: Option<PathBuf>,
    /// Send the runs to a running plane, which records them, and read back its rulings
    #[arg(long, conflicts_with_all = ["since", "config", "compare"])]
    send: bool,
}

/// A part of the input that was skipped, with its place. The rest goes on.
struct Skipped(String);

/// In the input's order. An outer error ends the replay.
type Feed<T> = BoxStream<'static, Result<Result<T, Skipped>>>;

/// A line of `--json`.
#[derive(Serialize)]
struct Replayed {
    #[serde(flatten)]
    report: Report,
    /// Under the configuration of `--compare`.
    #[serde(skip_serializing_if = "Option::is_none")]
    compared: Option<Report>,
}

/// Who rules on a recording.
enum Judge {
    Core { config: Box<Config>, other: Option<Box<Config>> },
    Plane(Box<Sender>),
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        let judge = self.judge(cx)?;
        let mut tally = Tally::new(self.config.as_deref(), self.compare.as_deref(), self.send);
        let progress = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
        let recordings = match self.since {
            None => files::read(self.files, &progress),
            since => {
                let agent = self.agent.unwrap_or_default();
                history::read(cx, ExportRequest { since, agent, run: String::new() }).await?
            }
        };
        progress.set_style(style(&progress)?);

        let mut replayed = judge.rule_on_all(recordings);
        let mut problems = 0;
        let mut complain = |problem: String| {
            problems += 1;
            if problems <= MAX_PROBLEMS_SHOWN {
                progress.suspend(|| cx.out.note(problem));
            }
        };
        while let Some(next) = replayed.try_next().await? {
            match next {
                Ok(replayed) => {
                    let Report { run, refused, .. } = &replayed.report;
                    if !refused.is_empty() {
                        complain(format!("run {run}: events refused: {}", refused.join("; ")));
                    }
                    if cx.out.json {
                        progress.suspend(|| cx.out.json_line(&replayed))?;
                    }
                    tally.add(replayed);
                    progress.set_message(tally.so_far());
                }
                Err(Skipped(problem)) => complain(problem),
            }
        }
        progress.finish_and_clear();
        tally.print(cx.out)?;
        match problems {
            0 => Ok(()),
            _ => Err(miette!("{} of the input left out", format::count(problems, "part")).into()),
        }
    }

    fn judge(&self, cx: &Context) -> Result<Judge> {
        if self.send {
            return Ok(Judge::Plane(Box::new(Sender::new(cx)?)));
        }
        let read = |path: &PathBuf| args::read_config(path).map(Box::new);
        Ok(Judge::Core {
            config: self.config.as_ref().map(read).transpose()?.unwrap_or_default(),
            other: self.compare.as_ref().map(read).transpose()?,
        })
    }
}

impl Judge {
    fn rule_on_all(self, recordings: Feed<Recording>) -> Feed<Replayed> {
        let in_flight = match self {
            // Enough that one long run does not leave the other cores idle.
            Self::Core { .. } => 4 * thread::available_parallelism().map_or(1, NonZero::get),
            Self::Plane(_) => send::RUNS_IN_FLIGHT,
        };
        let judge = Arc::new(self);
        let start = move |next: Result<Result<Recording, Skipped>>| {
            let judge = Arc::clone(&judge);
            tokio::spawn(async move {
                match next? {
                    Ok(recording) => judge.rule(&recording).await.map(Ok),
                    Err(skipped) => Ok(Err(skipped)),
                }
            })
        };
        recordings.map(start).buffered(in_flight).map(|joined| joined.into_diagnostic()?).boxed()
    }

    async fn rule(&self, recording: &Recording) -> Result<Replayed> {
        Ok(match self {
            Self::Core { config, other } => Replayed {
                report: with_checks(recording, config),
                compared: other.as_ref().map(|other| with_checks(recording, other)),
            },
            Self::Plane(sender) => {
                Replayed { report: sender.replay(recording).await?, compared: None }
            }
        })
    }
}

fn with_checks(recording: &Recording, config: &Config) -> Report {
    Report { checks: Some(replay::checks(recording, config)), ..replay::run(recording, config) }
}

fn style(progress: &ProgressBar) -> Result<ProgressStyle> {
    let template = match progress.length() {
        Some(_) => "{bar:30} {percent:>3}%  {msg}, {eta} left",
        None => "{spinner} {msg}",
    };
    Ok(ProgressStyle::with_template(template).into_diagnostic()?)
}
