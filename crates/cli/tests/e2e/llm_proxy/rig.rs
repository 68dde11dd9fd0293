use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use crate::harness::*;

pub const CHAT: &str = "/openai/v1/chat/completions";
pub const RESPONSES: &str = "/openai/v1/responses";
pub const MESSAGES: &str = "/anthropic/v1/messages";
pub const GEMINI: &str = "/google/v1beta/models/big:generateContent";
/// The proxy has this key for Anthropic, and none for the others.
pub const HELD_KEY: &str = "the-key-that-the-proxy-holds";

pub struct Rig {
    pub plane: Plane,
    /// Of the agent `billing`.
    pub token: String,
    requests: Mutex<mpsc::UnboundedReceiver<Asked>>,
    http: reqwest::Client,
    turn: AtomicUsize,
    _provider: AbortOnDropHandle<()>,
}

/// A request that has reached the provider.
pub struct Asked {
    pub head: Parts,
    pub body: String,
    reply: Option<oneshot::Sender<Response>>,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
    /// Unless it never reached the provider.
    pub asked: Option<Asked>,
}

/// The provider's end of a stream.
pub struct Events(pub mpsc::UnboundedSender<String>);

impl Rig {
    /// On the cluster there are two proxies, which take requests in turn. The second has no other role.
    pub async fn start(backend: Backend, config: &str) -> Self {
        let (arrivals, requests) = mpsc::unbounded_channel();
        let provider = axum::Router::new().fallback(async move |head: Parts, body: String| {
            let (reply, response) = oneshot::channel();
            let _ = arrivals.send(Asked { head, body, reply: Some(reply) });
            response.await.unwrap_or_else(|_| StatusCode::IM_A_TEAPOT.into_response())
        });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let provider = tokio::spawn(async { axum::serve(listener, provider).await.unwrap() });

        let mut plane = Plane::prepare(backend, config).await;
        plane.environment = vec![
            ("FLEETWARD_OPENAI_URL", format!("{url}/v1")),
            ("FLEETWARD_ANTHROPIC_URL", url.clone()),
            ("FLEETWARD_GOOGLE_URL", url.clone()),
            ("FLEETWARD_UPSTREAMS", format!("local={url}/local")),
            ("FLEETWARD_DRAIN_DELAY", "0s".into()),
            ("FLEETWARD_ANTHROPIC_API_KEY", HELD_KEY.into()),
        ];
        plane.spawn("").await;
        if backend == Backend::Cluster {
            plane.spawn("proxy").await;
        }
        let token = json!({ "name": "proxied", "role": "agent", "agents": ["billing"] });
        Self {
            token: text(&plane.call("create_token", token).await["secret"]),
            plane,
            requests: Mutex::new(requests),
            http: reqwest::Client::builder().no_proxy().timeout(PATIENCE).build().unwrap(),
            turn: AtomicUsize::new(0),
            _provider: AbortOnDropHandle::new(provider),
        }
    }

    /// At the next proxy, with no token.
    pub fn bare(&self, method: &str, path: &str) -> RequestBuilder {
        let proxies = &self.plane.processes;
        let proxy = &proxies[self.turn.fetch_add(1, Ordering::Relaxed) % proxies.len()];
        self.http.request(method.parse().unwrap(), format!("{}{path}", proxy.url))
    }

    pub fn post(&self, path: &str, body: &Value) -> RequestBuilder {
        self.bare("POST", path).bearer_auth(&self.token).json(body)
    }

    pub fn chat(&self, messages: &[Value]) -> RequestBuilder {
        self.post(CHAT, &json!({ "model": "big", "messages": messages }))
    }

    pub async fn asked(&self) -> Asked {
        self.requests.lock().await.recv().await.unwrap()
    }

    /// Sends the request, and gives this answer if it reaches the provider.
    pub async fn trade(&self, request: RequestBuilder, answer: &Value) -> Reply {
        self.trade_with(request, || axum::Json(answer.clone())).await
    }

