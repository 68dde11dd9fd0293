//! Stand-ins for Slack, PagerDuty and a webhook, which refuse what the real ones are documented to.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use hmac::{Hmac, KeyInit, Mac};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::net::TcpListener;

use crate::harness::{eventually, text};

pub const ROUTING_KEY: &str = "0123456789abcdefsecretroutingkey";
pub const SLACK_PATH: &str = "/services/T0/B0/secretslackpath";
pub const SIGNING_KEY: &str = "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIz";

#[derive(Clone, Copy)]
pub enum Answer {
    Take,
    Fail,
    Hang,
    RetryAfter(&'static str),
}

#[derive(Clone)]
pub struct Heard {
    pub path: String,
    pub id: String,
    pub body: Value,
    pub at: Instant,
    pub is_taken: bool,
}

/// Answers by its script, and then with the script's last answer.
#[derive(Clone)]
pub struct Receivers {
    pub url: String,
    script: Arc<Mutex<VecDeque<Answer>>>,
    heard: Arc<Mutex<Vec<Heard>>>,
}

impl Receivers {
    pub async fn start(script: &[Answer]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let this = Self { url, script: Arc::default(), heard: Arc::default() };
        this.answer(script);
        let shared = this.clone();
        let handler = move |uri: Uri, headers: HeaderMap, body: String| {
            shared.clone().hear(uri, headers, body)
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(handler)).into_future());
        this
    }

    pub fn answer(&self, script: &[Answer]) {
        *self.script.lock() = script.iter().copied().collect();
    }

    pub fn heard(&self) -> Vec<Heard> {
        self.heard.lock().clone()
    }

    /// All that was taken at `path`, once that is at least `count` bodies.
    pub async fn taken(&self, path: &str, count: usize) -> Vec<Value> {
        eventually(&format!("{count} requests reach {path}"), async || {
            let taken = self.heard().into_iter().filter(|it| it.is_taken && it.path == path);
            Some(taken.map(|it| it.body).collect::<Vec<_>>()).filter(|it| it.len() >= count)
        })
        .await
    }

    async fn hear(self, uri: Uri, headers: HeaderMap, raw: String) -> Response {
        let header =
            |name: &str| headers.get(name).map_or("", |it| it.to_str().unwrap()).to_owned();
        let (path, id) = (uri.path().to_owned(), header("webhook-id"));
        let body: Value = serde_json::from_str(&raw).unwrap();
        let signed = format!("{id}.{}.{raw}", header("webhook-timestamp"));
        let (is_valid, success) = match path.as_str() {
            SLACK_PATH => (suits_slack(&body), StatusCode::OK),
            "/v2/enqueue" => (suits_pagerduty(&body), StatusCode::ACCEPTED),
            "/hook" => (header("webhook-signature") == signature(&signed), StatusCode::NO_CONTENT),
            _ => (true, StatusCode::OK),
        };
        if !is_valid || header("content-type") != "application/json" {
            return StatusCode::BAD_REQUEST.into_response();
        }
        let answer = {
            let mut script = self.script.lock();
            if script.len() > 1 { script.pop_front().unwrap() } else { script[0] }
        };
        let is_taken = matches!(answer, Answer::Take);
        self.heard.lock().push(Heard { path, id, body, at: Instant::now(), is_taken });
        match answer {
            Answer::Take => success.into_response(),
            // As some servers do, it quotes the request, secrets and all.
            Answer::Fail => (StatusCode::BAD_GATEWAY, format!("POST {uri} {raw}")).into_response(),
            Answer::RetryAfter(wait) => {
                (StatusCode::TOO_MANY_REQUESTS, [("retry-after", wait)]).into_response()
            }
            Answer::Hang => std::future::pending().await,
        }
    }
}

fn signature(content: &str) -> String {
    use base64::prelude::*;
    let mac = Hmac::<sha2::Sha256>::new_from_slice(b"012345678901234567890123").unwrap();
    format!("v1,{}", BASE64_STANDARD.encode(mac.chain_update(content).finalize().into_bytes()))
}

fn fits(value: &Value, most: usize) -> bool {
    value.as_str().is_some_and(|text| (1..=most).contains(&text.chars().count()))
}

fn suits_slack(message: &Value) -> bool {
    let suits = |block: &Value| match text(&block["type"]).as_str() {
        "header" => block["text"]["type"] == "plain_text" && fits(&block["text"]["text"], 150),
        "section" => fits(&block["text"]["text"], 3000),
        _ => false,
    };
    let blocks = message["blocks"].as_array().unwrap();
    fits(&message["text"], 40_000) && blocks.len() <= 50 && blocks.iter().all(suits)
}

fn suits_pagerduty(event: &Value) -> bool {
    let payload = &event["payload"];
    let is_trigger = event["event_action"] == "trigger"
        && fits(&payload["summary"], 1024)
        && fits(&payload["source"], 255)
        && ["critical", "error", "warning", "info"].iter().any(|it| payload["severity"] == *it);
    event["routing_key"] == ROUTING_KEY
        && fits(&event["dedup_key"], 255)
        && event.to_string().len() <= 512_000
        && (is_trigger || event["event_action"] == "resolve")
}
