//! Empties the outbox into the plane, one batch at a time.

use std::sync::Arc;
use std::time::Duration;

use fleetward_proto::{Code, EmitRequest, EmitResponse, Rejection};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::Link;
use super::backoff::Backoff;
use super::outbox::Batch;
use super::wire::{Answers, PATIENCE, Wire, no_answer};
use crate::Refusal;

/// A check often follows an event at once and carries it, which saves sending it twice.
const LINGER: Duration = Duration::from_millis(2);

type Stream<'a> = (mpsc::Sender<EmitRequest>, Answers<'a, EmitResponse>);

pub async fn run(link: Arc<Link>) {
    let mut stream = None;
    let mut backoff = Backoff::default();
    loop {
        let batch = link.outbox.lock().next_batch();
        if batch.is_empty() {
            link.queued.notified().await;
            let _ = timeout(LINGER, link.hurry.notified()).await;
            continue;
        }
        let failure = match send(&link.wire, &mut stream, &batch).await {
            Ok(answer) => link.outbox.lock().settle(&batch, &answer.rejected),
            // Sending it again would fail again, and hold up everything behind it.
            Err(Refusal::Invalid { reason }) => {
                link.outbox.lock().settle(&batch, &reject_all(&batch, &reason))
            }
            Err(failure) => {
                link.outbox.lock().recall();
                Some(failure)
            }
        };
        link.delivery.send_replace(failure.clone());
        match failure {
            None => backoff.reset(),
            Some(reason) => {
                if backoff.is_fresh() {
                    tracing::warn!(%reason, "cannot send events to Fleetward; keeping them");
                }
                let _ = timeout(backoff.next_wait(), link.hurry.notified()).await;
            }
        }
    }
}

/// Leaves a stream in `stream` only if it works.
async fn send<'a>(
    wire: &'a Wire,
    stream: &mut Option<Stream<'a>>,
    batch: &Batch,
) -> Result<EmitResponse, Refusal> {
    // A stream that broke while it was idle says nothing about the plane as it is now.
    if let Some(mut old) = stream.take()
        && let Ok(answer) = exchange(&mut old, batch).await
    {
        *stream = Some(old);
        return Ok(answer);
    }
    let mut new = wire.open(1, async |mut gateway, out| gateway.emit_stream(out).await).await?;
    let answer = exchange(&mut new, batch).await?;
    *stream = Some(new);
    Ok(answer)
}

async fn exchange(
    (requests, answers): &mut Stream<'_>,
    batch: &Batch,
) -> Result<EmitResponse, Refusal> {
    // If the stream has ended, the other half says why.
    let _ = requests.try_send(EmitRequest { events: batch.outgoing() });
    timeout(PATIENCE, answers.next()).await.map_err(|_| no_answer())?
}

fn reject_all(batch: &Batch, reason: &str) -> Vec<Rejection> {
    let reject =
        |index| Rejection { index, code: Code::Invalid.to_string(), reason: reason.into() };
    (0..).take(batch.len()).map(reject).collect()
}
