//! A server that is reached by Streamable HTTP.

use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, Method, StatusCode};
use reqwest::{RequestBuilder, Response, Url};
use tokio::time::timeout;

use super::events::Events;
use super::headers::{self, SESSION, VERSION};
use super::{CANCEL_DEADLINE, Cut};
use crate::mcp::message::{Message, Parcel};
use crate::mcp::peer::Peer;
use crate::mcp::{Error, MAX_MESSAGE_BYTES, reply};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// For what a server takes in without doing any work.
const ACCEPT_TIMEOUT: Duration = Duration::from_secs(30);
const RECONNECTIONS: u32 = 3;

#[derive(Clone)]
pub struct Remote {
    http: reqwest::Client,
    url: Url,
}

impl Remote {
    /// `headers` go with every request: they hold the server's own credentials.
    pub fn new(url: Url, headers: HeaderMap) -> Result<Self, Error> {
        let http = reqwest::Client::builder()
            .user_agent(concat!("fleetward/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never());
        Ok(Self { http: http.build().map_err(Error::Http)?, url })
    }

    pub(super) async fn notify(&self, message: &Message, peer: &Peer) -> Result<(), Cut> {
        let status = send(self.post(message, peer).timeout(ACCEPT_TIMEOUT), peer).await?.status();
        if status.is_success() { Ok(()) } else { Err(refused(status)) }
    }

    pub(super) async fn request(
        &self,
        request: &Message,
        peer: &Peer,
        interrupted: impl Future<Output = Cut>,
    ) -> Result<Message, Cut> {
        let cut = tokio::select! {
            biased;
            cut = interrupted => cut,
            response = self.exchange(request, peer) => return response,
        };
        // The stream is closed by now, which is how the stateless revision cancels.
        let text = reply::cancellation(request, request.id().unwrap_or_default(), &cut.to_string());
        if let (Ok(cancellation), false) = (Message::parse(&text), request.is_stateless()) {
            let _ = self.post(&cancellation, peer).timeout(CANCEL_DEADLINE).send().await;
        }
        Err(cut)
    }

    async fn exchange(&self, request: &Message, peer: &Peer) -> Result<Message, Cut> {
        let response = send(self.post(request, peer), peer).await?;
        let (status, opens_session) = (response.status(), request.method == "initialize");
        if let Some(session) = response.headers().get(SESSION).filter(|_| opens_session) {
            peer.headers.lock().insert(SESSION, session.clone());
        }
        let answer = if is_event_stream(&response) {
            self.follow(response, Some(request), peer).await?
        } else {
            let body = read_body(response).await?;
            sort(&body, Some(request), peer).await.ok_or_else(|| refused(status))?
        };
        if opens_session {
            let version = answer.string("protocolVersion");
            headers::set(&mut peer.headers.lock(), VERSION, version.as_deref());
        }
        Ok(answer)
    }

    /// Opens the stream on which a server of an earlier revision speaks unasked.
    pub(in crate::mcp) async fn open(
        &self,
        last_event: Option<&str>,
        peer: &Peer,
    ) -> Result<Response, Cut> {
        let mut get = self.bare(Method::GET, peer).header(ACCEPT, "text/event-stream");
        if let Some(id) = last_event {
            get = get.header("last-event-id", id);
        }
        let response = get.send().await.map_err(unreachable)?;
        if is_event_stream(&response) {
            return Ok(response);
        }
        peer.answer_with(for_the_client(response.status()));
        Err(refused(response.status()))
    }

    /// Relays a stream until the response to `request` comes. A stream that breaks is resumed if
    /// the server allows it, which repeats no request.
    pub(in crate::mcp) async fn follow(
        &self,
        stream: Response,
        request: Option<&Message>,
        peer: &Peer,
    ) -> Result<Message, Cut> {
        let mut events = Events::new(stream);
        loop {
            while let Some(data) = events.next().await? {
                if let Some(response) = sort(data.as_bytes(), request, peer).await {
                    // A connection can be used again only once its body has been read to the end.
                    tokio::spawn(timeout(CANCEL_DEADLINE, events.drain()));
                    return Ok(response);
                }
            }
            if request.is_some_and(|request| request.is_stateless() || events.last_id.is_none()) {
                return Err(Cut::Failed("the connection closed before the server answered".into()));
            }
            for attempt in 1.. {
                tokio::time::sleep(events.retry * attempt).await;
                match self.open(events.last_id.as_deref(), peer).await {
                    Ok(stream) => {
                        events.continue_with(stream);
                        break;
                    }
                    Err(cut) if attempt == RECONNECTIONS => return Err(cut),
                    Err(_) => {}
                }
            }
        }
    }

    pub(in crate::mcp) async fn end_session(&self, peer: &Peer) {
        let _ = send(self.bare(Method::DELETE, peer).timeout(CANCEL_DEADLINE), peer).await;
    }

    fn bare(&self, method: Method, peer: &Peer) -> RequestBuilder {
        self.http.request(method, self.url.clone()).headers(peer.headers.lock().clone())
    }

    fn post(&self, message: &Message, peer: &Peer) -> RequestBuilder {
        self.http
            .post(self.url.clone())
            .headers(headers::mirror(message, peer))
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "application/json, text/event-stream")
            .body(message.text.clone())
    }
}

async fn send(request: RequestBuilder, peer: &Peer) -> Result<Response, Cut> {
    let sent = request.send().await;
    let status = sent.as_ref().map_or(StatusCode::BAD_GATEWAY, Response::status);
    if !status.is_success() {
        peer.answer_with(for_the_client(status));
    }
    if status == StatusCode::NOT_FOUND && peer.headers.lock().contains_key(SESSION) {
        peer.session_lost.cancel();
    }
    sent.map_err(unreachable)
}

/// A client must not take the server's refusal of our credentials for ours of its token.
fn for_the_client(status: StatusCode) -> StatusCode {
    match status.as_u16() {
        ..=399 | 401 | 403 | 407 => StatusCode::BAD_GATEWAY,
        _ => status,
    }
}

/// Relays what is no response, and gives the one to `request` if it is there.
async fn sort(data: &[u8], request: Option<&Message>, peer: &Peer) -> Option<Message> {
    let mut response = None;
    for message in Parcel::from_server(data) {
        if !message.is_response() {
            peer.relay(message).await;
        } else if let Some(request) = request {
            if message.key() == request.key() {
                response = Some(message);
            } else if let Some(error) = message.error().filter(|it| it.starts_with('{')) {
                // A server that turns a request away at the door may not have read its id.
                response = Message::parse(&reply::response(request.id(), "error", error)).ok();
            }
        }
    }
    response
}

async fn read_body(mut response: Response) -> Result<Vec<u8>, Cut> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
        if body.len() + chunk.len() > MAX_MESSAGE_BYTES {
            return Err(Cut::too_large());
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

fn is_event_stream(response: &Response) -> bool {
    let kind =
        response.headers().get(CONTENT_TYPE).map(|kind| kind.as_bytes().to_ascii_lowercase());
    response.status().is_success() && kind.is_some_and(|it| it.starts_with(b"text/event-stream"))
}

fn refused(status: StatusCode) -> Cut {
    Cut::Failed(format!("the server answered HTTP {status}, with no MCP response"))
}

/// The address is left out, since it may hold a key.
fn unreachable(error: reqwest::Error) -> Cut {
    let cause = fleetward_core::text::root_cause(&error.without_url());
    Cut::Failed(format!("the connection to the server failed: {cause}"))
}
