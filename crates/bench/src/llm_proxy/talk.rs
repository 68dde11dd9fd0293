//! The requests. No two are alike, so no run looks stuck and no cache helps.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::plane::http_client;
use crate::workload::{self, TOOL, words};

pub const MODEL: &str = "gpt-4o-mini";
const RESULT_BYTES: usize = 3800;
/// With their calls they make 400 KB.
const EARLIER_RESULTS: usize = 96;

pub struct Target {
    pub http: reqwest::Client,
    pub url: String,
    pub key: String,
    pub names_runs: bool,
}

impl Target {
    pub fn new(base: &str, key: &str) -> Result<Self> {
        let url = format!("{base}/chat/completions");
        Ok(Self { http: http_client()?, url, key: key.into(), names_runs: false })
    }

    pub async fn ask_anew(&self) -> Result<Duration> {
        let body = json!({ "model": MODEL, "messages": [prompt()] });
        Ok(timed(self.request(&fresh_id(), body.to_string())).await?.0)
    }

    /// Returns once its first event has come.
    pub async fn open_stream(&self) -> Result<reqwest::Response> {
        let body = json!({ "model": MODEL, "messages": [prompt()], "stream": true });
        let mut stream =
            self.request(&fresh_id(), body.to_string()).send().await?.error_for_status()?;
        stream.chunk().await?.context("the stream has ended")?;
        Ok(stream)
    }

    fn request(&self, run: &str, body: String) -> RequestBuilder {
        let request = self.http.post(&self.url).bearer_auth(&self.key).body(body);
        let request = request.header("content-type", "application/json");
        if self.names_runs { request.header("x-fleetward-run", run) } else { request }
    }
}

pub struct Conversation {
    run: String,
    /// Its messages, with commas between.
    written: String,
    wants_calls: bool,
}

impl Conversation {
    pub fn new(wants_calls: bool) -> Self {
        let mut conversation = Self { run: fresh_id(), written: prompt().to_string(), wants_calls };
        (0..EARLIER_RESULTS).for_each(|_| conversation.add_step(&tool_call()));
        conversation
    }

    pub async fn go_on(&mut self, target: &Target) -> Result<Duration> {
        let tool = json!({ "type": "function", "function": { "name": TOOL, "parameters": { "type": "object" } } });
        let tools = if self.wants_calls { format!(r#","tools":[{tool}]"#) } else { String::new() };
        let body = format!(r#"{{"model":"{MODEL}","messages":[{}]{tools}}}"#, self.written);
        let (wait, mut answer) = timed(target.request(&self.run, body)).await?;
        let call =
            if self.wants_calls { answer["choices"][0]["message"].take() } else { tool_call() };
        self.add_step(&call);
        Ok(wait)
    }

    fn add_step(&mut self, call: &Value) {
        let (id, content) = (&call["tool_calls"][0]["id"], words(&mut Rng::new(), RESULT_BYTES));
        let result = json!({ "role": "tool", "tool_call_id": id, "content": content });
        self.written += &format!(",{call},{result}");
    }
}

pub fn tool_call() -> Value {
    let function =
        json!({ "name": TOOL, "arguments": workload::args(&mut Rng::new()).to_string() });
    let call = json!({ "id": fresh_id(), "type": "function", "function": function });
    json!({ "role": "assistant", "content": null, "tool_calls": [call] })
}

fn prompt() -> Value {
    json!({ "role": "user", "content": words(&mut Rng::new(), 950) })
}

fn fresh_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

async fn timed(request: RequestBuilder) -> Result<(Duration, Value)> {
    let started = Instant::now();
    let response = request.send().await?;
    let (status, body) = (response.status(), response.text().await?);
    let wait = started.elapsed();
    ensure!(status.is_success(), "a healthy request got {status}: {body}");
    Ok((wait, serde_json::from_str(&body)?))
}
