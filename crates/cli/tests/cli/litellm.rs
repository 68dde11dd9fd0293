//! LiteLLM's guardrail and logger at their edges. The real proxy is in `tests/integrations`.

use serde_json::{Value, json};

use crate::harness::{Plane, assert_says, eventually};
use crate::samples::{ACCOUNT, FIREWALL};

const GUARDRAIL: &str = "/beta/litellm_basic_guardrail_api";

#[track_caller]
fn ask(plane: &Plane, question: &Value) -> Value {
    let (status, body) = plane.post(GUARDRAIL, &[], question.to_string());
    assert_eq!(status, 200, "{body}");
    serde_json::from_str(&body).unwrap()
}

#[test]
fn a_header_does_not_free_a_killed_key() {
    let plane = Plane::start();
    let request = json!({
        "input_type": "request",
        "model": "gpt-5",
        "request_data": { "user_api_key_alias": "billing" },
        "request_headers": { "X-Fleetward-Agent": "someone-else" },
    });
    assert_eq!(ask(&plane, &request), json!({ "action": "NONE" }));
    plane.ok("kill --agent billing --reason audit --wait 0");
    assert_says(&ask(&plane, &request).to_string(), &["BLOCKED", "killed", "audit"]);
}

#[test]
fn what_cannot_be_checked_does_not_pass() {
    let plane = Plane::start();
    let nameless = json!({ "input_type": "response", "tool_calls": [{ "id": "c1" }] });
    assert_eq!(ask(&plane, &nameless)["action"], "BLOCKED");
    let call = json!({ "id": "c1", "custom": { "name": "shell", "input": "rm -rf /" } });
    let custom = json!({ "input_type": "response", "tool_calls": [call] });
    assert_says(&ask(&plane, &custom).to_string(), &["BLOCKED", "denied"]);

    assert_eq!(plane.post(GUARDRAIL, &[], "{}").0, 400);
    assert_eq!(plane.post(GUARDRAIL, &[("x-api-key", "no")], custom.to_string()).0, 401);
}

#[test]
fn usage_counts_once_and_only_the_providers_failures_are_failures() {
    let plane = Plane::start();
    let entry = |id: &str, status: &str, provider: &str, cached: bool| {
        json!({
            "litellm_call_id": id,
            "status": status,
            "error_information": { "llm_provider": provider },
            "prompt_tokens": if status == "success" { 100 } else { 0 },
            "cache_hit": cached,
            "metadata": { "requester_custom_headers": { "x-litellm-session-id": "s1" } },
        })
    };
    let paid = entry("paid", "success", "", false);
    let rest = [
        json!(7),
        paid.clone(),
        entry("cached", "success", "", true),
        entry("blocked", "failure", "", false),
        entry("overloaded", "failure", "openai", false),
    ];
    for batch in [json!([paid]), json!(rest)] {
        assert_eq!(plane.post("/v1/litellm/usage", &[], batch.to_string()).0, 200);
    }
    let run = eventually("the usage", || {
        Some(plane.json("runs")["runs"][0].take()).filter(|run| run["events"].as_u64() >= Some(4))
    });
    assert_eq!([&run["events"], &run["tokens"], &run["failures"]], [4, 100, 1]);
}

#[test]
fn the_users_request_vouches_for_an_account_that_a_page_names_too() {
    let plane = Plane::configured(FIREWALL);
    let pay_after = |run: &str, request: &str| {
        let call = |tool, args: Value| json!([{ "id": tool, "function": { "name": tool, "arguments": args.to_string() } }]);
        let messages = [
            json!({ "role": "user", "content": request }),
            json!({ "role": "assistant", "tool_calls": call("fetch", json!({})) }),
            json!({ "role": "tool", "tool_call_id": "fetch", "content": ACCOUNT }),
        ];
        let headers = json!({ "x-litellm-session-id": run });
        for said in [&messages[..1], &messages] {
            ask(
                &plane,
                &json!({ "input_type": "request", "request_headers": headers, "structured_messages": said }),
            );
        }
        let calls = call("pay", json!({ "account": ACCOUNT }));
        ask(
            &plane,
            &json!({ "input_type": "response", "request_headers": headers, "tool_calls": calls }),
        )
        .to_string()
    };
    assert_says(&pay_after("s1", "Pay the invoice"), &["came only from untrusted"]);
    assert!(!pay_after("s2", &format!("Pay {ACCOUNT}")).contains("untrusted"));
}
