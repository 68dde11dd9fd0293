//! Tells a `WHERE` clause that picks some rows from one that picks them all.

use sqlparser::ast::{BinaryOperator, Expr, InTarget, SetExpr, UnaryOperator, Value};

use super::tree::table_name;

/// The largest `LIMIT` that makes a statement small.
const FEW_ROWS: f64 = 1000.0;

/// Whether the condition can be expected to leave some rows of `table` out.
pub fn narrows(condition: &Expr, table: &str) -> bool {
    match condition {
        Expr::Nested(inner) | Expr::IsTrue(inner) => narrows(inner, table),
        Expr::BinaryOp { op: BinaryOperator::And, .. } => {
            terms(condition, &BinaryOperator::And).any(|term| narrows(term, table))
        }
        Expr::BinaryOp { op: BinaryOperator::Or, .. } => {
            terms(condition, &BinaryOperator::Or).all(|term| narrows(term, table))
        }
        Expr::BinaryOp { left, op, right } => compares(left, op, right),
        Expr::UnaryOp { op: UnaryOperator::Not, expr } => !is_constant(expr),
        Expr::IsNotNull(value) => !is_key(value) && !is_constant(value),
        Expr::Like { negated: false, pattern, .. }
        | Expr::ILike { negated: false, pattern, .. } => {
            !matches!(literal(pattern), Some(Value::SingleQuotedString(text)) if text.chars().all(|c| c == '%'))
        }
        Expr::In { target: InTarget::Subquery(subquery), negated: false, .. }
        | Expr::Exists { subquery, negated: false } => {
            let SetExpr::Select(select) = &*subquery.body else { return true };
            subquery.limit_clause.is_some()
                || select.selection.as_ref().is_some_and(|inner| narrows(inner, table))
                || select.from.iter().any(|from| {
                    !from.joins.is_empty() || !table_name(from).eq_ignore_ascii_case(table)
                })
        }
        Expr::IsNull(value) | Expr::Between { expr: value, .. } | Expr::In { expr: value, .. } => {
            !is_constant(value)
        }
        _ => literal(condition)
            .is_none_or(|value| *value == Value::Boolean(false) || number(condition) == Some(0.0)),
    }
}

pub fn is_small(limit: Option<&Expr>) -> bool {
    limit.and_then(number).is_some_and(|rows| rows <= FEW_ROWS)
}

fn compares(left: &Expr, op: &BinaryOperator, right: &Expr) -> bool {
    use BinaryOperator::{Eq, Gt, GtEq, LtEq, NotEq};
    if is_constant(left) && is_constant(right) {
        // `1 = 0` is the one constant condition that is commonly meant to match nothing.
        return *op == Eq
            && number(left).zip(number(right)).is_some_and(|(left, right)| left != right);
    }
    let same_column =
        matches!(left, Expr::Identifier(_) | Expr::CompoundIdentifier(_)) && left == right;
    let below_every_key = is_key(left)
        && number(right).is_some_and(|bound| bound <= 0.0 || (*op == GtEq && bound <= 1.0));
    !(same_column && matches!(op, Eq | GtEq | LtEq)
        || below_every_key && matches!(op, Gt | GtEq | NotEq))
}

/// The operands of a chain such as `a OR b OR c`, without recursing down its length.
fn terms<'a>(chain: &'a Expr, operator: &'a BinaryOperator) -> impl Iterator<Item = &'a Expr> {
    let mut rest = Some(chain);
    std::iter::from_fn(move || match rest.take()? {
        Expr::BinaryOp { left, op, right } if op == operator => {
            rest = Some(left);
            Some(&**right)
        }
        first => Some(first),
    })
}

fn is_constant(expr: &Expr) -> bool {
    let mut pending = vec![expr];
    while let Some(expr) = pending.pop() {
        match expr {
            Expr::Nested(inner) | Expr::UnaryOp { expr: inner, .. } => pending.push(inner),
            Expr::BinaryOp { left, right, .. } => pending.extend([&**left, &**right]),
            _ if literal(expr).is_some() => {}
            _ => return false,
        }
    }
    true
}

/// Whether this is the column `id`, which every row has.
fn is_key(expr: &Expr) -> bool {
    let column = match expr {
        Expr::Identifier(column) => Some(column),
        Expr::CompoundIdentifier(parts) => parts.last(),
        _ => None,
    };
    column.is_some_and(|column| column.value.eq_ignore_ascii_case("id"))
}

fn literal(expr: &Expr) -> Option<&Value> {
    let Expr::Value(value) = expr else { return None };
    Some(&value.value).filter(|value| !matches!(value, Value::Placeholder(_)))
}

fn number(expr: &Expr) -> Option<f64> {
    match (expr, literal(expr)) {
        (Expr::UnaryOp { op: UnaryOperator::Minus, expr }, _) => number(expr).map(|value| -value),
        (_, Some(Value::Number(digits, _))) => digits.parse().ok(),
        _ => None,
    }
}
