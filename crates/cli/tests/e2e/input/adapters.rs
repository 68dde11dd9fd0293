//! The ways in that stand between an agent and something else: the hook and the proxies.

use std::process::Stdio;

use axum::Json;
use rustix::process::Pid;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::time::timeout;

use super::ways_in::{QUICK, expect, list, nested, post};
use crate::harness::*;

/// An MCP server and a model provider, which both answer with a NUL.
pub async fn upstream() -> String {
    let answer = async |body: String| {
        let id = serde_json::from_str::<Value>(&body).unwrap_or_default()["id"].take();
        let result = json!({ "tools": [], "content": [{ "type": "text", "text": "a\0b" }] });
        let choice = json!({ "index": 0, "message": { "role": "assistant", "content": "a\0b" } });
        Json(json!({ "jsonrpc": "2.0", "id": id, "result": result, "choices": [choice] }))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    url
}

fn start(plane: &Plane, args: &[&str]) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fleetward"));
    command.args(args).env_clear().env("HOME", plane.folder.path());
    command.env("FLEETWARD_URL", plane.url()).env("FLEETWARD_TOKEN", ADMIN_TOKEN);
    let child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    cap_memory(Pid::from_raw(child.id().unwrap().cast_signed()).unwrap());
    child
}

pub async fn llm(plane: &Plane) {
    let chat = |model: &str, messages: &str| {
        format!(r#"{{"model": {}, "messages": {messages}}}"#, json!(model))
    };
    let said = json!([{ "role": "user", "content": "a\0b" }]).to_string();
    for (body, status, cause) in [
        (" ".repeat((64 << 20) + 1), 413, "over 67108864 bytes"),
        (chat("small", &list("{}", 1_000_001)), 413, "objects and lists"),
        (nested(100_000), 400, "JSON object"),
        ("{\"model\": \0".into(), 400, "JSON object"),
        (chat("a\0b", &said), 400, "NUL"),
        (chat("small", &nested(100_000)), 200, ""),
        (chat("small", &said), 200, ""),
    ] {
        let request = post(plane, "/openai/v1/chat/completions", body);
        expect(request.header("x-fleetward-agent", "proxied"), status, cause).await;
    }
}

pub async fn hook(plane: &Plane) {
    let call = |session: &str, input: &str| {
        let session = json!(session);
        format!(
            r#"{{"hook_event_name": "PreToolUse", "session_id": {session}, "tool_name": "Read", "tool_input": {input}}}"#
        )
    };
    for (input, refusal) in [
        (call("hooked", r#"{"file_path": "a\u0000b"}"#), None),
        (call("a\0b", "{}"), Some("NUL")),
        (call("hooked", &nested(100_000)), Some("127 levels")),
        (call("hooked", &json!("x".repeat(5 << 20)).to_string()), Some("Fleetward")),
        (" ".repeat(64 << 20), Some("over 67108864 bytes")),
        ("{\"hook_event_name\": \0".into(), Some("cannot be read")),
    ] {
        let mut hook = start(plane, &["hook", "claude-code", "--deadline", "50s"]);
        hook.stdin.take().unwrap().write_all(input.as_bytes()).await.unwrap();
        let output = timeout(QUICK, hook.wait_with_output()).await.unwrap().unwrap();
        assert!(output.status.success(), "{input:.100}");
        let answer: Value = serde_json::from_slice(&output.stdout).unwrap();
        let answer = &answer["hookSpecificOutput"];
        assert_eq!(answer["permissionDecision"] == "deny", refusal.is_some(), "{answer}");
        assert!(refusal.is_none_or(|cause| answer.to_string().contains(cause)), "{answer}");
    }
}

/// One session, which outlives it all.
pub async fn mcp(plane: &Plane, upstream: &str) {
    let mut proxy = start(plane, &["mcp", "--upstream", upstream]);
    let mut requests = proxy.stdin.take().unwrap();
    let mut answers = BufReader::new(proxy.stdout.take().unwrap()).lines();
    let call = |tool: &str, args: &str| {
        let tool = json!(tool);
        format!(
            r#"{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {{"name": {tool}, "arguments": {{"a": {args}}}}}}}"#
        )
    };
    for (line, goes_through) in [
        ("x".repeat((32 << 20) + 1), false),
        (nested(100_000), false),
        ("{\"id\": \0".into(), false),
        (call("a\0b", "1"), false),
        (call("read", &nested(100_000)), false),
        (call("read", &json!("x".repeat(4 << 20)).to_string()), false),
        (call("read", r#""a\u0000b""#), true),
    ] {
        requests.write_all(format!("{line}\n").as_bytes()).await.unwrap();
        let answer = timeout(QUICK, answers.next_line()).await.unwrap().unwrap().unwrap();
        let is_refusal = answer.contains("\"error\"") || answer.contains("\"isError\":true");
        let is_the_servers = answer.contains("\"choices\"");
        assert_eq!(
            (is_the_servers, is_refusal),
            (goes_through, !goes_through),
            "{line:.100}: {answer:.300}"
        );
    }
}