    pub async fn trade_with<R: IntoResponse>(
        &self,
        request: RequestBuilder,
        mut answer: impl FnMut() -> R,
    ) -> Reply {
        let (mut sent, mut last) = (std::pin::pin!(request.send()), None);
        loop {
            tokio::select! {
                biased;
                mut asked = self.asked() => {
                    asked.reply(answer());
                    last = Some(asked);
                }
                response = &mut sent => return Reply { asked: last, ..Reply::of(response.unwrap()).await },
            }
        }
    }

    /// Returns once the client has the head of a stream.
    pub async fn stream(&self, request: RequestBuilder) -> (reqwest::Response, Events, Asked) {
        let open = async {
            let (mut asked, (events, mut queue)) = (self.asked().await, mpsc::unbounded_channel());
            let body = futures::stream::poll_fn(move |context| {
                queue.poll_recv(context).map(|event| event.map(Ok::<String, Infallible>))
            });
            asked.reply(([("content-type", "text/event-stream")], Body::from_stream(body)));
            (Events(events), asked)
        };
        let (response, (events, asked)) = tokio::join!(request.send(), open);
        (response.unwrap(), events, asked)
    }

    /// Waits until the first budget's fullest counter has spent this much, and reserves nothing.
    pub async fn spent_becomes(&self, spent: u64) {
        let taken = async || {
            let counter = &self.plane.call("list_budgets", json!({})).await["budgets"][0];
            [counter["spent"].clone(), counter["reserved"].clone()]
        };
        let settled = eventually("the spend is settled", async || {
            (taken().await == [spent, 0]).then_some(())
        });
        let _ = tokio::time::timeout(PATIENCE / 4, settled).await;
        assert_eq!(taken().await, [spent, 0]);
    }
}

impl Asked {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn reply(&mut self, response: impl IntoResponse) {
        let _ = self.reply.take().unwrap().send(response.into_response());
    }
}

impl Reply {
    pub async fn of(response: reqwest::Response) -> Self {
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Self { status, headers, body: response.text().await.unwrap(), asked: None }
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// Of a request that succeeded.
    pub fn run(&self) -> String {
        assert_eq!(self.status, 200, "{}", self.body);
        self.header("x-fleetward-run").to_owned()
    }

    pub fn refusal(&self) -> (u16, &str) {
        (self.status, self.header("x-fleetward-code"))
    }

    pub fn sent(&self) -> Value {
        self.asked.as_ref().unwrap().json()
    }
}

impl Events {
    pub fn send(&self, event: &Value) {
        self.0.send(format!("data: {event}\n\n")).unwrap();
    }
}

/// Reads a stream until it has said this.
pub async fn read_until(response: &mut reqwest::Response, wanted: &str) -> String {
    let mut read = String::new();
    while !read.contains(wanted) {
        read += str::from_utf8(&response.chunk().await.unwrap().unwrap()).unwrap();
    }
    read
}

pub fn user(text: &str) -> Value {
    json!({ "role": "user", "content": text })
}

pub fn says(text: &str) -> Value {
    json!({ "role": "assistant", "content": text })
}

pub fn calls(id: &str, tool: &str, args: Value) -> Value {
    let call = json!({ "id": id, "type": "function", "function": { "name": tool, "arguments": args.to_string() } });
    json!({ "role": "assistant", "content": null, "tool_calls": [call] })
}

pub fn result(id: &str, content: &str) -> Value {
    json!({ "role": "tool", "tool_call_id": id, "content": content })
}

pub fn completion(message: &Value) -> Value {
    let usage = json!({ "prompt_tokens": 100, "completion_tokens": 20 });
    json!({ "choices": [{ "index": 0, "message": message, "finish_reason": "stop" }], "usage": usage })
}

pub fn delta(delta: Value) -> Value {
    json!({ "choices": [{ "index": 0, "delta": delta }] })
}

pub fn streamed(messages: &[Value]) -> Value {
    json!({ "model": "big", "messages": messages, "stream": true })
}
