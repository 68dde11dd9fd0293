//! Moving a provider's body to the client.

use std::pin::pin;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use fleetward_core::text::root_cause;
use http::{HeaderMap, header};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::time::timeout;

use super::MOST_BYTES;
use super::client::Client;
use super::halt::Halt;
use super::sieve::Sieve;

const REASSURE_EVERY: Duration = Duration::from_secs(15);
/// How long a provider that has sent its last event gets to end the body, which frees the connection.
const LINGER: Duration = Duration::from_millis(250);

pub fn has_type(headers: &HeaderMap, wanted: &str) -> bool {
    let written = headers.get(header::CONTENT_TYPE).and_then(|it| it.to_str().ok());
    written.is_some_and(|written| written.to_ascii_lowercase().contains(wanted))
}

pub async fn whole(mut body: Incoming) -> Result<Bytes, Halt> {
    let mut whole = BytesMut::new();
    while let Some(chunk) = next_chunk(&mut body).await? {
        whole.extend_from_slice(&chunk);
        if whole.len() > MOST_BYTES {
            return Err(Halt::upstream(format!(
                "the provider's answer is over {MOST_BYTES} bytes"
            )));
        }
    }
    Ok(whole.freeze())
}

/// Passes the bytes on unread.
pub async fn bytes(mut body: Incoming, client: &Client) -> Result<(), Halt> {
    while let Some(chunk) = next_chunk(&mut body).await? {
        client.send(chunk).await;
    }
    Ok(())
}

/// Passes on what the sieve lets through, until the stream is over.
pub async fn events(mut body: Incoming, sieve: &mut Sieve, client: &Client) -> Result<(), Halt> {
    while !sieve.is_holding() {
        let Some(chunk) = next_chunk(&mut body).await? else { return sieve.finish() };
        client.send(sieve.push(&chunk)?).await;
    }
    let rest = async {
        while !sieve.has_ended() {
            let Some(chunk) = next_chunk(&mut body).await? else { return sieve.finish() };
            sieve.push(&chunk)?;
        }
        while let Ok(Ok(Some(chunk))) = timeout(LINGER, next_chunk(&mut body)).await {
            sieve.push(&chunk)?;
        }
        sieve.finish()
    };
    in_silence(client, rest).await
}

/// Does work during which the client is sent nothing else.
pub async fn in_silence<T>(client: &Client, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    loop {
        match timeout(REASSURE_EVERY, &mut work).await {
            Ok(done) => return done,
            Err(_) => client.reassure(),
        }
    }
}

async fn next_chunk(body: &mut Incoming) -> Result<Option<Bytes>, Halt> {
    let frame = body.frame().await.transpose().map_err(|error| {
        Halt::upstream(format!("the provider's answer broke off: {}", root_cause(&error)))
    })?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}
