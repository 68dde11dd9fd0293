//! What a tool's response says, as the plane records it.

use fleetward_proto::{Event, Json};
use serde_json::Value;

use super::catalog::Tool;
use super::message::Message;
use crate::json;

/// The outcome's own fields. `tool` is given if its output schema is to be tested.
pub fn of(response: &Message, tool: Option<&Tool>) -> Event {
    let outcome = |ok, result| Event { ok: Some(ok), result: Some(result), ..Event::default() };
    if let Some(error) = response.error() {
        return outcome(false, failure(error));
    }
    let ok = response.field("isError") != Some("true");
    let (content, structured) = (content(response), response.field("structuredContent"));
    let parsed = structured.and_then(json::value);
    let result = match (structured, &parsed) {
        (Some(text), Some(value)) if repeats(&content, value) => Json { text: text.to_owned() },
        (Some(text), _) => {
            let both = format!(r#"{{"content":{},"structuredContent":{text}}}"#, content.text);
            readable(&both)
        }
        (None, _) => content,
    };
    let has_output = ok && structured.or(response.field("content")).is_some();
    let violation = tool.filter(|_| has_output).and_then(|it| it.output_violation(parsed.as_ref()));
    Event { schema_violation: violation.unwrap_or_default(), ..outcome(ok, result) }
}

/// Servers should repeat structured content as text. What says no more than that is kept once.
fn repeats(content: &Json, structured: &Value) -> bool {
    let Some(text) = json::string(&content.text) else { return false };
    let mut members = structured.as_object().into_iter().flatten();
    text.is_empty()
        || members.any(|(_, member)| *member == *text)
        || json::value(&text).as_ref() == Some(structured)
}

/// The plane would reject what is nested too deeply, so that goes as a string.
pub fn readable(text: &str) -> Json {
    json::value(text).map_or_else(|| Json::string(text), |_| Json { text: text.to_owned() })
}

/// The message comes first, since detectors judge a failure by how it opens.
fn failure(error: &str) -> Json {
    let parsed = json::value(error).unwrap_or_default();
    let Some(message) = parsed["message"].as_str() else { return Json::string(error) };
    let data = parsed.get("data").map(|data| format!(": {data}")).unwrap_or_default();
    Json::string(&format!("{message} (JSON-RPC {}){data}", parsed["code"]))
}

/// Plain text where it can be. A response with no content, such as a task's handle, goes whole.
fn content(response: &Message) -> Json {
    let content = response.field("content").unwrap_or(&response.text);
    let Some(parsed) = json::value(content) else { return Json::string(content) };
    let texts = parsed.as_array().and_then(|blocks| {
        blocks
            .iter()
            .map(|block| block.get("text").and_then(Value::as_str))
            .collect::<Option<Vec<_>>>()
    });
    texts.map_or_else(|| Json { text: content.to_owned() }, |texts| Json::string(&texts.join("\n")))
}
