//! One question to one judge, over HTTP and with retries.

use std::time::Duration;

use fleetward_core::judge::{Context, Judge, Judges, Opinions, Reply, Request};
use fleetward_core::notify::Address;
use fleetward_core::{admit, text};
use fleetward_proto::Timestamp;
use reqwest::{Response, StatusCode};
use tokio::time::{Instant, sleep, timeout_at};

use crate::gate::backoff;
use crate::gate::notify::courier::{Courier, asked_to_wait};
use crate::gate::notify::letter::{Letter, locate};
use crate::secrets::read;

const ATTEMPTS: u32 = 3;
/// Before the second attempt. It doubles, less up to a quarter at random.
const BACKOFF: Duration = Duration::from_millis(500);
const MAX_REPLY_BYTES: usize = 1 << 20;
/// More than any model takes for one question, and too few to overflow a sum.
const MOST_TOKENS: u64 = 1 << 24;
const COMPLAINT_CHARS: usize = 500;

#[derive(Default)]
pub struct JudgeClient {
    courier: Courier,
}

pub struct Heard {
    pub opinions: Opinions,
    /// What the question took, or may have.
    pub tokens: u64,
    /// The judge has asked to be left alone until then.
    pub rest_until: Option<Timestamp>,
    /// The body of an error. It may quote the request, so it is never stored or logged.
    pub complaint: String,
}

#[derive(Default)]
struct Failure {
    why: String,
    is_passing: bool,
    may_be_billed: bool,
    retry_at: Option<Timestamp>,
    complaint: String,
}

/// Finds out at the start, and not at the first question, that a key is missing.
pub(crate) fn check_keys(judges: &Judges) -> Result<(), String> {
    let nothing = Context { text: String::new(), dimensions: Vec::new(), steps: Vec::new() };
    judges.0.iter().try_for_each(|(name, judge)| {
        let letter = letter(judge, &judge.request(&nothing));
        letter.map(drop).map_err(|why| format!("the judge `{name}` cannot be used: {why}"))
    })
}

impl JudgeClient {
    /// Returns within the judge's `timeout`. Whatever goes wrong, the opinions are unknown.
    pub async fn ask(&self, judge: &Judge, request: &Request, context: &Context) -> Heard {
        let deadline = Instant::now() + judge.timeout.0;
        let attempts = timeout_at(deadline, self.keep_trying(judge, request, deadline));
        let outcome = attempts.await.unwrap_or_else(|_| {
            let why = "it did not answer in time".to_owned();
            Err(Failure { why, may_be_billed: true, ..Failure::default() })
        });
        match outcome {
            Ok(body) => {
                let Reply { opinions, tokens } = judge.read(&body, context);
                let tokens = tokens.unwrap_or(request.most_tokens).min(MOST_TOKENS);
                Heard { opinions, tokens, rest_until: None, complaint: String::new() }
            }
            Err(Failure { why, may_be_billed, retry_at, complaint, .. }) => Heard {
                opinions: context.dimensions.iter().map(|it| (*it, Err(why.clone()))).collect(),
                tokens: if may_be_billed { request.most_tokens } else { 0 },
                rest_until: retry_at,
                complaint,
            },
        }
    }

    async fn keep_trying(
        &self,
        judge: &Judge,
        request: &Request,
        deadline: Instant,
    ) -> Result<Vec<u8>, Failure> {
        let mut made = 0;
        loop {
            let failure = match self.attempt(judge, request).await {
                Ok(body) => return Ok(body),
                Err(failure) => failure,
            };
            made += 1;
            let wait =
                failure.retry_at.map_or(backoff(BACKOFF, made), |at| at.since(Timestamp::now()));
            if !failure.is_passing || made == ATTEMPTS || Instant::now() + wait >= deadline {
                return Err(failure);
            }
            sleep(wait).await;
        }
    }

    async fn attempt(&self, judge: &Judge, request: &Request) -> Result<Vec<u8>, Failure> {
        let letter = letter(judge, request).map_err(|why| Failure { why, ..Failure::default() })?;
        // The question's own deadline comes first, and says that the call may have been billed.
        let response = self.courier.post(letter, judge.timeout.0 * 2).await;
        let response =
            response.map_err(|why| Failure { why, is_passing: true, ..Failure::default() })?;
        let (status, retry_at) = (response.status(), asked_to_wait(&response));
        let body = body_of(response).await;
        if status.is_success() {
            let broken =
                |why: &str| Failure { why: why.into(), may_be_billed: true, ..Failure::default() };
            return body.map_err(broken);
        }
        // Providers quote a wrong key in part.
        let is_about_the_key = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
        let said = body.ok().filter(|_| !is_about_the_key).unwrap_or_default();
        let said = admit::note(String::from_utf8_lossy(&said).into_owned());
        Err(Failure {
            why: format!("it answered {}", status.as_u16()),
            is_passing: status.is_server_error()
                || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS),
            may_be_billed: false,
            retry_at,
            complaint: text::clip(&said, COMPLAINT_CHARS).into_owned(),
        })
    }
}

async fn body_of(mut response: Response) -> Result<Vec<u8>, &'static str> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|_| "its reply broke off")? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_REPLY_BYTES {
            return Err("its reply is over 1 MiB");
        }
    }
    Ok(body)
}

fn letter(judge: &Judge, request: &Request) -> Result<Letter, String> {
    let mut url = match &judge.url {
        Some(address) => locate(address)?,
        None => Address::parse(request.default_url)?,
    };
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(request.path);
    }
    let token = judge.key.as_ref().map(|key| read("key", key)).transpose()?;
    Ok(Letter { url, token, headers: request.headers.clone(), body: request.body.clone() })
}
