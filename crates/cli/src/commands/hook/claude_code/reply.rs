//! An answer in Claude Code's words. It is never `allow`, which would skip the user's own rules.

use serde_json::{Value, json};

use super::input::HookEvent;
use crate::commands::hook::{Action, Answer};

pub fn to(event: HookEvent, Answer { action, steers }: Answer) -> Value {
    let signed = |text: &str| Value::from(format!("Fleetward: {text}"));
    let (mut reply, mut specific) = (json!({}), json!({}));
    if let Action::Stop(reason) = &action {
        reply = json!({ "continue": false, "stopReason": signed(reason) });
    }
    let decision = |decision, reason| json!({ "permissionDecision": decision, "permissionDecisionReason": signed(reason) });
    match (&action, event) {
        (Action::Ask(reason), HookEvent::PreToolUse) => specific = decision("ask", reason),
        (Action::Refuse(reason) | Action::Stop(reason), HookEvent::PreToolUse) => {
            specific = decision("deny", reason);
        }
        (Action::Ask(problem) | Action::Refuse(problem), _) => {
            reply["systemMessage"] = signed(problem);
        }
        (Action::Proceed | Action::Stop(_), _) => {}
    }
    if !steers.is_empty() {
        specific["additionalContext"] = signed(&steers.join("\n"));
    }
    if specific != json!({}) {
        specific["hookEventName"] = json!(event);
        reply["hookSpecificOutput"] = specific;
    }
    reply
}
