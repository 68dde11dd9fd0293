//! Parses one statement, within limits, and finds the writes in it.

use std::any::TypeId;
use std::cell::Cell;

use sqlparser::ast::{Expr, FromTable, Query, SetExpr, Statement, TableFactor, TableWithJoins};
use sqlparser::dialect::{Dialect, GenericDialect};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::filter;
use crate::limits;

/// How many expressions the parser may try for each token.
const ATTEMPTS_PER_TOKEN: usize = 4;

pub struct Write {
    pub kind: &'static str,
    pub table: String,
    pub every_row: bool,
}

/// The writes in a statement, CTEs included, or `None` if it does not parse.
pub fn writes(tokens: &[Token]) -> Option<Vec<Write>> {
    let mut open = 0_usize;
    let too_deep = tokens.iter().any(|token| {
        open = (open + usize::from(*token == Token::LParen))
            .saturating_sub(usize::from(*token == Token::RParen));
        open > limits::SQL_DEPTH
    });
    if too_deep || tokens.len() > limits::SQL_TOKENS {
        return None;
    }
    let dialect = Metered { attempts_left: Cell::new(tokens.len() * ATTEMPTS_PER_TOKEN) };
    let mut parser = Parser::new(&dialect).with_tokens(tokens.to_vec());
    let statement = parser.parse_statement().ok()?;
    let mut writes = Vec::new();
    in_statement(&statement, &mut writes);
    (parser.peek_token().token == Token::EOF).then_some(writes)
}

fn in_statement(statement: &Statement, writes: &mut Vec<Write>) {
    let mut write =
        |kind, table: Option<&TableWithJoins>, selection: Option<&Expr>, limited: bool| {
            let joined = table.is_some_and(|table| !table.joins.is_empty());
            let table = table.map(table_name).unwrap_or_default();
            let every_row = !limited
                && !joined
                && !selection.is_some_and(|selection| filter::narrows(selection, &table));
            writes.push(Write { kind, table, every_row });
        };
    match statement {
        Statement::Delete(delete) => {
            let (FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from)) = &delete.from;
            write(
                "delete",
                from.first(),
                delete.selection.as_ref(),
                filter::is_small(delete.limit.as_ref()),
            );
        }
        Statement::Update(update) => {
            write(
                "update",
                Some(&update.table),
                update.selection.as_ref(),
                filter::is_small(update.limit.as_ref()),
            );
        }
        Statement::Insert(_) => write("insert", None, None, true),
        Statement::Merge(_) => write("merge", None, None, true),
        Statement::Query(query) => in_query(query, writes),
        Statement::Explain { analyze, options, statement, .. } if *analyze || options.is_some() => {
            in_statement(statement, writes);
        }
        _ => {}
    }
}

fn in_query(query: &Query, writes: &mut Vec<Write>) {
    for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
        in_query(&cte.query, writes);
    }
    let mut bodies = vec![&*query.body];
    while let Some(body) = bodies.pop() {
        match body {
            SetExpr::Insert(inner)
            | SetExpr::Update(inner)
            | SetExpr::Delete(inner)
            | SetExpr::Merge(inner) => {
                in_statement(inner, writes);
            }
            SetExpr::Query(inner) => in_query(inner, writes),
            SetExpr::SetOperation { left, right, .. } => bodies.extend([&**left, &**right]),
            SetExpr::Select(select) if select.into.is_some() => {
                writes.push(Write { kind: "select_into", table: String::new(), every_row: false });
            }
            SetExpr::Select(_) | SetExpr::Values(_) | SetExpr::Table(_) => {}
        }
    }
}

pub fn table_name(table: &TableWithJoins) -> String {
    match &table.relation {
        TableFactor::Table { name, .. } => name.to_string(),
        _ => String::new(),
    }
}

/// A permissive dialect that gives up after so many attempts, since the parser's backtracking can be exponential.
#[derive(Debug)]
struct Metered {
    attempts_left: Cell<usize>,
}

macro_rules! supports {
    ($($feature:ident)*) => { $(fn $feature(&self) -> bool { true })* };
}

impl Dialect for Metered {
    fn dialect(&self) -> TypeId {
        TypeId::of::<GenericDialect>()
    }

    fn is_identifier_start(&self, c: char) -> bool {
        GenericDialect.is_identifier_start(c)
    }

    fn is_identifier_part(&self, c: char) -> bool {
        GenericDialect.is_identifier_part(c)
    }

    fn parse_prefix(&self, _: &mut Parser) -> Option<Result<Expr, ParserError>> {
        let left = self.attempts_left.get().saturating_sub(1);
        self.attempts_left.set(left);
        (left == 0).then_some(Err(ParserError::RecursionLimitExceeded))
    }

    supports! {
        allow_extract_custom allow_extract_single_quotes supports_array_typedef_with_brackets
        supports_bitwise_shift_operators supports_connect_by supports_cte_materialization
        supports_explain_with_utility_options supports_filter_during_aggregation supports_group_by_expr
        supports_group_by_with_modifier supports_limit_comma supports_match_against
        supports_named_fn_args_with_assignment_operator supports_parens_around_table_factor
        supports_select_wildcard_except supports_select_wildcard_exclude supports_struct_literal supports_table_hints
        supports_tilde_like_match_operator supports_update_order_by supports_window_function_null_treatment_arg
    }
}
