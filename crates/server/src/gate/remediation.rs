//! Empties the outbox: calls remediators until each remedy is carried out or given up on.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use fleetward_backends::Result;
use fleetward_backends::sql::{Call, Outcome};
use fleetward_core::admit;
use fleetward_proto::remediator_client::RemediatorClient;
use fleetward_proto::{Signal, Timestamp};
use tokio::sync::Notify;
use tonic::Status;
use tonic::transport::Channel;

use super::fleet::Surroundings;
use super::notify::{Courier, Letter};
use super::outbox::{self, CLAIM_MARGIN, Outbox};
use super::rulings::Rulings;
use crate::plane::Plane;
use crate::reloading::Reloading;
use crate::{Options, StartError, tls};

pub(crate) struct Remediation {
    plane: Arc<Plane>,
    endpoints: HashMap<String, Reloading<Channel>>,
    courier: Courier,
    work: Notify,
}

impl Remediation {
    pub(crate) fn new(plane: Arc<Plane>, options: &Options) -> Result<Arc<Self>, StartError> {
        let connect = |(name, url): (&String, &String)| {
            let files = options.security.remediator_tls.clone();
            let (paths, called, url) = (files.paths(), name.clone(), url.clone());
            let open =
                move |_: Option<&_>| Ok(tls::remediator(&called, &url, &files)?.connect_lazy());
            Reloading::new(paths, open).map(|channel| (name.clone(), channel))
        };
        Ok(Arc::new(Self {
            plane,
            endpoints: options.remediators.iter().map(connect).collect::<Result<_, _>>()?,
            courier: Courier::default(),
            work: Notify::new(),
        }))
    }

    pub(super) fn wake(&self) {
        self.work.notify_one();
    }

    pub(crate) async fn run(self: Arc<Self>) {
        outbox::empty(&self, &self.plane, &self.work).await;
    }
}

impl Outbox for Remediation {
    type Item = Call;

    async fn claim(&self, most: usize) -> Result<Vec<Call>> {
        let sql = &self.plane.backends.sql;
        // Reading first keeps an idle gate from taking the write lock.
        if most == 0 || sql.read().await?.count_pending_calls().await? == 0 {
            return Ok(Vec::new());
        }
        let now = Timestamp::now();
        let until = now + self.plane.config.load().remediation.deadline.0 + CLAIM_MARGIN;
        sql.autocommit().await?.claim_calls(now, until, most as u32).await
    }

    async fn deliver(self: Arc<Self>, call: Call) {
        let settings = self.plane.config.load().remediation.clone();
        let started = Timestamp::now();
        let attempt =
            tokio::time::timeout(settings.deadline.0, self.attempt(&call, settings.deadline.0))
                .await;
        let attempt =
            attempt.unwrap_or_else(|_| Err(Status::deadline_exceeded("it did not answer in time")));
        let code = attempt.as_ref().err().map_or(tonic::Code::Ok, Status::code);
        self.plane.traces.called(&call, started, code);
        self.plane.metrics.remediations.add(if attempt.is_ok() { "done" } else { "failed" }, 1);

        let cannot_undo = call.undo
            && attempt.as_ref().is_err_and(|status| status.code() == tonic::Code::Unimplemented);
        let stored = match attempt
            .map_err(|status| admit::note(format!("{:?}: {}", status.code(), status.message())))
        {
            Ok(note) => self.settle(&call, Outcome::Done, &admit::note(note)).await,
            Err(why) if cannot_undo => self.settle(&call, Outcome::Failed, &why).await,
            Err(why) if call.attempts >= settings.attempts.get() => self.give_up(&call, &why).await,
            Err(why) => {
                let wait = outbox::backoff(settings.backoff.0, call.attempts);
                self.settle(&call, Outcome::RetryAt(Timestamp::now() + wait), &why).await
            }
        };
        if let Err(error) = stored {
            tracing::warn!(%error, call.remediator, "the outcome of a call was not stored, so it will be made again");
        }
    }
}

impl Remediation {
    async fn attempt(&self, call: &Call, deadline: Duration) -> Result<String, Status> {
        let mut request = self.plane.traces.request(call);
        if let Some(webhook) = self.plane.config.load_full().notifications.webhook(&call.remediator)
        {
            let letter =
                Letter::remedy(webhook, request.get_ref(), call.undo).map_err(Status::internal)?;
            let sent = self.courier.send(letter, deadline).await;
            return sent
                .map(|()| String::new())
                .map_err(|failure| Status::unavailable(failure.why));
        }
        let mut endpoint = self
            .endpoints
            .get(&call.remediator)
            .map(|channel| RemediatorClient::new(Channel::clone(&channel.current())))
            .ok_or_else(|| Status::not_found("this gate has no address for it"))?;
        request.set_timeout(deadline);
        let answer = if call.undo {
            endpoint.undo(request).await
        } else {
            endpoint.remediate(request).await
        };
        answer.map(|answer| answer.into_inner().note)
    }

    async fn settle(&self, call: &Call, outcome: Outcome, note: &str) -> Result<()> {
        self.plane.backends.sql.autocommit().await?.settle_call(call, outcome, note).await.map(drop)
    }

    /// Marks the call as failed and hands its run to a person, unless one has it already.
    async fn give_up(&self, call: &Call, why: &str) -> Result<()> {
        let Call { remediator, attempts, request, undo } = call;
        tracing::error!(
            remediator,
            why,
            key = request.idempotency_key,
            "a remediator keeps failing"
        );
        let subject = request.subject.clone().unwrap_or_default();
        let mut control = self.plane.backends.sql.control().await?;
        let was_pending = control.settle_call(call, Outcome::Failed, why).await?;
        let mut span = None;
        if was_pending
            && !undo
            && control.open_escalations_of_run(&subject.agent, &subject.run).await?.is_empty()
        {
            let (remedy, config) =
                (request.remedy.clone().unwrap_or_default(), self.plane.config.load_full());
            let why = format!(
                "The remediator `{remediator}` did not carry out the {} in {attempts} attempts ({why}).",
                remedy.measure()
            );
            let around = Surroundings::load(&mut control, &config, 1).await?;
            let mut rulings = Rulings::default();
            rulings.cases = control.cases(&[&subject.run]).await?;
            let case = rulings.cases.entry((subject.agent, subject.run)).or_default();
            let circumstances = |finding: &_| around.of(finding, &self.plane);
            if let Some(mut ruling) = case.remediation_failed(
                &remedy,
                &request.findings,
                &why,
                &config,
                circumstances,
                Timestamp::now(),
            ) {
                span = self.plane.traces.ruling(&mut ruling.decision, &request.findings);
                rulings.add(ruling, &request.findings, None);
            }
            rulings.store(&self.plane, &mut control).await?;
        }
        let restrictions_version = control.commit().await?;
        self.plane.traces.committed(span);
        self.plane.signal(Signal { restrictions_version, ..Signal::default() }).await;
        Ok(())
    }
}
