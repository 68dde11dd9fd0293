//! Sums over a sliding window of time, in constant space.

use std::collections::VecDeque;
use std::time::Duration;

use fleetward_proto::{EventKind, Timestamp};
use serde::{Deserialize, Serialize};

use super::Seen;

/// An amount leaves the sum up to one part early, and never late.
const PARTS: u32 = 6;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Meter<T> {
    /// When each part starts, oldest first.
    parts: VecDeque<(i64, T)>,
}

pub(super) trait Amount: Copy + Default {
    fn plus(self, more: Self) -> Self;
}

impl<T: Amount> Meter<T> {
    /// Returns the sum over the window. An amount that comes late is counted where it belongs.
    pub(super) fn add(&mut self, amount: T, at: Timestamp, window: Duration) -> T {
        let age = |start: i64| at.since(Timestamp::from_micros(start));
        while self.parts.front().is_some_and(|(start, _)| age(*start) > window) {
            self.parts.pop_front();
        }
        let newest = self.parts.back().map(|(start, _)| Timestamp::from_micros(*start));
        match newest {
            Some(start) if start.since(at) > window => {}
            Some(start) if at.since(start) <= window / PARTS => {
                let index = self.parts.iter().rposition(|(start, _)| *start <= at.micros());
                let (_, sum) = &mut self.parts[index.unwrap_or(0)];
                *sum = sum.plus(amount);
            }
            _ => self.parts.push_back((at.micros(), amount)),
        }
        self.parts.iter().fold(T::default(), |sum, (_, part)| sum.plus(*part))
    }
}

impl Meter<u32> {
    /// Undoes one that was added `at` that time, if it is still in the window.
    pub(super) fn take_back(&mut self, at: Timestamp) {
        if let Some((_, sum)) = self.parts.iter_mut().rfind(|(start, _)| *start <= at.micros()) {
            *sum = sum.saturating_sub(1);
        }
    }
}

impl Amount for u32 {
    fn plus(self, more: Self) -> Self {
        self.saturating_add(more)
    }
}

/// What events have used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Tally {
    pub(super) tokens: u64,
    pub(super) cost_micros: u64,
    pub(super) model_calls: u64,
    pub(super) tool_calls: u64,
}

impl Tally {
    /// A call counts when it is answered. Its estimate does not, nor do retries during an outage.
    pub(super) fn of(seen: &Seen<'_>) -> Self {
        let (event, kind) = (seen.event, seen.event.kind());
        if kind == EventKind::ModelCall {
            return Self::default();
        }
        let cached = event.usage.map_or(0, |usage| usage.cache_read_tokens.min(usage.input_tokens));
        let answered = |wanted| u64::from(kind == wanted && !seen.digest.unavailable);
        Self {
            tokens: event.tokens() - cached,
            cost_micros: event.cost_micros.unwrap_or(0),
            model_calls: answered(EventKind::ModelResponse),
            tool_calls: answered(EventKind::ToolResult),
        }
    }

    pub(super) fn dollars(self) -> f64 {
        self.cost_micros as f64 / 1e6
    }
}

impl Amount for Tally {
    fn plus(self, more: Self) -> Self {
        Self {
            tokens: self.tokens.saturating_add(more.tokens),
            cost_micros: self.cost_micros.saturating_add(more.cost_micros),
            model_calls: self.model_calls.saturating_add(more.model_calls),
            tool_calls: self.tool_calls.saturating_add(more.tool_calls),
        }
    }
}
