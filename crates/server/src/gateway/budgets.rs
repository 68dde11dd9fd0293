//! Reserving for checks. One task takes all that are waiting into one transaction, so a counter
//! that the whole fleet shares is locked once for each batch and not once for each call.

use std::sync::Arc;
use std::time::Duration;

use fleetward_backends::{Error, Result};
use fleetward_core::budget::{Agenda, Ruling};
use fleetward_core::check;
use fleetward_core::config::Mode;
use fleetward_proto::{CheckResponse, Timestamp, Verdict};
use tokio::sync::{mpsc, oneshot};

use super::Gateway;
use super::check::Asked;
use crate::plane::within;

const BATCH: usize = 512;
/// Less than a check gives the SQL store, so that a budget that only alerts cannot use it all up.
const RESERVE_DEADLINE: Duration = Duration::from_secs(4);

/// When the queue is full, checks wait. A release is dropped, and its reservation expires.
pub(super) enum Job {
    Reserve(Arc<Asked>, oneshot::Sender<Result<Grant>>),
    Release { reservation: String, decision: String },
}

/// The budgets' word on a check. Unless it ends in an allow, however the check ends, dropping this
/// gives the reservation back.
pub(super) struct Grant {
    ruling: Ruling,
    decision: String,
    jobs: mpsc::Sender<Job>,
}

impl Grant {
    pub(super) fn conclude(mut self, answer: &mut CheckResponse) {
        if answer.verdict() == Verdict::Allow {
            self.ruling.hand_over_reroute(&mut answer.restrictions);
            self.ruling.opened = None;
        }
    }
}

impl Drop for Grant {
    fn drop(&mut self) {
        if let Some(reservation) = self.ruling.opened.take() {
            let decision = std::mem::take(&mut self.decision);
            let _ = self.jobs.try_send(Job::Release { reservation, decision });
        }
    }
}

impl Asked {
    pub(super) fn is_budgeted(&self) -> bool {
        self.config.budgets.over(&self.call).next().is_some()
    }

    pub(super) fn mode(&self) -> Mode {
        self.config.settings((&self.call).into()).mode
    }

    /// What becomes of `answer` when nothing could be reserved.
    pub(super) fn unreserved(&self, answer: CheckResponse) -> CheckResponse {
        let is_capped = self.config.budgets.over(&self.call).any(|budget| !budget.alert_only);
        if is_capped && answer.verdict() == Verdict::Allow && self.mode() == Mode::Enforce {
            check::unavailable(answer)
        } else {
            answer
        }
    }
}

impl Gateway {
    /// Puts an allow to the budgets, if the call has any.
    pub(super) async fn reserve(
        &self,
        asked: &Arc<Asked>,
        answer: CheckResponse,
    ) -> (CheckResponse, Option<Grant>) {
        if answer.verdict() != Verdict::Allow || !asked.is_budgeted() {
            return (answer, None);
        }
        let ask = async {
            let (reply, grant) = oneshot::channel();
            let job = Job::Reserve(Arc::clone(asked), reply);
            self.budgets.jobs.send(job).await.map_err(|_| Error::Closed)?;
            grant.await.unwrap_or(Err(Error::Closed))
        };
        match within(RESERVE_DEADLINE, "the SQL store", ask).await {
            Ok(grant) => (grant.ruling.applied_to(answer, asked.mode()), Some(grant)),
            Err(error) => {
                tracing::warn!(%error, "nothing could be reserved for a check");
                (asked.unreserved(answer), None)
            }
        }
    }

    pub(super) fn release(&self, reservation: String, decision: String) {
        let _ = self.budgets.jobs.try_send(Job::Release { reservation, decision });
    }

    /// Serves the queue until the plane stops.
    pub(crate) async fn keep_books(self: Arc<Self>) {
        self.budgets
            .serve(&self.plane.shutdown.finished, BATCH, |batch| self.answer_jobs(batch))
            .await;
    }

    async fn answer_jobs(&self, mut batch: Vec<Job>) {
        batch.retain(|job| !matches!(job, Job::Reserve(_, reply) if reply.is_closed()));
        let outcome = within(RESERVE_DEADLINE, "the SQL store", self.post(&batch)).await;
        let mut rulings = outcome.map(Vec::into_iter).map_err(Arc::new);
        for job in batch {
            let Job::Reserve(asked, reply) = job else { continue };
            let grant = match &mut rulings {
                Ok(rulings) => rulings.next().ok_or(Error::Closed).map(|ruling| Grant {
                    ruling,
                    decision: asked.decision.clone(),
                    jobs: self.budgets.jobs.clone(),
                }),
                Err(error) => Err(Error::Shared(Arc::clone(error))),
            };
            let _ = reply.send(grant);
        }
    }

    /// Returns a ruling for each reservation that was asked for, in order.
    async fn post(&self, batch: &[Job]) -> Result<Vec<Ruling>> {
        let mut agenda = Agenda::default();
        for job in batch {
            match job {
                Job::Reserve(asked, _) => agenda.calls.push(&asked.call),
                Job::Release { reservation, .. } => agenda.closing.push(reservation),
            }
        }
        // A check is appended to the log before it is answered.
        let mut session = self.plane.backends.sql.unsynced_transaction().await?;
        let (config, now) = (self.plane.config.load_full(), Timestamp::now());
        let (mut books, mut rulings) =
            (session.open_books(&config, &agenda, now).await?, Vec::new());
        for job in batch {
            match job {
                Job::Reserve(asked, _) => rulings.push(books.reserve(&asked.call, &asked.decision)),
                Job::Release { reservation, decision } => books.release(reservation, decision),
            }
        }
        session.put_books(books, now).await?;
        session.commit().await.map(|()| rulings)
    }
}
