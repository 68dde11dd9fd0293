//! Carries all of a client's checks on one stream.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use fleetward_proto::{CheckRequest, CheckResponse};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep};

use super::wire::{Wire, no_answer};
use crate::Refusal;

/// Further checks wait their turn, until their own deadline.
const MAX_IN_FLIGHT: usize = 1024;

type Reply = oneshot::Sender<Result<CheckResponse, Refusal>>;
type Job = (CheckRequest, Reply);

pub struct Checker(mpsc::Sender<Job>);

impl Checker {
    /// A stream that owes answers and gives none for `patience` is taken for dead.
    pub fn start(wire: Arc<Wire>, patience: Duration) -> Self {
        let (jobs, queue) = mpsc::channel(MAX_IN_FLIGHT);
        tokio::spawn(Task { wire, patience, queue, waiting: HashMap::new() }.run());
        Self(jobs)
    }

    pub async fn check(&self, request: CheckRequest) -> Result<CheckResponse, Refusal> {
        let (reply, answer) = oneshot::channel();
        self.0.send((request, reply)).await.map_err(|_| Refusal::OutOfTouch)?;
        answer.await.map_err(|_| Refusal::OutOfTouch)?
    }
}

struct Task {
    wire: Arc<Wire>,
    patience: Duration,
    queue: mpsc::Receiver<Job>,
    /// By the id of the check.
    waiting: HashMap<String, Reply>,
}

impl Task {
    /// A stream is opened when a check needs one, so the first check after an outage gets through.
    async fn run(mut self) {
        while let Some(first) = self.queue.recv().await {
            if let Some(request) = self.accept(first) {
                let Err(failure) = self.converse(request).await;
                for (_, reply) in self.waiting.drain() {
                    let _ = reply.send(Err(failure.clone()));
                }
            }
        }
    }

    /// Passes over a check that the outage rule has answered in the meantime.
    fn accept(&mut self, (request, reply): Job) -> Option<CheckRequest> {
        let id = &request.event.as_ref().filter(|_| !reply.is_closed())?.id;
        self.waiting.insert(id.clone(), reply);
        Some(request)
    }

    async fn converse(&mut self, first: CheckRequest) -> Result<Infallible, Refusal> {
        let wire = Arc::clone(&self.wire);
        let (requests, mut answers) = wire
            .open(MAX_IN_FLIGHT, async |mut gateway, out| gateway.check_stream(out).await)
            .await?;
        self.waiting.retain(|_, reply| !reply.is_closed());
        // There is room for all that are waiting. If the stream has ended, the other half says why.
        if !self.waiting.is_empty() {
            let _ = requests.try_send(first);
        }
        let mut last_progress = Instant::now();
        loop {
            let stalled = sleep(self.patience.saturating_sub(last_progress.elapsed()));
            tokio::select! {
                biased;
                answer = answers.next() => {
                    let answer = answer?;
                    last_progress = Instant::now();
                    if let Some(reply) = self.waiting.remove(&answer.check) {
                        let _ = reply.send(Ok(answer));
                    }
                }
                job = self.queue.recv(), if self.waiting.len() < MAX_IN_FLIGHT => {
                    if self.waiting.is_empty() {
                        last_progress = Instant::now();
                    }
                    if let Some(request) = self.accept(job.ok_or(Refusal::OutOfTouch)?) {
                        let _ = requests.try_send(request);
                    }
                }
                () = stalled, if !self.waiting.is_empty() => return Err(no_answer()),
            }
        }
    }
}
