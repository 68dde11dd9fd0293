//! The questions that wait for one judge.

use std::collections::VecDeque;
use std::time::Duration;

use fleetward_proto::Timestamp;

use super::{Judge, Occasion, Question};

/// Of each urgency. One more pushes out the oldest.
const MOST_WAITING: usize = 256;
/// After this the run has moved on. It also keeps a rebuild from asking everything again.
const STALE_AFTER: Duration = Duration::from_mins(2);
/// How much of its rate a judge may save up.
const BURST: Duration = Duration::from_secs(1);

/// Weak findings go before samples. The newest goes first, so that a backlog does not make every
/// answer late.
#[derive(Debug, Default)]
pub struct Docket {
    triggered: VecDeque<Question>,
    sampled: VecDeque<Question>,
    in_flight: u32,
    next_call: Timestamp,
    dropped: usize,
}

impl Docket {
    pub fn file(&mut self, question: Question) {
        let queue = match question.occasion {
            Occasion::WeakFinding => &mut self.triggered,
            Occasion::SampledStep | Occasion::SampledAnswer => &mut self.sampled,
        };
        if queue.len() == MOST_WAITING {
            queue.pop_front();
            self.dropped += 1;
        }
        queue.push_back(question);
    }

    /// A question that may be asked now. Call [`Self::answered`] when it has been.
    pub fn take(&mut self, judge: &Judge, now: Timestamp) -> Option<Question> {
        let waiting = self.waiting();
        for queue in [&mut self.triggered, &mut self.sampled] {
            queue.retain(|question| now.since(question.heard) < STALE_AFTER);
        }
        self.dropped += waiting - self.waiting();
        if self.in_flight >= judge.concurrency.get() || now < self.next_call {
            return None;
        }
        let question = self.triggered.pop_back().or_else(|| self.sampled.pop_back())?;
        let interval = Duration::from_mins(1) / judge.calls_per_minute.get();
        // Under one call in a `BURST`, there is nothing to save up.
        self.next_call = self.next_call.max(now - BURST.saturating_sub(interval)) + interval;
        self.in_flight += 1;
        Some(question)
    }

    /// `rest_until` is when a judge that is busy, or out of budget, may be asked again.
    pub fn answered(&mut self, rest_until: Option<Timestamp>) {
        self.in_flight = self.in_flight.saturating_sub(1);
        self.next_call = self.next_call.max(rest_until.unwrap_or_default());
    }

    pub fn waiting(&self) -> usize {
        self.triggered.len() + self.sampled.len()
    }

    /// How many were pushed out or went stale since the last call.
    pub fn take_dropped(&mut self) -> usize {
        std::mem::take(&mut self.dropped)
    }
}
