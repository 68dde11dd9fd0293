//! Finds the misspellings that CEL would meet only when a call comes, or never.
//!
//! It also lowers the case of whatever `tool` is compared with, as the tool's own name is lowered.

use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};
use cel::{Env, IdedExpr};

use super::facts::{self, COMMAND_FIELDS, CONTRACT_FIELDS, SQL_FIELDS, Variable};

const TYPES: [&str; 8] = ["bool", "double", "int", "list", "map", "null_type", "string", "uint"];

/// Returns the variables that the expression reads.
pub(super) fn check(expression: &mut IdedExpr, env: &Env) -> Result<Vec<Variable>, String> {
    let mut lint = Lint { env, locals: Vec::new(), variables: Vec::new() };
    lint.visit(expression).map(|()| lint.variables)
}

struct Lint<'e> {
    env: &'e Env,
    /// What macros such as `exists` have bound, innermost last, and whether each is a command.
    locals: Vec<(String, bool)>,
    variables: Vec<Variable>,
}

impl Lint<'_> {
    fn visit(&mut self, expression: &mut IdedExpr) -> Result<(), String> {
        match &mut expression.expr {
            Expr::Unspecified | Expr::Literal(_) => Ok(()),
            Expr::Ident(name) if self.local(name).is_some() || TYPES.contains(&name.as_str()) => {
                Ok(())
            }
            Expr::Ident(name) => {
                self.variables.extend(Variable::named(name));
                one_of(name, Variable::NAMES)
            }
            Expr::Select(select) => {
                self.visit(&mut select.operand)?;
                self.fields(&select.operand).map_or(Ok(()), |known| one_of(&select.field, known))
            }
            Expr::Call(call) => self.visit_call(call),
            Expr::List(list) => list.elements.iter_mut().try_for_each(|item| self.visit(item)),
            Expr::Map(map) => map.entries.iter_mut().try_for_each(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(it) => self.visit(&mut it.key).and(self.visit(&mut it.value)),
                EntryExpr::StructField(it) => self.visit(&mut it.value),
            }),
            Expr::Struct(it) => Err(format!("unknown type `{}`", it.type_name)),
            Expr::Comprehension(it) => {
                self.visit(&mut it.iter_range)?;
                self.visit(&mut it.accu_init)?;
                let outer = self.locals.len();
                let is_command = self.variable(&it.iter_range) == Some(Variable::Commands);
                self.locals
                    .extend([(it.accu_var.clone(), false), (it.iter_var.clone(), is_command)]);
                [&mut it.loop_cond, &mut it.loop_step, &mut it.result]
                    .into_iter()
                    .try_for_each(|part| self.visit(part))?;
                self.locals.truncate(outer);
                Ok(())
            }
        }
    }

    fn visit_call(&mut self, call: &mut CallExpr) -> Result<(), String> {
        let function = call.func_name.as_str();
        if function.starts_with(char::is_alphabetic) && self.env.function(function).is_none() {
            return Err(format!("unknown function `{function}`"));
        }
        let mut operands: Vec<_> =
            call.target.as_deref_mut().into_iter().chain(&mut call.args).collect();
        operands.iter_mut().try_for_each(|operand| self.visit(operand))?;
        let [left, right] = operands.as_mut_slice() else { return Ok(()) };
        match function {
            operators::EQUALS | operators::NOT_EQUALS | operators::IN => {
                self.compare(left, right).and(self.compare(right, left))
            }
            "startsWith" | "endsWith" | "contains" if self.is_tool(left) => {
                self.compare(left, right)
            }
            "matches" => texts(right).into_iter().try_for_each(|pattern| {
                if self.is_tool(left) {
                    *pattern = format!("(?i){}", pattern.inner()).into();
                }
                let compiled = regex::Regex::new(pattern.inner());
                compiled.map(drop).map_err(|_| "the regular expression is not valid".to_owned())
            }),
            operators::LESS
            | operators::LESS_EQUALS
            | operators::GREATER
            | operators::GREATER_EQUALS
                if self.choices(left).or(self.choices(right)).is_some() =>
            {
                Err("names are ordered by the alphabet; list the ones you mean with `in`".into())
            }
            _ => Ok(()),
        }
    }

    fn compare(&self, subject: &IdedExpr, other: &mut IdedExpr) -> Result<(), String> {
        texts(other).into_iter().try_for_each(|text| {
            if self.is_tool(subject) {
                *text = text.inner().to_lowercase().into();
            }
            self.choices(subject).map_or(Ok(()), |choices| one_of(text.inner(), &choices))
        })
    }

    fn local(&self, name: &str) -> Option<bool> {
        self.locals.iter().rev().find(|(local, _)| local == name).map(|(_, is_command)| *is_command)
    }

    fn variable(&self, expression: &IdedExpr) -> Option<Variable> {
        match &expression.expr {
            Expr::Ident(name) if self.local(name).is_none() => Variable::named(name),
            _ => None,
        }
    }

    fn is_tool(&self, expression: &IdedExpr) -> bool {
        self.variable(expression) == Some(Variable::Tool)
    }

    fn fields(&self, expression: &IdedExpr) -> Option<&'static [&'static str]> {
        match (self.variable(expression), &expression.expr) {
            (Some(Variable::Contract), _) => Some(&CONTRACT_FIELDS),
            (Some(Variable::Sql), _) => Some(&SQL_FIELDS),
            (_, Expr::Ident(name)) if self.local(name) == Some(true) => Some(&COMMAND_FIELDS),
            _ => None,
        }
    }

    fn choices(&self, expression: &IdedExpr) -> Option<Vec<&'static str>> {
        match &expression.expr {
            Expr::Ident(name) if self.local(name).is_none() => facts::choices(name),
            Expr::Select(it) if self.variable(&it.operand) == Some(Variable::Contract) => {
                facts::choices(&it.field)
            }
            _ => None,
        }
    }
}

/// The expression if it is a quoted text, or the quoted texts in it if it is a list.
fn texts(expression: &mut IdedExpr) -> Vec<&mut cel::common::types::CelString<'static>> {
    match &mut expression.expr {
        Expr::Literal(LiteralValue::String(text)) => vec![text],
        Expr::List(list) => list.elements.iter_mut().flat_map(texts).collect(),
        _ => Vec::new(),
    }
}

/// The error is worded as serde's is, so that it gets a spelling suggestion.
fn one_of(given: &str, known: &[&str]) -> Result<(), String> {
    if known.contains(&given) {
        return Ok(());
    }
    Err(format!("unknown variant `{given}`, expected one of {}", known.join(", ")))
}
