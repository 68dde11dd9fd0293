//! `policy`: show a policy, and test it against scenarios. Neither needs a server.

use std::path::{Path, PathBuf};
use std::{fs, io};

use fleetward_core::Config;
use fleetward_core::policy::{self, Scenario, Trial};
use miette::{IntoDiagnostic, Report, WrapErr, miette};
use serde::Serialize;

use crate::args;
use crate::context::Context;
use crate::error::Result;
use crate::output::{Table, format};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the default policy, or the one in force under a configuration
    Show {
        /// The configuration, whose gaps the defaults fill
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
    },
    /// Run scenario files, and compare each verdict and its step with the expected ones
    Test {
        /// A folder, searched for .yaml and .yml files, or one such file
        #[arg(value_name = "DIR")]
        scenarios: PathBuf,
        /// For scenarios that have no policy of their own [default: the built-in one]
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
    },
}

/// A line of `--json`.
#[derive(Serialize)]
#[serde(untagged)]
enum Line<'a> {
    Ran {
        scenario: &'a str,
        #[serde(flatten)]
        trial: &'a Trial,
    },
    Broken {
        scenario: &'a str,
        passed: bool,
        error: String,
    },
}

impl Command {
    pub fn run(self, cx: &Context) -> Result {
        match self {
            Self::Show { config } => show(config.as_deref(), cx),
            Self::Test { scenarios, config } => test(&scenarios, config.as_deref(), cx),
        }
    }
}

fn show(path: Option<&Path>, cx: &Context) -> Result {
    let (name, yaml) = path.map(read).transpose()?.unwrap_or_default();
    let in_force = policy::in_force(&name, &yaml).map_err(Report::new)?;
    cx.out.show(&in_force, |in_force| match path {
        None => cx.out.verbatim(policy::DEFAULT.trim_end()),
        Some(_) => {
            let yaml = serde_saphyr::to_string(in_force).into_diagnostic()?;
            yaml.lines().try_for_each(|line| cx.out.line(line))
        }
    })
}

fn test(root: &Path, config: Option<&Path>, cx: &Context) -> Result {
    let files = scenario_files(root)
        .into_diagnostic()
        .wrap_err_with(|| format!("cannot read {}", root.display()))?;
    if files.is_empty() {
        let help = "a scenario is a .yaml or .yml file; docs/policy.md has the format";
        return Err(miette!(help = help, "there are no scenarios in {}", root.display()).into());
    }
    let config = config.map(args::read_config).transpose()?.unwrap_or_default();
    let mut table = Table::new(&["SCENARIO", "RESULT", "EXPECTED", "ACTUAL", "REASON"]);
    let mut lines = Vec::new();
    let mut failed = 0;
    for file in &files {
        let within = file.strip_prefix(root).ok().filter(|_| file != root).unwrap_or(file);
        let scenario = &within.display().to_string();
        let outcome = run(file, &config);
        failed += usize::from(!outcome.as_ref().is_ok_and(|trial| trial.passed));
        let line = match &outcome {
            Ok(trial @ Trial { passed, expected, actual, reason }) => {
                let (result, reason) = (if *passed { "ok" } else { "FAILED" }, reason.as_deref());
                table.row(&[scenario, &result, expected, actual, &reason.unwrap_or_default()]);
                Line::Ran { scenario, trial }
            }
            Err(report) => {
                cx.out.problem(report);
                table.row(&[scenario, &"INVALID", &"", &"", report]);
                Line::Broken { scenario, passed: false, error: report.to_string() }
            }
        };
        lines.push(serde_json::to_value(line).into_diagnostic()?);
    }
    let all = format::count(files.len(), "scenario");
    let shown = if cx.out.json {
        lines.iter().try_for_each(|line| cx.out.json_line(line))
    } else {
        let passed = files.len() - failed;
        cx.out
            .table(table)
            .and_then(|()| cx.out.paragraph(format_args!("{passed} of {all} passed.")))
    };
    // A closed pipe counts as success, so a failure is looked at first.
    if failed > 0 { Err(miette!("{failed} of {all} failed").into()) } else { shown }
}

fn run(file: &Path, config: &Config) -> miette::Result<Trial> {
    let (name, yaml) = read(file)?;
    Scenario::parse(&name, &yaml)?.run(config).map_err(|refusal| miette!("{name}: {refusal}"))
}

/// A file's name, for errors, and its text.
fn read(path: &Path) -> miette::Result<(String, String)> {
    let name = path.display().to_string();
    let text = fs::read_to_string(path).map_err(|error| miette!("cannot read {name}: {error}"))?;
    Ok((name, text))
}

/// In the order of their names. Hidden files are an editor's or a mount's, and are left out.
fn scenario_files(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !fs::metadata(path)?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if name.starts_with('.') {
            continue;
        }
        if entry.file_type()?.is_dir() {
            files.extend(scenario_files(&entry.path())?);
        } else if name.ends_with(".yaml") || name.ends_with(".yml") {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}
