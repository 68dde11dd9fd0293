//! One request's dealings with the plane: asking it, telling it, and being stopped by it.

use std::sync::Arc;
use std::time::Duration;

use fleetward_core::config::Mode;
use fleetward_core::{Refusal, check};
use fleetward_proto::{
    AcknowledgeRequest, Acknowledgement, AwaitHoldRequest, CheckRequest, CheckResponse, Code,
    EmitRequest, Event, EventKind, HoldState, MAX_BATCH_EVENTS, Restriction, Verdict,
};
use fleetward_server::{Caller, Failure, Gateway};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Proxy;
use super::halt::Halt;

/// The pauses, in seconds, before each new try at recording.
const RETRIES: [u64; 6] = [1, 2, 4, 8, 16, 32];

pub struct Guard {
    pub proxy: Arc<Proxy>,
    pub caller: Arc<Caller>,
    /// Whose it is, with its lineage.
    pub sender: Event,
    gone: CancellationToken,
}

impl Guard {
    pub async fn new(
        proxy: &Arc<Proxy>,
        caller: &Arc<Caller>,
        sender: Event,
        gone: &CancellationToken,
    ) -> Result<Arc<Self>, Halt> {
        let sender = proxy.gateway.placed(caller, sender).await?;
        Ok(Arc::new(Self {
            proxy: Arc::clone(proxy),
            caller: Arc::clone(caller),
            sender,
            gone: gone.clone(),
        }))
    }

    pub fn gateway(&self) -> &Gateway {
        &self.proxy.gateway
    }

    pub fn enforces(&self) -> bool {
        self.gateway().config_in_force().settings((&self.sender).into()).mode == Mode::Enforce
    }

    pub fn sign(&self, event: Event) -> Event {
        let Event { agent, version, labels, run, parent, lineage, end_user, traceparent, .. } =
            self.sender.clone();
        Event { agent, version, labels, run, parent, lineage, end_user, traceparent, ..event }
    }

    /// Checks a signed call. If it is held, this waits for a person as long as is configured.
    pub async fn permit(&self, call: &Event) -> Result<CheckResponse, Halt> {
        let mut verdict = self.check(call.clone()).await?;
        if verdict.verdict() == Verdict::Hold
            && self.unless_stopped(Box::pin(self.is_decided(&verdict.hold))).await?
        {
            verdict = self.check(Event { hold: verdict.hold, ..call.clone() }).await?;
        }
        match verdict.verdict() {
            Verdict::Allow => Ok(verdict),
            _ if call.kind() == EventKind::ModelCall => Err(Halt::verdict("the model", verdict)),
            _ => Err(Halt::verdict(&format!("`{}`", call.tool), verdict)),
        }
    }

    async fn check(&self, call: Event) -> Result<CheckResponse, Failure> {
        let request = CheckRequest { event: Some(call), pending: Vec::new() };
        // Its state is large, and would otherwise be a part of every open stream.
        Box::pin(self.gateway().check(&self.caller, request)).await
    }

    async fn is_decided(&self, hold: &str) -> Result<bool, Halt> {
        let deadline = Instant::now() + self.gateway().config_in_force().proxy.hold_wait.0;
        while Instant::now() < deadline {
            let wait_ms = (deadline - Instant::now()).as_millis().try_into().unwrap_or(u32::MAX);
            let request = AwaitHoldRequest { id: hold.to_owned(), wait_ms };
            if self.gateway().await_hold(&self.caller, request).await?.state() != HoldState::Pending
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Records signed events, and returns once the detectors and the gate have acted on them.
    pub async fn observe(self: &Arc<Self>, events: &[Event]) {
        for batch in events.chunks(MAX_BATCH_EVENTS) {
            let observed =
                self.gateway().observe(&self.caller, EmitRequest { events: batch.to_vec() });
            if Box::pin(observed).await.is_err() {
                self.emit_later(batch.to_vec());
            }
        }
    }

    pub async fn emit(self: &Arc<Self>, events: Vec<Event>) {
        if !self.try_emit(&events).await {
            self.emit_later(events);
        }
    }

    async fn try_emit(&self, events: &[Event]) -> bool {
        let emitted =
            Box::pin(self.gateway().emit(&self.caller, EmitRequest { events: events.to_vec() }))
                .await;
        for rejection in emitted.iter().flat_map(|it| &it.rejected) {
            tracing::warn!(run = self.sender.run, rejection.reason, "a proxied event is refused");
        }
        emitted.is_ok()
    }

    fn emit_later(self: &Arc<Self>, events: Vec<Event>) {
        let guard = Arc::clone(self);
        self.proxy.tasks.spawn(async move {
            if let Ok(_room) = guard.proxy.backlog.try_acquire() {
                for pause in RETRIES {
                    tokio::time::sleep(Duration::from_secs(pause)).await;
                    if guard.try_emit(&events).await {
                        return;
                    }
                }
            }
            tracing::error!(
                run = guard.sender.run,
                count = events.len(),
                "proxied events are lost"
            );
        });
    }

    pub fn may_go_on(&self) -> Result<(), Halt> {
        self.gateway().stop_on(&self.sender).map_or(Ok(()), |order| Err(stopped_by(order)))
    }

    /// Does `work`, but drops it as soon as the run is stopped, the client goes or the drain ends.
    pub async fn unless_stopped<T>(
        &self,
        work: impl Future<Output = Result<T, Halt>>,
    ) -> Result<T, Halt> {
        let order = tokio::select! {
            biased;
            order = self.gateway().stopped(&self.sender) => order,
            () = self.gone.cancelled() => {
                return Err(Refusal::new(Code::Invalid, "the client has gone").into());
            }
            () = self.proxy.cutting.cancelled() => return Err(Halt::stopping()),
            outcome = work => return outcome,
        };
        self.acknowledge(&order);
        Err(stopped_by(order))
    }

    fn acknowledge(&self, order: &Restriction) {
        let acknowledgements = vec![Acknowledgement {
            restriction: order.id.clone(),
            agent: self.sender.agent.clone(),
            run: self.sender.run.clone(),
            instance: "llm-proxy".into(),
        }];
        let (gateway, caller) = (Arc::clone(&self.proxy.gateway), Arc::clone(&self.caller));
        self.proxy.tasks.spawn(async move {
            // The gateway logs a failure, and the run is stopped all the same.
            let _ = gateway.acknowledge(&caller, AcknowledgeRequest { acknowledgements }).await;
        });
    }
}

fn stopped_by(order: Restriction) -> Halt {
    Halt::verdict("the provider", check::under(&[order], CheckResponse::default()))
}
