//! An exchange's call to the provider, up to the point where its answer must be judged.

use bytes::Bytes;
use http::response::Parts;
use http::{Response, StatusCode, header};
use hyper::body::Incoming;

use super::attempt::{Attempt, Progress, Rest};
use super::draft::Guidance;
use super::endpoint::Kind;
use super::exchange::Exchange;
use super::halt::Halt;
use super::relay::{self, has_type};
use crate::json::Object;

impl Exchange<'_> {
    pub(super) async fn forward(
        &mut self,
        attempt: &mut Attempt,
        guidance: &Guidance,
    ) -> Result<Rest, Halt> {
        attempt.sieve.hides_usage = self.draft.omits_usage;
        let (head, body) = loop {
            let (head, body) = self.send(attempt, guidance).await?.into_parts();
            if head.status.is_success() {
                break (head, body);
            }
            let error = relay::whole(body).await?;
            // Not every compatible server can be asked for usage.
            if !(std::mem::take(&mut attempt.sieve.hides_usage)
                && rejects_the_option(&head, &error))
            {
                return Ok(self.declined(attempt, head, error));
            }
        };
        let is_conversation = self.route.endpoint.kind == Kind::Conversation;
        let is_json = has_type(&head.headers, "json");
        let has_events = has_type(&head.headers, "text/event-stream")
            || (is_conversation && self.draft.streams && !is_json);
        let is_whole = !has_events && (is_conversation || is_json);
        if has_events {
            self.draft.forget_body();
        }
        if has_events && is_conversation {
            attempt.progress = Progress::Read;
        }
        if is_conversation
            && head.headers.get(header::CONTENT_ENCODING).is_some_and(|it| it != "identity")
        {
            return Err(Halt::upstream("the provider compressed its answer, though asked not to"));
        }
        if is_whole {
            let body = relay::whole(body).await?;
            match attempt.sieve.read_whole(&body) {
                Ok(()) if is_conversation && !self.draft.is_deferred => {
                    attempt.progress = Progress::Read
                }
                Err(halt) if is_conversation => return Err(halt),
                _ => attempt.progress = Progress::Relayed,
            }
            self.clear_to_answer().await?;
            return Ok(Rest::Whole(head, body));
        }
        self.clear_to_answer().await?;
        self.name_the_model(attempt);
        self.client.open(head, has_events);
        if !is_conversation {
            attempt.progress = Progress::Relayed;
        }
        match has_events {
            true => relay::events(body, &mut attempt.sieve, self.client).await?,
            false => relay::bytes(body, self.client).await?,
        }
        Ok(Rest::Held)
    }

    /// The results that this request brought may be what stops its run.
    async fn clear_to_answer(&self) -> Result<(), Halt> {
        self.heard.clone().await;
        self.guard.may_go_on()
    }

    async fn send(
        &self,
        attempt: &mut Attempt,
        guidance: &Guidance,
    ) -> Result<Response<Incoming>, Halt> {
        let endpoint = &self.route.endpoint;
        let body = self.draft.body(endpoint, guidance, attempt.sieve.hides_usage);
        let length = body.len();
        let mut request = self.route.request(guidance.reroute.as_deref(), body.into())?;
        request.headers_mut().insert(header::CONTENT_LENGTH, length.into());
        attempt.progress = Progress::Sent;
        let response = self.guard.proxy.connections.send(request).await;
        if !response.as_ref().is_ok_and(|response| response.status().is_success()) {
            attempt.progress = Progress::Declined;
        }
        response
    }

    fn declined(&self, attempt: &mut Attempt, head: Parts, body: Bytes) -> Rest {
        let body = self.route.envelope.without_keys(body);
        let text = String::from_utf8_lossy(&body);
        let answer = &mut attempt.sieve.answer;
        answer.note_error(Object::parse(&text).unwrap_or_default().get("error"));
        answer.error = Some(match answer.error.take() {
            // It may quote a part of the key.
            Some(message) if head.status != StatusCode::UNAUTHORIZED => {
                format!("{}: {message}", head.status)
            }
            _ => head.status.to_string(),
        });
        Rest::Whole(head, body)
    }
}

fn rejects_the_option(head: &Parts, error: &[u8]) -> bool {
    let names = |option: &str| memchr::memmem::find(error, option.as_bytes()).is_some();
    head.status.is_client_error() && (names("stream_options") || names("include_usage"))
}
