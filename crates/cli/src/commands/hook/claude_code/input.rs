//! What Claude Code sends, as an event. A session is a run, and each subagent a child of it.

use std::collections::BTreeMap;

use fleetward_core::{admit, digest, ids};
use fleetward_proto::{Event, EventKind, Identity, Json, Lineage, Timestamp};
use serde::{Deserialize, Serialize};

/// The host's tools that change nothing outside the session. `WebFetch` is left out, since an
/// address can carry data away.
const READING_TOOLS: &[&str] = &[
    "AskUserQuestion",
    "CronList",
    "Glob",
    "Grep",
    "ListMcpResourcesTool",
    "Read",
    "ReadMcpResourceTool",
    "TaskGet",
    "TaskList",
    "ToolSearch",
    "WebSearch",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HookEvent {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PostToolUse,
    PostToolUseFailure,
    SubagentStart,
    SubagentStop,
    SessionEnd,
    #[serde(other)]
    Other,
}

impl HookEvent {
    pub const HANDLED: [Self; 8] = [
        Self::SessionStart,
        Self::UserPromptSubmit,
        Self::PreToolUse,
        Self::PostToolUse,
        Self::PostToolUseFailure,
        Self::SubagentStart,
        Self::SubagentStop,
        Self::SessionEnd,
    ];

    /// Which event this is, even if the rest of it is wrong.
    pub fn of(json: &[u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Named {
            hook_event_name: HookEvent,
        }
        serde_json::from_slice(json).ok().map(|Named { hook_event_name }| hook_event_name)
    }
}

/// Free text is left as `Json`: JavaScript can write half an emoji, which is no Rust string.
#[derive(Deserialize)]
pub struct Input {
    pub hook_event_name: HookEvent,
    session_id: String,
    cwd: Option<String>,
    permission_mode: Option<String>,
    /// Only inside a subagent.
    agent_id: Option<String>,
    agent_type: Option<String>,
    source: Option<String>,
    prompt: Option<Json>,
    tool_name: Option<String>,
    tool_use_id: Option<String>,
    tool_input: Option<Json>,
    tool_response: Option<Json>,
    error: Option<Json>,
    is_interrupt: Option<bool>,
    duration_ms: Option<f64>,
}

impl Input {
    pub fn parse(json: &[u8]) -> Result<Self, String> {
        // The parser quotes the value at fault, which may be a secret.
        let input: Self =
            serde_json::from_slice(json).map_err(|error| admit::note(error.to_string()))?;
        let required = |field, value| admit::required(field, value).map_err(|it| it.reason);
        required("session_id", &input.session_id)?;
        if input.hook_event_name == HookEvent::PreToolUse {
            required("tool_name", input.tool_name.as_deref().unwrap_or_default())?;
            input.tool_input.as_ref().ok_or("`tool_input` is missing")?;
        }
        Ok(input)
    }

    /// Whether the session's mode is one in which somebody expects to be asked.
    pub fn may_prompt(&self) -> bool {
        !matches!(self.permission_mode.as_deref(), Some("dontAsk" | "bypassPermissions"))
    }

    /// `None` if there is nothing to record.
    pub fn into_event(self, agent: Identity) -> Option<Event> {
        let session = Identity { run: self.session_id, ..agent };
        let (run, ancestors) = match self.agent_id {
            Some(subagent) => (format!("{}.{subagent}", session.run), vec![session.clone()]),
            None => (session.run, Vec::new()),
        };
        let tool = self.tool_name.unwrap_or_default();
        let mut event = Event {
            agent: session.agent,
            labels: session.labels,
            run,
            lineage: Some(Lineage { ancestors }),
            call_id: self.tool_use_id.unwrap_or_default(),
            args: self.tool_input.map(|input| without_caption(&tool, input)),
            read_only: READING_TOOLS.contains(&&*tool),
            duration_ms: self.duration_ms.unwrap_or(0.0) as u32,
            tool,
            ..Event::default()
        };
        let kind = match self.hook_event_name {
            HookEvent::SessionStart if self.source.as_deref() == Some("compact") => return None,
            HookEvent::SessionStart => EventKind::RunStarted,
            HookEvent::SubagentStart => {
                event.goal = self.agent_type.unwrap_or_default();
                EventKind::RunStarted
            }
            // Not a message: a person who says "go on" many times is no loop.
            HookEvent::UserPromptSubmit => {
                let prompt = self.prompt.and_then(|json| serde_json::from_str(&json.text).ok());
                event.goal = prompt.unwrap_or_default();
                // The host also submits its own wake-ups and other agents' messages.
                let is_asked = matches!(self.source.as_deref(), None | Some("user" | "sdk"));
                if is_asked && event.ancestors().is_empty() {
                    event.tool = digest::PROMPT.into();
                }
                EventKind::Custom
            }
            HookEvent::PreToolUse => {
                event.working_folder = self.cwd.unwrap_or_default();
                EventKind::ToolCall
            }
            HookEvent::PostToolUse => {
                (event.ok, event.result) = (Some(true), self.tool_response);
                EventKind::ToolResult
            }
            // A person's interruption is not the agent's failure.
            HookEvent::PostToolUseFailure if self.is_interrupt == Some(true) => {
                event.result = Some(Json::string("interrupted by the user"));
                EventKind::ToolResult
            }
            HookEvent::PostToolUseFailure => {
                (event.ok, event.result) = (Some(false), self.error);
                EventKind::ToolResult
            }
            HookEvent::SubagentStop | HookEvent::SessionEnd => EventKind::RunEnded,
            HookEvent::Other => return None,
        };
        let occasion = match &*event.call_id {
            "" => format!("{} {}", Timestamp::now(), std::process::id()),
            call => call.to_owned(),
        };
        let id = ids::derive("evt", &[&occasion, kind.as_str_name()]);
        Some(Event { id, kind: kind.into(), ..event })
    }
}

/// The model words a command's `description` anew each time, and an approval covers one exact call.
fn without_caption(tool: &str, input: Json) -> Json {
    let stripped = || {
        let mut fields: BTreeMap<String, Json> = serde_json::from_str(&input.text).ok()?;
        fields.remove("description")?;
        serde_json::to_string(&fields).ok()
    };
    let text = matches!(tool, "Bash" | "PowerShell").then(stripped).flatten();
    text.map_or(input, |text| Json { text })
}
