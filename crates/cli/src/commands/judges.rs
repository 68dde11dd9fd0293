//! `judges`: try the configured judges on runs with plain answers. It needs no server.

use std::path::PathBuf;
use std::time::Instant;

use fleetward_core::judge::{Judge, examples};
use fleetward_proto::{Finding, FindingStatus};
use fleetward_server::JudgeClient;
use miette::miette;
use serde::Serialize;

use crate::args;
use crate::context::Context;
use crate::error::Result;
use crate::output::{Table, format};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Put five made-up runs to each judge, and compare its answers with the plain ones
    Test {
        /// Only this judge
        name: Option<String>,
        #[arg(long, value_name = "FILE", env = "FLEETWARD_CONFIG")]
        config: PathBuf,
    },
}

/// One example put to one judge, and a line of `--json`.
#[derive(Serialize)]
struct Trial<'a> {
    judge: &'a str,
    example: &'static str,
    passed: bool,
    seconds: f64,
    tokens: u64,
    findings: Vec<Finding>,
}

impl Command {
    pub async fn run(self, cx: &Context) -> Result {
        let Self::Test { name, config: path } = self;
        let config = args::read_config(&path)?;
        let is_wanted = |(it, _): &(&String, _)| name.as_ref().is_none_or(|name| name == *it);
        let mut table =
            Table::new(&["JUDGE", "EXAMPLE", "DIMENSION", "ANSWER", "RESULT", "REASON"]);
        let mut trials = Vec::new();
        for (name, judge) in config.judges.0.iter().filter(is_wanted) {
            trials.extend(try_out(name, judge, &mut table, cx).await);
        }
        if trials.is_empty() {
            let named = name.map(|name| format!(" named `{name}`")).unwrap_or_default();
            let help = "docs/judges.md says how to add one under `judges`";
            return Err(miette!(help = help, "{} has no judge{named}", path.display()).into());
        }
        let failed = trials.iter().filter(|trial| !trial.passed).count();
        let all = format::count(trials.len(), "example");
        let shown = if cx.out.json {
            trials.iter().try_for_each(|trial| cx.out.json_line(trial))
        } else {
            let tokens = format::count(trials.iter().map(|it| it.tokens).sum::<u64>(), "token");
            let slowest = trials.iter().map(|it| it.seconds).fold(0.0, f64::max);
            let passed = trials.len() - failed;
            cx.out.table(table).and_then(|()| {
                cx.out.paragraph(format_args!(
                    "{passed} of {all} passed, for {tokens}. The slowest took {slowest:.1} s."
                ))
            })
        };
        // A closed pipe counts as success, so a failure is looked at first.
        if failed > 0 { Err(miette!("{failed} of {all} failed").into()) } else { shown }
    }
}

async fn try_out<'a>(
    name: &'a str,
    judge: &Judge,
    table: &mut Table,
    cx: &Context,
) -> Vec<Trial<'a>> {
    let (client, mut trials) = (JudgeClient::default(), Vec::new());
    for example in examples(name, judge.context_bytes.get() as usize) {
        let started = Instant::now();
        let heard = client.ask(judge, &judge.request(&example.context), &example.context).await;
        let seconds = started.elapsed().as_secs_f64();
        if !heard.complaint.is_empty() {
            cx.out.note(format_args!("`{name}` said: {}", heard.complaint));
        }
        let opinions = heard.opinions.into_iter();
        let findings: Vec<_> =
            opinions.map(|(it, said)| example.question.finding(it, said)).collect();
        for finding in &findings {
            let Some(agrees) = example.agrees_with(finding) else { continue };
            let (answer, result) = match (finding.status(), agrees) {
                (FindingStatus::Unknown, _) => (finding.choice.clone(), "FAILED"),
                (_, agrees) => (
                    format!("{} {:.2}", finding.choice, finding.confidence),
                    if agrees { "ok" } else { "WRONG" },
                ),
            };
            let why =
                if finding.rationale.is_empty() { &finding.reason } else { &finding.rationale };
            table.row(&[&name, &example.name, &finding.dimension, &answer, &result, why]);
        }
        trials.push(Trial {
            judge: name,
            example: example.name,
            passed: findings.iter().all(|finding| example.agrees_with(finding) != Some(false)),
            seconds,
            tokens: heard.tokens,
            findings,
        });
    }
    trials
}
