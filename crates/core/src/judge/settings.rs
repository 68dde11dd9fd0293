//! The `judges` section, and each agent's `judging`.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use fleetward_proto::{Finding, FindingStatus};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::Dimension;
use crate::admit;
use crate::config::{Fraction, Period};
use crate::notify::{Address, Secret};

const CONTEXT_BYTES: std::ops::RangeInclusive<usize> = 2_000..=200_000;
const TIMEOUTS: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(100)..=Duration::from_mins(5);
const MOST_CONCURRENT: u32 = 256;

/// By name.
#[derive(Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Judges(pub BTreeMap<String, Judge>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Provider {
    /// Any endpoint that speaks Chat Completions.
    Openai,
    Anthropic,
    Jev,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Judge {
    pub provider: Provider,
    pub model: String,
    /// What the provider's own client calls the base URL.
    pub url: Option<Address>,
    pub key: Option<Secret>,
    /// For one question, with its retries.
    #[serde(default = "half_a_minute")]
    pub timeout: Period,
    /// This and `concurrency` hold for each detector replica.
    #[serde(default = "number::<60>")]
    pub calls_per_minute: NonZeroU32,
    #[serde(default = "number::<4>")]
    pub concurrency: NonZeroU32,
    /// For the whole plane, by the day in UTC.
    #[serde(default = "number::<2_000_000>")]
    pub tokens_per_day: NonZeroU32,
    #[serde(default = "number::<12_000>")]
    pub context_bytes: NonZeroU32,
    #[serde(default = "number::<2_000>")]
    pub output_tokens: NonZeroU32,
    /// Laid over the body of each request. A null takes a field out.
    #[serde(default)]
    pub extra: Map<String, Value>,
}

fn half_a_minute() -> Period {
    Period(Duration::from_secs(30))
}

fn number<const N: u32>() -> NonZeroU32 {
    const { NonZeroU32::new(N).unwrap() }
}

impl Judges {
    pub(crate) fn check<'a>(&self, mut used: impl Iterator<Item = &'a str>) -> Result<(), String> {
        for (name, judge) in &self.0 {
            admit::required("the name of a judge", name).map_err(|refusal| refusal.reason)?;
            judge.check().map_err(|why| format!("in the judge `{name}`: {why}"))?;
        }
        used.find(|name| !self.0.contains_key(*name)).map_or(Ok(()), |name| {
            Err(format!("`judging` names the judge `{name}`, which is not under `judges`"))
        })
    }
}

impl Judge {
    fn check(&self) -> Result<(), String> {
        Secret::check("key", self.key.as_ref())?;
        self.url.iter().try_for_each(Address::check)?;
        let fault = match () {
            () if self.model.trim().is_empty() => "`model` must not be empty",
            () if self.key.is_none() && self.url.is_none() => {
                "give the provider's `key`, or the `url` of a server that needs none"
            }
            () if !CONTEXT_BYTES.contains(&(self.context_bytes.get() as usize)) => {
                "`context_bytes` must be between 2000 and 200000"
            }
            () if !TIMEOUTS.contains(&self.timeout.0) => "`timeout` must be between 100ms and 5m",
            () if self.concurrency.get() > MOST_CONCURRENT => "`concurrency` may be at most 256",
            () => return Ok(()),
        };
        Err(fault.to_owned())
    }
}

/// When an agent's runs are judged, and what comes of it.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Judging {
    /// With none, nothing is judged.
    pub judge: Option<String>,
    /// The share of steps that are judged.
    pub steps: Fraction,
    /// The share that are scored, of the answers that come with no `quality` and no logprobs.
    pub answers: Fraction,
    /// Also judge each step at which a detector is too unsure for a remedy.
    pub weak_findings: bool,
    pub goal_alignment: Rule,
    pub progress: Rule,
    pub tool_fit: Rule,
    pub unproductive_loop: Rule,
    pub quality: Rule,
}

impl Default for Judging {
    fn default() -> Self {
        Self {
            judge: None,
            steps: Fraction(0.05),
            answers: Fraction(0.0),
            weak_findings: true,
            goal_alignment: Rule::default(),
            progress: Rule::default(),
            tool_fit: Rule::default(),
            unproductive_loop: Rule::default(),
            quality: Rule::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    /// The probability of the failing option from which the gate acts.
    pub at: Fraction,
    pub then: Option<Then>,
}

impl Default for Rule {
    fn default() -> Self {
        Self { at: Fraction(0.9), then: None }
    }
}

/// What the gate does about a judge's finding, mildest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Then {
    Record,
    Warn,
    /// Treat it as a detector's, under `gate.custom`.
    Remedy,
    /// And ask a person.
    Pause,
}

impl Judging {
    /// `None` if the finding is not a judge's.
    pub fn response(&self, finding: &Finding) -> Option<Then> {
        if finding.judge.is_empty() {
            return None;
        }
        let (rule, by_default) = match Dimension::named(&finding.dimension) {
            Some(Dimension::GoalAlignment) => (self.goal_alignment, Then::Warn),
            Some(Dimension::Progress) => (self.progress, Then::Record),
            Some(Dimension::ToolFit) => (self.tool_fit, Then::Record),
            Some(Dimension::UnproductiveLoop) => (self.unproductive_loop, Then::Pause),
            Some(Dimension::Quality) => (self.quality, Then::Warn),
            None => return Some(Then::Record),
        };
        let is_met = finding.status() == FindingStatus::Failing && finding.confidence >= rule.at.0;
        Some(if is_met { rule.then.unwrap_or(by_default) } else { Then::Record })
    }
}
