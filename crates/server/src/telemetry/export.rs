//! A bounded queue of spans, and the task that sends them to the collector.
//!
//! The SDK's batch processor drops spans without counting them, and whichever come last.

use std::time::Duration;

use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::trace::{SpanData, SpanExporter as _};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::settings::Batching;
use crate::metrics::CounterBy;

/// The spans of an intervention outlast a collector's restart.
const RETRY_FOR: Duration = Duration::from_mins(2);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
const LAST_FLUSH: Duration = Duration::from_secs(2);

/// Why spans are kept. Its number is how far they may fill the queue, in multiples of the set size,
/// so that no flood of one kind crowds out the next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Worth {
    Sampled = 1,
    /// A check that was not allowed. One killed agent can make any number of these.
    Refusal = 2,
    /// A finding, and what followed from it.
    Finding = 4,
}

struct Waiting {
    span: SpanData,
    retry_until: Option<Instant>,
}

pub(super) struct Queue {
    spans: mpsc::Sender<Waiting>,
    size: usize,
    outcomes: CounterBy,
}

impl Queue {
    fn new(size: usize, outcomes: CounterBy) -> (Self, mpsc::Receiver<Waiting>) {
        let (spans, receiver) = mpsc::channel(size * Worth::Finding as usize);
        (Self { spans, size, outcomes }, receiver)
    }

    /// Never waits. A chain is taken whole or not at all, and is made only if there is room.
    pub(super) fn offer<const N: usize>(
        &self,
        worth: Worth,
        chain: impl FnOnce() -> [SpanData; N],
    ) {
        let waiting = self.spans.max_capacity() - self.spans.capacity();
        let has_room = waiting + N <= self.size * worth as usize;
        let Some(places) = has_room.then(|| self.spans.try_reserve_many(N).ok()).flatten() else {
            return self.outcomes.add("overflowed", N);
        };
        let retry_until = (worth != Worth::Sampled).then(|| Instant::now() + RETRY_FOR);
        places.zip(chain()).for_each(|(place, span)| place.send(Waiting { span, retry_until }));
    }
}

pub(crate) struct Export {
    exporter: SpanExporter,
    batching: Batching,
    queue: mpsc::Receiver<Waiting>,
    batch: Vec<Waiting>,
    outcomes: CounterBy,
    is_failing: bool,
}

impl Export {
    pub(super) fn new(
        exporter: SpanExporter,
        batching: Batching,
        outcomes: &CounterBy,
    ) -> (Queue, Self) {
        let (sender, queue) = Queue::new(batching.queue, outcomes.clone());
        let outcomes = outcomes.clone();
        (sender, Self { exporter, batching, queue, batch: Vec::new(), outcomes, is_failing: false })
    }

    pub(crate) async fn run(mut self, stopping: CancellationToken) {
        stopping.run_until_cancelled(self.drain()).await;
        self.queue.close();
        if timeout(LAST_FLUSH, self.drain()).await.is_err() {
            tracing::warn!(spans = self.batch.len() + self.queue.len(), "spans are left unsent");
        }
    }

    /// Returns once the queue is closed and empty.
    async fn drain(&mut self) {
        while !self.batch.is_empty() || self.receive().await {
            let due = Instant::now() + self.batching.delay;
            while timeout_at(due, self.receive()).await == Ok(true) {}
            self.send().await;
        }
    }

    /// Waits for spans. Returns false if the batch is full or no more will come.
    async fn receive(&mut self) -> bool {
        let room = self.batching.batch - self.batch.len();
        self.queue.recv_many(&mut self.batch, room).await > 0
    }

    /// Leaves in the batch what is to be tried again.
    async fn send(&mut self) {
        let (sent, spans) = (self.batch.len(), self.batch.iter().map(|it| it.span.clone()));
        let Err(error) = self.exporter.export(spans.collect()).await else {
            if std::mem::take(&mut self.is_failing) {
                tracing::info!("the collector takes spans again");
            }
            self.batch.clear();
            return self.outcomes.add("exported", sent);
        };
        if !std::mem::replace(&mut self.is_failing, true) {
            let error = fleetward_core::admit::note(error.to_string());
            tracing::warn!(%error, "the collector does not take spans");
        }
        let now = Instant::now();
        self.batch.retain(|waiting| waiting.retry_until.is_some_and(|until| now < until));
        self.outcomes.add("failed", sent - self.batch.len());
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

#[cfg(test)]
mod tests {
    use fleetward_proto::Timestamp;

    use super::super::context::Context;
    use super::super::spans::Hop;
    use super::*;
    use crate::metrics::Metrics;

    #[test]
    fn no_flood_crowds_out_what_is_worth_more() {
        let metrics = Metrics::new();
        let (queue, waiting) = Queue::new(5, metrics.spans.clone());
        let (parent, now) = (Context::above("", &["run"]), Timestamp::now());
        let span = Hop { parent, own: parent.child(&[]) }.ruling(&Default::default(), now);
        let flood = |worth| {
            (0..100).for_each(|_| queue.offer(worth, || [span.clone(), span.clone()]));
            waiting.len()
        };
        assert_eq!([Worth::Sampled, Worth::Refusal, Worth::Finding].map(flood), [4, 10, 20]);
        assert!(metrics.render().unwrap().contains("spans_total{outcome=\"overflowed\"} 580\n"));
    }
}
