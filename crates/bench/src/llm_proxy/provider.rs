//! A provider on loopback that answers at once, or opens a stream and then says no more.

use std::convert::Infallible;

use anyhow::Result;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use futures::StreamExt;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::talk::{MODEL, tool_call};
use crate::workload::words;

pub struct Provider {
    pub address: String,
    pub url: String,
    _server: JoinSet<std::io::Result<()>>,
}

impl Provider {
    pub async fn start() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let (address, mut server) = (listener.local_addr()?.to_string(), JoinSet::new());
        let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        server.spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        Ok(Self { url: format!("http://{address}/v1"), address, _server: server })
    }
}

async fn answer(request: String) -> Response {
    let said = json!({ "role": "assistant", "content": words(&mut fastrand::Rng::new(), 200) });
    let wrap = |object: &str, choice: Value| json!({ "id": "chatcmpl-1", "object": object, "created": 1, "model": MODEL, "choices": [choice] });
    if request.contains(r#""stream":"#) {
        let chunk = wrap("chat.completion.chunk", json!({ "index": 0, "delta": said }));
        let events = futures::stream::iter([Ok::<_, Infallible>(format!("data: {chunk}\n\n"))]);
        let body = Body::from_stream(events.chain(futures::stream::pending()));
        return ([("content-type", "text/event-stream")], body).into_response();
    }
    let message = if request.contains(r#""tools":"#) { tool_call() } else { said };
    let mut whole =
        wrap("chat.completion", json!({ "index": 0, "message": message, "finish_reason": "stop" }));
    whole["usage"] = json!({ "prompt_tokens": 250, "completion_tokens": 50, "total_tokens": 300 });
    axum::Json(whole).into_response()
}
