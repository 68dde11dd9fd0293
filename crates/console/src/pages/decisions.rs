//! The history of decisions, filtered.

use askama::Template;
use axum::Extension;
use axum::extract::Query;
use fleetward_core::Refusal;
use fleetward_proto::{Decision, Named, Timestamp, Verdict};
use fleetward_server::desk::{DecisionFilter, Desk};
use serde::Deserialize;

use crate::frame::{Page, Section, Shown};
use crate::show::*;

const A_PAGE: u32 = 100;

/// The fields of the form, as they were filled in.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    agent: String,
    run: String,
    /// One verdict, or `all`. Empty means all but `allow`.
    verdict: String,
    detector: String,
    since: String,
    until: String,
    /// The time and id of the last decision on the page before.
    after: String,
}

impl Wanted {
    pub fn filter(&self) -> Result<DecisionFilter, Refusal> {
        let verdict = match self.verdict.as_str() {
            "" | "all" => None,
            name => {
                Some(name.parse::<Verdict>().map_err(|error| Refusal::invalid(error.to_string()))?)
            }
        };
        let after = self.after.split_once('.').and_then(|(micros, id)| {
            Some((Timestamp::from_micros(micros.parse().ok()?), id.to_owned()))
        });
        Ok(DecisionFilter {
            agent: self.agent.trim().to_owned(),
            run: self.run.trim().to_owned(),
            verdict,
            interventions: self.verdict.is_empty(),
            dimension: self.detector.trim().to_owned(),
            since: time(&self.since)?,
            until: time(&self.until)?,
            after,
        })
    }

    fn at(&self, path: &str) -> String {
        let Self { agent, run, verdict, detector, since, until, after: _ } = self;
        let fields = [
            ("agent", agent),
            ("run", run),
            ("verdict", verdict),
            ("detector", detector),
            ("since", since),
            ("until", until),
        ];
        address(path, &fields.map(|(name, value)| (name, value.as_str())))
    }
}

/// A time with no offset is in UTC.
fn time(written: &str) -> Result<Option<Timestamp>, Refusal> {
    if written.is_empty() {
        return Ok(None);
    }
    let in_utc = |_| jiff::tz::Offset::UTC.to_timestamp(written.parse()?);
    let read = written.parse::<jiff::Timestamp>().or_else(in_utc);
    read.map(|at| Some(at.into())).map_err(|_| {
        Refusal::invalid(format!("`{written}` is not a time such as `2027-01-31T09:30`"))
    })
}

#[derive(Template)]
#[template(path = "decisions.html")]
struct History {
    wanted: Wanted,
    decisions: Vec<Decision>,
}

pub async fn show(Extension(desk): Extension<Desk>, Query(wanted): Query<Wanted>) -> Shown {
    let decisions = desk.find_decisions(&wanted.filter()?, A_PAGE).await?;
    Page::of(Section::Decisions, "Decisions", &History { wanted, decisions })
}

impl History {
    /// Each with its value and name, and whether it is chosen.
    fn verdicts(&self) -> Vec<(&'static str, String, bool)> {
        let groups = [("", "All but allowed"), ("all", "All")].into_iter();
        let all = groups.chain(Verdict::NAMES.iter().map(|(_, name)| (*name, *name)));
        all.map(|(value, name)| (value, name.capitalised(), value == self.wanted.verdict)).collect()
    }

    fn older(&self) -> Option<String> {
        let last = self.decisions.get(A_PAGE as usize - 1)?;
        let after = format!("{}.{}", last.decided_at?.micros(), last.id);
        Some(address(&self.wanted.at("/decisions"), &[("after", &after)]))
    }
}
