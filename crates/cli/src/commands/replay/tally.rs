//! What a replay comes to, for a person.

use std::path::Path;

use fleetward_core::replay::{Outcome, Report, Spend, StepVerdict, Summary, Totals};

use super::Replayed;
use crate::error::Result;
use crate::output::{Output, Table, format};

/// `--json` has them all.
const MAX_RUNS_SHOWN: usize = 50;

pub(super) struct Tally {
    base: Side,
    other: Option<Side>,
    /// The first runs that were stopped or, in a comparison, that either side stopped.
    shown: Vec<Replayed>,
    not_shown: u64,
    /// The first calls that the base side's policy would have held or denied, each with its run.
    verdicts: Vec<(String, StepVerdict)>,
    /// Runs that the two sides stop at different steps, or that only one stops.
    differing: u64,
}

/// One configuration's results.
struct Side {
    name: String,
    summary: Summary,
}

impl Tally {
    pub(super) fn new(config: Option<&Path>, other: Option<&Path>, sent: bool) -> Self {
        let side = |name| Side { name, summary: Summary::default() };
        let of_file = |path: &Path| side(path.display().to_string());
        let unnamed =
            || side(if sent { "the plane's configuration" } else { "the defaults" }.to_owned());
        Self {
            base: config.map_or_else(unnamed, of_file),
            other: other.map(of_file),
            shown: Vec::new(),
            not_shown: 0,
            verdicts: Vec::new(),
            differing: 0,
        }
    }

    pub(super) fn add(&mut self, replayed: Replayed) {
        let Replayed { report, compared } = &replayed;
        self.base.summary.add(report);
        let verdicts = report.checks.iter().flat_map(|checks| &checks.verdicts);
        let room = MAX_RUNS_SHOWN - self.verdicts.len();
        self.verdicts.extend(verdicts.take(room).map(|it| (report.run.clone(), it.clone())));
        if let Some((other, compared)) = self.other.as_mut().zip(compared.as_ref()) {
            other.summary.add(compared);
            self.differing += u64::from(report.stopped_at != compared.stopped_at);
        }
        if stop(&replayed).is_some() {
            if self.shown.len() < MAX_RUNS_SHOWN {
                self.shown.push(replayed);
            } else {
                self.not_shown += 1;
            }
        }
    }

    pub(super) fn so_far(&self) -> String {
        let Totals { runs, stopped, .. } = self.base.summary.all;
        format!("{}, {stopped} stopped", format::count(runs, "run"))
    }

    /// For a script, stdout has the runs' lines alone, so the summary goes to stderr.
    pub(super) fn print(&self, out: Output) -> Result {
        let out = if out.json { out.aside() } else { out };
        let Totals { runs, spent, .. } = self.base.summary.all;
        let (runs, steps) = (format::count(runs, "run"), format::count(spent.steps, "step"));
        out.line(format_args!("Replayed {runs} of {steps}."))?;
        if self.base.summary.all.runs == 0 {
            return Ok(());
        }
        if !out.json {
            out.section("Stopped runs", self.stopped_runs())?;
            if self.not_shown > 0 {
                out.line(format_args!("... and {} more, which --json lists.", self.not_shown))?;
            }
            out.section("Held and denied calls", self.stopped_calls())?;
            if self.verdicts.len() == MAX_RUNS_SHOWN {
                out.line("... and any more are listed by --json.")?;
            }
        }
        for side in std::iter::once(&self.base).chain(&self.other) {
            side.print(out)?;
        }
        match self.other {
            Some(_) => out.paragraph(format_args!("They differ on {} of {runs}.", self.differing)),
            None => Ok(()),
        }
    }

    fn stopped_calls(&self) -> Table {
        let mut table = Table::new(&["RUN", "STEP", "VERDICT", "RULE", "REASON"]);
        for (run, StepVerdict { step, verdict, rule, reason, observed, .. }) in &self.verdicts {
            let verdict = format!("{verdict}{}", if *observed { " (observed)" } else { "" });
            table.row(&[run, step, &verdict, rule, reason]);
        }
        table
    }

    fn stopped_runs(&self) -> Table {
        let mut table = match &self.other {
            None => Table::new(&["RUN", "OUTCOME", "STEPS", "STOPPED AT", "REASON"]),
            Some(other) => {
                Table::new(&["RUN", "OUTCOME", "STEPS", &self.base.name, &other.name, "REASON"])
            }
        };
        let at = |it: &Report| it.stopped_at.map(|step| format!("step {step}")).unwrap_or_default();
        for replayed in &self.shown {
            let Replayed { report: report @ Report { run, steps, .. }, compared } = replayed;
            let reason = stop(replayed).and_then(|it| it.reason.as_deref()).unwrap_or_default();
            let outcome = report.outcome.map_or("", |outcome| match outcome {
                Outcome::Solved => "solved",
                Outcome::Failed => "failed",
                Outcome::Limit => "limit",
            });
            match compared {
                None => table.row(&[run, &outcome, steps, &at(report), &reason]),
                Some(other) => table.row(&[run, &outcome, steps, &at(report), &at(other), &reason]),
            }
        }
        table
    }
}

impl Side {
    fn print(&self, out: Output) -> Result {
        let Totals { stopped, steered, held, denied, saved, solved, unsolved, .. } =
            self.summary.all;
        let name = &self.name;
        out.paragraph(format_args!(
            "Under {name}: {stopped} stopped, {steered} steered. Stopping saves {}.",
            spend(saved)
        ))?;
        if held + denied > 0 {
            let held = format::count(held, "run");
            out.line(format_args!(
                "The policy holds a call in {held}, and denies one in {denied}."
            ))?;
        }
        if solved + unsolved == 0 {
            return Ok(());
        }
        let mut table = Table::new(&[
            "SOURCE",
            "RUNS",
            "STOPPED",
            "FALSE STOPS",
            "SOLVED BUT STEERED",
            "STEPS SAVED",
            "COST SAVED",
        ]);
        let sources = self.summary.by_source.iter().map(|(name, totals)| (name.as_str(), totals));
        let all = (self.summary.by_source.len() > 1).then_some(("(all)", &self.summary.all));
        for (source, totals) in sources.chain(all) {
            let of_solved = |runs: u64, share: Option<f64>| match share {
                Some(_) => format!("{runs}/{} ({})", totals.solved, percent(share)),
                None => String::new(),
            };
            table.row(&[
                &source,
                &totals.runs,
                &totals.stopped,
                &of_solved(totals.false_stops, totals.false_stop_share()),
                &of_solved(totals.solved_steered, totals.solved_steered_share()),
                &percent(totals.steps_saved_share()),
                &percent(totals.cost_saved_share()),
            ]);
        }
        out.table(table)
    }
}

/// The first of its reports that has a stop.
fn stop(Replayed { report, compared }: &Replayed) -> Option<&Report> {
    std::iter::once(report).chain(compared).find(|report| report.stopped_at.is_some())
}

fn spend(Spend { steps, tokens, cost_micros, .. }: Spend) -> String {
    let tokens = (tokens > 0).then(|| format::count(tokens, "token"));
    let dollars = (cost_micros > 0).then(|| format::dollars(cost_micros));
    format::list([Some(format::count(steps, "step")), tokens, dollars].into_iter().flatten())
}

fn percent(share: Option<f64>) -> String {
    share.map(|share| format!("{:.1}%", share * 100.0)).unwrap_or_default()
}
