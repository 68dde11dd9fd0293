//! The one connection that a client's streams share.

use std::time::Duration;

use fleetward_proto::Code;
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Response, Status, Streaming};

use crate::connection::Certificates;
use crate::{Connection, ConnectionError, Gateway, Refusal};

/// The longest wait for a stream to open, or for the answer to a call made in the background.
pub const PATIENCE: Duration = Duration::from_secs(15);

pub struct Wire {
    connection: Connection,
    gateway: watch::Sender<Gateway>,
    bad_token: Mutex<Option<Refusal>>,
    /// As when they were last looked at.
    certificates: Mutex<Certificates>,
}

/// The receiving half of a stream.
pub struct Answers<'a, T> {
    wire: &'a Wire,
    stream: Streaming<T>,
    gateway: watch::Receiver<Gateway>,
}

impl Wire {
    pub fn new(connection: Connection) -> Result<Self, ConnectionError> {
        let certificates = Mutex::new(connection.certificates()?);
        let gateway = watch::Sender::new(connection.gateway()?);
        Ok(Self { connection, gateway, certificates, bad_token: Mutex::default() })
    }

    /// Gives up a connection that looks open but is dead. Every stream on it ends.
    pub fn reconnect(&self) {
        match self.connection.gateway() {
            Ok(gateway) => drop(self.gateway.send_replace(gateway)),
            Err(error) => tracing::warn!(%error, "cannot make a new connection to Fleetward"),
        }
    }

    /// Set if the plane refused the token the last time it was shown.
    pub fn bad_token(&self) -> Option<Refusal> {
        self.bad_token.lock().clone()
    }

    pub async fn call<T, Fut>(&self, call: impl FnOnce(Gateway) -> Fut) -> Result<T, Refusal>
    where
        Fut: Future<Output = Result<Response<T>, Status>>,
    {
        let mut gateway = self.gateway.subscribe();
        let calling = timeout(PATIENCE, call(gateway.borrow_and_update().clone()));
        let answer = tokio::select! {
            answer = calling => answer.map_err(|_| no_answer())?,
            _ = gateway.changed() => return Err(no_answer()),
        };
        let answer = answer.map_err(|status| self.refusal(&status))?;
        *self.bad_token.lock() = None;
        Ok(answer.into_inner())
    }

    /// Opens a stream on which up to `capacity` requests can wait to be sent.
    pub async fn open<Request, Answer, Fut>(
        &self,
        capacity: usize,
        call: impl FnOnce(Gateway, ReceiverStream<Request>) -> Fut,
    ) -> Result<(mpsc::Sender<Request>, Answers<'_, Answer>), Refusal>
    where
        Fut: Future<Output = Result<Response<Streaming<Answer>>, Status>>,
    {
        let (requests, outgoing) = mpsc::channel(capacity);
        let gateway = self.gateway.subscribe();
        let stream = self.call(|gateway| call(gateway, outgoing.into())).await?;
        Ok((requests, Answers { wire: self, stream, gateway }))
    }

    fn refusal(&self, status: &Status) -> Refusal {
        let refusal = Refusal::from_status(status);
        let trailer = Code::in_trailer(status);
        // `forbidden` is about one agent, and the client may speak for others.
        if matches!(refusal, Refusal::Unauthorized { .. })
            && trailer.is_none_or(|code| code != Code::Forbidden.as_str())
        {
            *self.bad_token.lock() = Some(refusal.clone());
        }
        if trailer.is_none() {
            self.take_up_new_certificates();
        }
        refusal
    }

    /// The channel connects again by itself, but with the certificates that it was made with.
    fn take_up_new_certificates(&self) {
        let Ok(now) = self.connection.certificates() else { return };
        let mut known = self.certificates.lock();
        if *known != now {
            *known = now;
            self.reconnect();
        }
    }

    /// A stream ends when the token that opened it lapses. The file may well have a newer one,
    /// and opening the next stream shows whether it has.
    fn end_of_stream(&self, status: &Status) -> Refusal {
        if status.code() == tonic::Code::Unauthenticated && self.connection.has_token_file() {
            return Refusal::unavailable(status.message());
        }
        self.refusal(status)
    }
}

impl<T> Answers<'_, T> {
    /// Cancel safe. After an error the stream is of no more use.
    pub async fn next(&mut self) -> Result<T, Refusal> {
        tokio::select! {
            answer = self.stream.message() => match answer {
                Ok(Some(answer)) => Ok(answer),
                Ok(None) => Err(Refusal::unavailable("Fleetward closed the stream")),
                Err(status) => Err(self.wire.end_of_stream(&status)),
            },
            _ = self.gateway.changed() => Err(no_answer()),
        }
    }
}

pub fn no_answer() -> Refusal {
    Refusal::unavailable("Fleetward did not answer in time")
}
