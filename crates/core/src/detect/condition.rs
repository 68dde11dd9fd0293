//! A CEL condition over a run's figures, checked when the configuration is read.

use std::fmt;
use std::sync::Arc;

use cel::{Context, Program, Value};
use serde::{Deserialize, Deserializer};

use crate::cel::{ENV, deserialize_condition};

/// What a condition can ask about. `docs/detectors.md` defines each.
#[derive(Debug, Default)]
pub(super) struct Figures<'a> {
    pub(super) steps: u32,
    pub(super) seconds: u64,
    pub(super) tokens: u64,
    pub(super) dollars: f64,
    pub(super) window_tokens: u64,
    pub(super) window_dollars: f64,
    pub(super) window_calls: u64,
    pub(super) recent_failures: u32,
    pub(super) recent_repeats: u32,
    pub(super) quality: Option<f64>,
    pub(super) depth: usize,
    pub(super) tool: &'a str,
    pub(super) model: &'a str,
    pub(super) failed: bool,
}

impl Figures<'_> {
    fn named(&self) -> [(&'static str, Value); 14] {
        let int = |count: u64| Value::Int(count.try_into().unwrap_or(i64::MAX));
        [
            ("steps", int(self.steps.into())),
            ("seconds", int(self.seconds)),
            ("tokens", int(self.tokens)),
            ("dollars", self.dollars.into()),
            ("window_tokens", int(self.window_tokens)),
            ("window_dollars", self.window_dollars.into()),
            ("window_calls", int(self.window_calls)),
            ("recent_failures", int(self.recent_failures.into())),
            ("recent_repeats", int(self.recent_repeats.into())),
            ("quality", self.quality.map_or(Value::Null, Value::from)),
            ("depth", int(self.depth as u64)),
            ("tool", self.tool.into()),
            ("model", self.model.into()),
            ("failed", self.failed.into()),
        ]
    }

    pub(super) fn context(&self) -> Context<'static, 'static> {
        let mut context = Context::with_env(Arc::clone(&ENV));
        for (name, value) in self.named() {
            context.add_variable_from_value(name, value);
        }
        context
    }
}

#[derive(Clone, Debug)]
pub struct Condition {
    source: String,
    program: Arc<Program>,
}

impl Condition {
    /// One that cannot be worked out, such as one about an unknown quality, does not hold.
    pub(super) fn holds(&self, figures: &Context<'_, '_>) -> bool {
        self.program.execute(figures) == Ok(Value::Bool(true))
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.source.trim())
    }
}

impl std::str::FromStr for Condition {
    type Err = String;

    fn from_str(source: &str) -> Result<Self, String> {
        let program = ENV.compile(source).map_err(|errors| {
            let first = errors.errors.first().map(|error| error.msg.as_str());
            format!("the condition is not valid CEL: {}", first.unwrap_or_default())
        })?;
        // No figure is zero, so that a division by one of them works.
        let sample = Figures {
            steps: 7,
            seconds: 11,
            tokens: 13,
            window_tokens: 5,
            window_calls: 3,
            recent_failures: 2,
            recent_repeats: 1,
            quality: Some(0.5),
            depth: 1,
            ..Figures::default()
        };
        let names = sample.named().map(|(name, _)| name);
        let references = program.references();
        let mut variables = references.variables();
        // A macro such as `exists` brings in variables of its own.
        let has_macro = variables.iter().any(|name| name.starts_with('@'));
        variables.retain(|name| !has_macro && !names.contains(name));
        if let Some(unknown) = variables.iter().min() {
            return Err(format!(
                "unknown variant `{unknown}`, expected one of {}",
                names.join(", ")
            ));
        }
        match program.execute(&sample.context()) {
            Ok(Value::Bool(_)) => Ok(Self { source: source.to_owned(), program: program.into() }),
            Ok(_) => Err("the condition must come out as true or false".to_owned()),
            Err(error) => Err(format!("the condition cannot be worked out: {error}")),
        }
    }
}

impl<'de> Deserialize<'de> for Condition {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserialize_condition(deserializer, "steps > 200")
    }
}
