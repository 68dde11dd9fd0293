//! A rule's condition in CEL, compiled and checked when the configuration is read.

mod facts;
mod lint;

use cel::{Context, ExecutionError, IdedExpr, Value};
use fleetward_proto::{Event, Severity};
use fleetward_risk::{Assessment, Command};
use serde::{Deserialize, Deserializer};

pub(super) use self::facts::{Facts, Variable};
use super::Call;
use super::contract::Contracts;
use crate::cel::{ENV, deserialize_condition};

#[derive(Debug)]
pub(super) struct Condition {
    expression: IdedExpr,
    variables: Vec<Variable>,
}

impl Condition {
    pub fn reads(&self, variable: Variable) -> bool {
        self.variables.contains(&variable)
    }

    /// The error says why there is no answer.
    pub fn holds(&self, facts: &Context<'_, '_>) -> Result<bool, String> {
        match Value::resolve(&self.expression, facts) {
            Ok(Value::Bool(holds)) => Ok(holds),
            Ok(other) => Err(format!("it gives a {}, not true or false", other.type_of())),
            Err(error) => Err(explain(&error)),
        }
    }

    /// Finds mistakes of type, such as `risk > "50"`, by trying the condition on a made-up call.
    fn try_out(&self) -> Result<(), String> {
        let (event, contracts) = (Event::default(), Contracts::default());
        let command = Command { program: "ls".to_owned(), args: vec![".".to_owned()] };
        let call = Call {
            event: &event,
            args: &serde_json::json!({}),
            terms: &contracts.terms(&event),
            assessment: &Assessment { commands: vec![command], ..Assessment::default() },
            severity: Severity::Active,
        };
        match Facts::of(call).with_context(|facts| Value::resolve(&self.expression, facts)) {
            Ok(Value::Bool(_)) => Ok(()),
            Ok(_) => Err("the condition must come out as true or false".to_owned()),
            Err(
                error @ (ExecutionError::NoSuchOverload(_)
                | ExecutionError::ValuesNotComparable(..)),
            ) if !self.reads(Variable::Args) => {
                Err(format!("the condition cannot be evaluated: {}", explain(&error)))
            }
            // A real call may have the key or the item that this one lacks.
            Err(_) => Ok(()),
        }
    }
}

/// Most of the library's messages quote values, and an argument's value may be a secret.
fn explain(error: &ExecutionError) -> String {
    match error {
        ExecutionError::NoSuchKey(key) => format!("there is no key `{key}`"),
        ExecutionError::NoSuchOverload(types) => types.to_string(),
        ExecutionError::ValuesNotComparable(left, right) => {
            format!("{} and {} cannot be compared", left.type_of(), right.type_of())
        }
        ExecutionError::IndexOutOfBounds(_) => "a list is too short".to_owned(),
        ExecutionError::IterationBudgetExceeded { limit } => {
            format!("it takes more than {limit} iterations")
        }
        ExecutionError::FunctionError { function, .. } => format!("`{function}` refused its input"),
        _ => "a value has the wrong type or is out of range".to_owned(),
    }
}

impl std::str::FromStr for Condition {
    type Err = String;

    fn from_str(source: &str) -> Result<Self, String> {
        let program = ENV.compile(source).map_err(|errors| match errors.errors.first() {
            Some(cel::ParseError { msg, pos: (line, column), .. }) => {
                format!("the condition is not valid CEL, at {line}:{column} within it: {msg}")
            }
            None => "the condition is not valid CEL".to_owned(),
        })?;
        let mut expression = program.expression().clone();
        let variables = lint::check(&mut expression, &ENV)?;
        let condition = Self { expression, variables };
        condition.try_out().map(|()| condition)
    }
}

impl<'de> Deserialize<'de> for Condition {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserialize_condition(deserializer, r#"tool == "refund""#)
    }
}
