//! The caller's end of an exchange, which runs in a task of its own so that it always settles.

use std::io;
use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use http::HeaderMap;
use http::response::Parts;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::envelope::remove_hop_headers;
use super::halt::{Halt, Style};

/// When it is full, the provider is not read.
const CHUNKS_QUEUED: usize = 4;
/// How long a client that is not reading has to make room for the end.
const FAREWELL: Duration = Duration::from_secs(30);

pub struct Client {
    state: State,
    pub style: Style,
    /// Ours, added to whatever the response is.
    pub headers: HeaderMap,
    pub gone: CancellationToken,
}

enum State {
    Waiting(oneshot::Sender<Head>),
    Reading { chunks: mpsc::Sender<io::Result<Bytes>>, has_events: bool },
    Answered,
}

type Chunks = mpsc::Receiver<io::Result<Bytes>>;
/// A response, and its body if that is still to come.
type Head = (Response, Option<Chunks>);

impl Client {
    /// Dropping the response, or the wait for it, says that the client has gone.
    pub fn new(style: Style) -> (Self, impl Future<Output = Response>) {
        let ((reply, response), gone) = (oneshot::channel::<Head>(), CancellationToken::new());
        let presence = gone.clone().drop_guard();
        let response = async move {
            match response.await {
                Ok((response, None)) => response,
                Ok((response, Some(mut chunks))) => {
                    let stream = futures::stream::poll_fn(move |context| {
                        let _present = &presence;
                        chunks.poll_recv(context)
                    });
                    response.map(|_| Body::from_stream(stream))
                }
                Err(_) => Halt::stopping().response(style),
            }
        };
        (Self { state: State::Waiting(reply), style, headers: HeaderMap::new(), gone }, response)
    }

    pub fn answer(&mut self, mut head: Parts, body: Bytes) {
        remove_hop_headers(&mut head.headers);
        head.headers.remove(http::header::CONTENT_LENGTH);
        self.respond(Response::from_parts(head, body.into()), None);
    }

    /// Sends the head of a response whose body follows.
    pub fn open(&mut self, mut head: Parts, has_events: bool) {
        remove_hop_headers(&mut head.headers);
        if has_events {
            head.headers.remove(http::header::CONTENT_LENGTH);
        }
        let (chunks, body) = mpsc::channel(CHUNKS_QUEUED);
        self.respond(Response::from_parts(head, Body::empty()), Some(body));
        self.state = State::Reading { chunks, has_events };
    }

    pub fn is_reading(&self) -> bool {
        matches!(self.state, State::Reading { .. })
    }

    pub async fn send(&self, chunk: Bytes) {
        if let State::Reading { chunks, .. } = &self.state
            && !chunk.is_empty()
        {
            let _ = chunks.send(Ok(chunk)).await;
        }
    }

    /// Shows load balancers that a silent stream is alive. Gemini's clients take no comments.
    pub fn reassure(&self) {
        if let State::Reading { chunks, has_events: true } = &self.state
            && self.style != Style::Google
        {
            let _ = chunks.try_send(Ok(Bytes::from_static(b": waiting\n\n")));
        }
    }

    /// Ends a body with these bytes.
    pub async fn close(&mut self, last: io::Result<Bytes>) {
        if let State::Reading { chunks, .. } = std::mem::replace(&mut self.state, State::Answered) {
            let _ = chunks.send_timeout(last, FAREWELL).await;
        }
    }

    pub async fn refuse(&mut self, halt: &Halt) {
        match self.state {
            State::Waiting(_) => self.respond(halt.response(self.style), None),
            State::Reading { has_events: true, .. } => self.close(Ok(halt.event(self.style))).await,
            // Only a broken connection can say that these bytes are not all.
            State::Reading { .. } => self.close(Err(io::Error::other(halt.reason.clone()))).await,
            State::Answered => {}
        }
    }

    fn respond(&mut self, mut response: Response, body: Option<Chunks>) {
        if let State::Waiting(reply) = std::mem::replace(&mut self.state, State::Answered) {
            *response.version_mut() = http::Version::default();
            response.headers_mut().extend(std::mem::take(&mut self.headers));
            let _ = reply.send((response, body));
        }
    }
}
