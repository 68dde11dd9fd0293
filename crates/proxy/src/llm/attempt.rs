//! One call to a model: what came of it, and what it is charged.

use std::time::Instant;

use bytes::Bytes;
use fleetward_core::{Config, quality};
use fleetward_proto::{Event, EventKind, Json, Timestamp, Usage};
use http::response::Parts;

use super::halt::Halt;
use super::others::own_id;
use super::sieve::Sieve;

/// What an answer that was abandoned unseen is taken to have come to.
const UNSEEN_OUTPUT_TOKENS: u64 = 1000;

pub struct Attempt {
    /// As it was checked.
    pub call: Event,
    pub decision: String,
    /// The one that answers.
    pub model: String,
    pub sieve: Sieve,
    pub progress: Progress,
    pub started: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Unsent,
    /// The provider has the request, and has said nothing.
    Sent,
    /// It could not be reached, or it answered with an error.
    Declined,
    /// Its answer is being read, or has been.
    Read,
    /// Its answer is no conversation, so there is no output to estimate from.
    Relayed,
}

/// What the client has yet to get.
pub enum Rest {
    Whole(Parts, Bytes),
    /// What the sieve holds.
    Held,
}

impl Attempt {
    /// In millionths of a dollar, if the provider has billed and the model has a price.
    pub fn cost(&self, config: &Config) -> Option<u64> {
        let answer = Some(&self.sieve.answer).filter(|answer| answer.is_billed)?;
        config.prices.cost(&self.call.provider, &self.model, answer.usage, Timestamp::now())
    }

    /// Whether it is an answer from a model that we chose, and too poor to keep.
    pub fn is_poor(&self, config: &Config) -> bool {
        let score = || quality::from_logprobs(&self.sieve.answer.logprobs);
        let floor = config.proxy.redo_below.filter(|_| self.model != self.call.model);
        floor.is_some_and(|floor| score().is_some_and(|score| score < floor.0))
    }

    /// The event that settles the call, however it ended. `asked` is what the model answered.
    pub fn response(&self, halt: Option<&Halt>, asked: &str) -> Event {
        let answer = &self.sieve.answer;
        let fault =
            halt.filter(|it| it.is_upstream()).map(|it| &it.reason).or(answer.error.as_ref());
        let is_complete = halt.is_none() && fault.is_none();
        // A turn with tools is judged by their results, and would otherwise count twice.
        let said = answer
            .choices
            .values()
            .next()
            .filter(|turn| is_complete && !answer.has_calls() && !turn.text.is_empty());
        let usage = self.usage(fault.is_some());
        Event {
            id: own_id(&[&self.call.id, "response"]),
            kind: EventKind::ModelResponse.into(),
            call_id: self.call.call_id.clone(),
            model: self.model.clone(),
            provider: self.call.provider.clone(),
            usage,
            usage_estimated: (!answer.is_billed && (usage.is_some() || fault.is_none()))
                .then_some(true),
            // A call that we or the client cut short says nothing of the model's health.
            ok: (is_complete || fault.is_some()).then_some(is_complete),
            args: said.filter(|_| !asked.is_empty()).map(|_| Json::string(asked)),
            result: fault.or(said.map(|turn| &turn.text)).map(|text| Json::string(text)),
            logprobs: answer.logprobs.clone(),
            duration_ms: self.started.elapsed().as_millis().try_into().unwrap_or(u32::MAX),
            ..Event::default()
        }
    }

    /// With `None`, budgets charge nothing for a failure, and else the estimate that was reserved.
    fn usage(&self, has_failed: bool) -> Option<Usage> {
        let (answer, estimate) = (&self.sieve.answer, self.call.usage.unwrap_or_default());
        let has_begun = answer.produced_bytes() > 0 || answer.usage != Usage::default();
        match self.progress {
            _ if answer.is_billed => Some(answer.usage),
            Progress::Unsent | Progress::Declined | Progress::Relayed => None,
            Progress::Read => {
                (has_begun || !has_failed).then(|| answer.used(estimate.input_tokens))
            }
            Progress::Sent => {
                let limit = Some(estimate.output_tokens).filter(|limit| *limit > 0);
                let output_tokens = limit.unwrap_or(u64::MAX).min(UNSEEN_OUTPUT_TOKENS);
                Some(Usage { output_tokens, ..estimate })
            }
        }
    }
}
