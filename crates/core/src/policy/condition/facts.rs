//! What a condition can ask about. A value borrows from the call, and is built when first read.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use cel::Context;
use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString,
};
use cel::common::value::{CowVal, Val};
use cel::context::VariableResolver;
use fleetward_proto::{BlastRadius, Named, Reversibility, Sensitivity, Severity};
use fleetward_risk::{Command, Effect};
use serde_json::Value;

use super::ENV;
use crate::policy::pattern::fold;
use crate::policy::{Call, is_model_call};

macro_rules! variables {
    ($($variant:ident $name:literal),+ $(,)?) => {
        /// `docs/policy.md` defines each.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(in crate::policy) enum Variable { $($variant),+ }

        impl Variable {
            pub(super) const NAMES: &[&str] = &[$($name),+];

            pub(super) fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }
    };
}

variables! {
    Kind "kind", Tool "tool", Args "args", Model "model", Provider "provider", State "state",
    WorkingFolder "working_folder", Commands "commands", Sql "sql", Unparsed "unparsed",
    Risk "risk", Effect "effect", Irreversible "irreversible",
    ChangesProduction "changes_production", Contract "contract", Severity "severity",
    Agent "agent", Version "version", Labels "labels", Run "run", EndUser "end_user",
}

pub(super) const COMMAND_FIELDS: [&str; 2] = ["program", "args"];
pub(super) const SQL_FIELDS: [&str; 2] = ["statements", "writes"];
pub(super) const CONTRACT_FIELDS: [&str; 5] =
    ["declared", "trust_level", "reversibility", "blast_radius", "sensitivity"];
const KINDS: [&str; 2] = ["tool_call", "model_call"];
const EFFECTS: [(Effect, &str); 6] = [
    (Effect::Read, "read"),
    (Effect::Write, "write"),
    (Effect::Send, "send"),
    (Effect::Pay, "pay"),
    (Effect::Operate, "operate"),
    (Effect::Destroy, "destroy"),
];

/// The only texts that a variable, or a field of the contract, can hold.
pub(super) fn choices(name: &str) -> Option<Vec<&'static str>> {
    fn names<T>(named: &[(T, &'static str)]) -> Vec<&'static str> {
        named.iter().map(|(_, name)| *name).collect()
    }
    Some(match name {
        "kind" => KINDS.to_vec(),
        "effect" => names(&EFFECTS),
        "severity" => names(Severity::NAMES),
        "reversibility" => names(Reversibility::NAMES),
        "blast_radius" => names(BlastRadius::NAMES),
        "sensitivity" => names(Sensitivity::NAMES),
        _ => return None,
    })
}

type Fact<'a> = Box<dyn Val + 'a>;

pub(in crate::policy) struct Facts<'a> {
    call: Call<'a>,
    commands: &'a [Command],
    built: [OnceLock<Fact<'a>>; Variable::NAMES.len()],
}

impl<'a> Facts<'a> {
    pub fn of(call: Call<'a>) -> Self {
        Self { call, commands: &call.assessment.commands, built: Default::default() }
    }

    /// As if the call ran only these.
    pub fn with_commands(self, commands: &'a [Command]) -> Self {
        Self { commands, ..self }
    }

    pub fn with_context<T>(&self, evaluate: impl FnOnce(&Context<'_, '_>) -> T) -> T {
        let mut context = Context::with_env(Arc::clone(&ENV));
        context.set_variable_resolver(self);
        evaluate(&context)
    }

    fn build(&self, variable: Variable) -> Fact<'a> {
        let Call { event, args, terms, assessment, severity } = self.call;
        match variable {
            Variable::Kind => text(KINDS[usize::from(is_model_call(event))]),
            Variable::Tool => text(fold(&event.tool)),
            Variable::Args if args.is_null() => map([]),
            Variable::Args => json(args),
            Variable::Model => text(&event.model),
            Variable::Provider => text(&event.provider),
            Variable::State => text(&event.state),
            Variable::WorkingFolder => text(&event.working_folder),
            Variable::Commands => list(self.commands.iter().map(|Command { program, args }| {
                record(COMMAND_FIELDS, [text(program), list(args.iter().map(text))])
            })),
            Variable::Sql => {
                let statements = list(assessment.sql.statements.iter().map(text));
                record(SQL_FIELDS, [statements, flag(assessment.sql.writes)])
            }
            Variable::Unparsed => flag(assessment.unparsed),
            Variable::Risk => int(assessment.risk),
            Variable::Effect => {
                let named = EFFECTS.iter().find(|(effect, _)| *effect == assessment.effect);
                text(named.map_or("", |(_, name)| name))
            }
            Variable::Irreversible => flag(assessment.irreversible),
            Variable::ChangesProduction => flag(assessment.changes_production),
            Variable::Contract => record(
                CONTRACT_FIELDS,
                [
                    flag(terms.are_declared()),
                    int(terms.trust_level().0),
                    text(terms.reversibility().name()),
                    text(terms.blast_radius().name()),
                    text(terms.sensitivity().name()),
                ],
            ),
            Variable::Severity => text(severity.max(Severity::Active).name()),
            Variable::Agent => text(&event.agent),
            Variable::Version => text(&event.version),
            Variable::Labels => map(event.labels.iter().map(|(key, it)| (key.as_str(), text(it)))),
            Variable::Run => text(&event.run),
            Variable::EndUser => text(&event.end_user),
        }
    }
}

impl VariableResolver for Facts<'_> {
    fn resolve<'b>(&'b self, name: &str) -> Option<CowVal<'b, 'b>> {
        let variable = Variable::named(name)?;
        let fact = self.built[variable as usize].get_or_init(|| self.build(variable));
        Some(CowVal::Borrowed(fact.as_ref()))
    }
}

fn json(value: &Value) -> Fact<'_> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(value) => flag(*value),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => int(whole),
            None => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::INFINITY))),
        },
        Value::String(value) => text(value),
        Value::Array(items) => list(items.iter().map(json)),
        Value::Object(entries) => map(entries.iter().map(|(key, it)| (key.as_str(), json(it)))),
    }
}

fn text<'a>(value: impl Into<Cow<'a, str>>) -> Fact<'a> {
    Box::new(CelString::from(value.into()))
}

fn flag<'a>(value: bool) -> Fact<'a> {
    Box::new(CelBool::from(value))
}

fn int<'a>(value: impl Into<i64>) -> Fact<'a> {
    Box::new(CelInt::from(value.into()))
}

fn list<'a>(items: impl Iterator<Item = Fact<'a>>) -> Fact<'a> {
    Box::new(CelList::from(items.collect::<Vec<_>>()))
}

fn map<'a>(entries: impl IntoIterator<Item = (&'a str, Fact<'a>)>) -> Fact<'a> {
    let entries = entries.into_iter().map(|(key, value)| (CelMapKey::from(key), value));
    Box::new(CelMap::from(entries.collect::<HashMap<_, _>>()))
}

fn record<'a, const N: usize>(fields: [&'a str; N], values: [Fact<'a>; N]) -> Fact<'a> {
    map(std::iter::zip(fields, values))
}
