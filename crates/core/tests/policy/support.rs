use fleetward_core::Config;
use fleetward_core::policy::{Judgement, RunMemory};
use fleetward_proto::{Event, EventKind, Severity, Verdict};
use serde_json::{Value, json};

/// One run under a policy, remembered as a gateway remembers it.
pub struct Run {
    pub config: Config,
    pub severity: Severity,
    pub memory: RunMemory,
}

impl Run {
    /// `policy` is what stands under that key.
    pub fn under(policy: &str) -> Self {
        let config = Config::parse("f.yaml", &file(policy)).unwrap_or_else(|it| panic!("{it}"));
        Self { config, severity: Severity::Active, memory: RunMemory::default() }
    }

    pub fn judge(&mut self, call: &Event, args: Value) -> Judgement {
        let policy = &self.config.policy;
        let judgement = policy.judge(call, &args, self.severity, &self.memory);
        if judgement.verdict == Verdict::Allow && policy.needs_memory(call) {
            policy.remember(&mut self.memory, call, &args);
        }
        judgement
    }

    /// The verdict and its rule, such as `hold risk`.
    pub fn ask(&mut self, call: &Event, args: Value) -> String {
        let Judgement { verdict, rule, .. } = self.judge(call, args);
        format!("{verdict} {rule}")
    }

    pub fn tool(&mut self, name: &str, args: Value) -> String {
        self.ask(&tool(name), args)
    }

    pub fn shell(&mut self, command: &str) -> String {
        self.tool("bash", json!({ "command": command }))
    }
}

pub fn tool(name: &str) -> Event {
    Event {
        kind: EventKind::ToolCall.into(),
        agent: "billing".into(),
        run: "r1".into(),
        tool: name.into(),
        ..Event::default()
    }
}

pub fn model(name: &str) -> Event {
    Event { kind: EventKind::ModelCall.into(), model: name.into(), ..tool("") }
}

pub fn error(policy: &str) -> String {
    Config::parse("f.yaml", &file(policy)).unwrap_err().to_string()
}

fn file(policy: &str) -> String {
    format!("policy:\n  {}\n", policy.trim_matches('\n').replace('\n', "\n  "))
}
