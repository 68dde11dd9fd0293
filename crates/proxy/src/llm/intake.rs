//! Reads requests' bodies, and bounds the memory that they take together.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use fleetward_core::Refusal;
use fleetward_proto::Code;
use futures::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::MOST_BYTES;

/// A client that stalls must not keep its room.
const DEADLINE: Duration = Duration::from_mins(5);

/// A permit for each byte.
pub struct Intake(Arc<Semaphore>);

struct Kept {
    bytes: Vec<u8>,
    room: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Kept {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Intake {
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Semaphore::new(bytes)))
    }

    /// The body keeps its room until its last clone is dropped.
    pub async fn read(&self, body: Body) -> Result<Bytes, Refusal> {
        let read = async {
            let mut kept = Kept { bytes: Vec::new(), room: self.room(0)? };
            let mut chunks = body.into_data_stream();
            while let Some(chunk) = chunks.next().await {
                let Some(chunk) = chunk.ok().filter(|it| kept.bytes.len() + it.len() <= MOST_BYTES)
                else {
                    let reason = format!("the body is cut short or over {MOST_BYTES} bytes");
                    return Err(Refusal::too_large(reason));
                };
                kept.room.merge(self.room(chunk.len())?);
                kept.bytes.extend_from_slice(&chunk);
            }
            Ok(Bytes::from_owner(kept))
        };
        let late = |_| Refusal::invalid("the body took too long to arrive");
        timeout(DEADLINE, read).await.map_err(late)?
    }

    /// It never waits, since bodies that are half read would wait for each other.
    fn room(&self, bytes: usize) -> Result<OwnedSemaphorePermit, Refusal> {
        let room = Arc::clone(&self.0).try_acquire_many_owned(bytes.try_into().unwrap_or(u32::MAX));
        room.map_err(|_| {
            Refusal::new(Code::Unavailable, "this proxy holds too many large requests; try again")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_body_keeps_its_room_until_it_is_dropped() {
        let intake = Intake::new(8);
        let first = intake.read("first".into()).await.unwrap();
        assert_eq!(intake.read("second".into()).await.unwrap_err().code, Code::Unavailable);
        drop(first);
        assert_eq!(intake.read("second".into()).await.unwrap(), "second");
    }
}
