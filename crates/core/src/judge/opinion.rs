//! A judge's answer on one dimension, and the finding that it becomes.

use std::collections::BTreeMap;

use fleetward_proto::{Finding, FindingStatus};

use super::{Dimension, Question};
use crate::text::clip;
use crate::{admit, ids};

/// Models round, so their probabilities may add up to this much more or less than 1.
const ROUNDING: f64 = 0.1;
const RATIONALE_CHARS: usize = 400;

/// Each dimension that was asked, with the answer or why it is unknown.
pub type Opinions = Vec<(Dimension, Result<Opinion, String>)>;

#[derive(Clone, Debug, PartialEq)]
pub struct Opinion {
    /// In the order of the dimension's options.
    probabilities: [f64; 3],
    pub rationale: String,
    pub evidence: Vec<u32>,
}

impl Opinion {
    /// An option that is left out has no chance. The error does not quote `by_option`.
    pub fn new(dimension: Dimension, by_option: &BTreeMap<String, f64>) -> Result<Self, String> {
        let options = dimension.options();
        if by_option.keys().any(|option| !options.contains(&option.as_str())) {
            return Err(format!("the options of `{dimension}` are {}", options.join(", ")));
        }
        let given = options.map(|option| by_option.get(option).copied().unwrap_or(0.0));
        let sum: f64 = given.iter().sum();
        if !given.iter().all(|it| (0.0..=1.0).contains(it)) || (sum - 1.0).abs() > ROUNDING {
            return Err("its probabilities are not numbers from 0 to 1 that add up to 1".into());
        }
        // Scaling up could carry an answer over a threshold that the judge kept it under.
        let probabilities = given.map(|it| (it / sum.max(1.0) * 1e6).round() / 1e6);
        Ok(Self { probabilities, rationale: String::new(), evidence: Vec::new() })
    }

    /// The place of the likeliest option. A tie goes to the milder.
    fn choice(&self) -> usize {
        let likelihood = self.probabilities;
        (0..3).fold(0, |best, next| if likelihood[next] > likelihood[best] { next } else { best })
    }
}

impl Question {
    pub fn finding(&self, dimension: Dimension, opinion: Result<Opinion, String>) -> Finding {
        let Self { judge, subject, event, .. } = self;
        let (step, name) = (self.place.step, dimension.name());
        let cause = [&subject.agent, &subject.run, event, &step.to_string(), "judge", judge, name];
        let finding = Finding {
            id: ids::derive("fnd", &cause),
            source: format!("judge:{judge}"),
            judge: judge.clone(),
            dimension: name.to_owned(),
            subject: Some(subject.clone()),
            root: self.root.clone(),
            event: event.clone(),
            step,
            at: Some(self.at),
            traceparent: self.traceparent.clone(),
            ..Finding::default()
        };
        let opinion = match opinion {
            Ok(opinion) => opinion,
            Err(why) => {
                return Finding {
                    status: FindingStatus::Unknown.into(),
                    choice: "unknown".into(),
                    reason: admit::note(format!("The judge gave no answer: {why}.")),
                    ..finding
                };
            }
        };
        let (choice, options) = (opinion.choice(), dimension.options());
        let Opinion { probabilities, rationale, evidence } = opinion;
        let [good, fair, _] = probabilities;
        let statuses = [FindingStatus::Healthy, FindingStatus::Degraded, FindingStatus::Failing];
        Finding {
            status: statuses[choice].into(),
            choice: options[choice].into(),
            confidence: probabilities[choice],
            probabilities: options.map(String::from).into_iter().zip(probabilities).collect(),
            // A reason may be handed to the agent, so it holds no word of the judge's.
            reason: dimension.meanings()[choice].into(),
            rationale: clip(&admit::note(rationale), RATIONALE_CHARS).into_owned(),
            evidence,
            score: (dimension == Dimension::Quality).then_some(good + fair / 2.0),
            ..finding
        }
    }
}
