//! Scores SQL. Queries, updates and deletes are judged by their syntax tree, other statements by their words.

mod filter;
mod tree;

use sqlparser::dialect::{Dialect, MsSqlDialect, MySqlDialect, PostgreSqlDialect};
use sqlparser::tokenizer::{Token, Tokenizer};

use crate::knowledge::{Class, Index};
use crate::review::{HOLD, Review, UNKNOWN};
use crate::shell::Shell;
use crate::{Effect, limits};

/// One statement, or one write inside a statement.
struct Finding<'k> {
    kind: String,
    risk: u8,
    effect: Effect,
    does: &'k str,
    parsed: bool,
}

/// Whether the text starts as a statement does.
pub fn resembles(index: &Index, text: &str) -> bool {
    let text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '(' || c == ';');
    let first = text.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
    text.starts_with("--")
        || text.starts_with("/*")
        || index.is(&first.to_ascii_lowercase(), Class::SqlVerb)
}

pub fn assess(review: &mut Review<'_>, text: &str, folder: &str) {
    if !review.admit(text, limits::SQL_BYTES) || !review.spend(text.len() * 8) {
        review.found.sql.writes = true;
        return;
    }
    let text = without_client_commands(review, text, folder);
    // Dialects disagree on where strings and comments end, which can hide a statement. The worst reading counts.
    let dialects: [&dyn Dialect; 3] = [&PostgreSqlDialect {}, &MySqlDialect {}, &MsSqlDialect {}];
    let ambiguous = text.contains(['\\', '`', '#', '[', '$', '@', '"', '?'])
        || text.contains("/*")
        || text.contains("--");
    let readings = dialects.iter().take(if ambiguous { dialects.len() } else { 1 });
    let findings = readings
        .rev()
        .filter_map(|dialect| read(review.index, *dialect, &text, true))
        .max_by_key(|findings| {
            let worst = findings
                .iter()
                .filter(|finding| finding.parsed || finding.risk > HOLD)
                .map(|finding| finding.risk);
            (worst.max(), findings.iter().all(|finding| finding.parsed))
        });
    for Finding { kind, risk, effect, does, parsed } in
        findings.unwrap_or_else(|| vec![unreadable()])
    {
        review.note(risk, effect, &kind.replace('_', " ").to_uppercase(), does);
        review.found.unparsed |= !parsed;
        review.found.sql.writes |= effect != Effect::Read;
        review.found.sql.statements.push(kind);
    }
}

fn unreadable() -> Finding<'static> {
    Finding {
        kind: "unknown".to_owned(),
        risk: HOLD,
        effect: Effect::Write,
        does: "SQL does not parse",
        parsed: false,
    }
}

/// Drops lines that are for the client, such as `\dt` and `.tables`, and follows those that run a shell.
fn without_client_commands(review: &mut Review<'_>, text: &str, folder: &str) -> String {
    let mut sql = String::with_capacity(text.len());
    for line in text.lines() {
        let start = line.trim_start();
        let for_client = matches!(start.as_bytes(), [b'\\' | b'.', b'a'..=b'z' | b'?', ..])
            && !line.contains([';', '\'']);
        if let Some(script) =
            ["\\!", ".shell ", ".system "].iter().find_map(|prefix| start.strip_prefix(prefix))
        {
            Shell::new(review, folder).assess_script(script);
        } else if for_client || start.eq_ignore_ascii_case("go") {
            sql += ";\n";
        } else {
            sql.extend([line.trim_end_matches("\\G"), "\n"]);
        }
    }
    // A value that the shell fills in is most likely a literal or a name.
    sql.replace(UNKNOWN, "unknown_value")
}

/// The findings under one dialect's rules for quoting, unless the text breaks them.
fn read<'k>(
    index: &'k Index,
    dialect: &dyn Dialect,
    text: &str,
    follow_strings: bool,
) -> Option<Vec<Finding<'k>>> {
    let mut tokens = Tokenizer::new(dialect, text).tokenize().ok()?;
    tokens.retain(|token| !matches!(token, Token::Whitespace(_)));
    let mut findings = Vec::new();
    let mut created = Vec::new();
    for tokens in
        tokens.split(|token| *token == Token::SemiColon).filter(|tokens| !tokens.is_empty())
    {
        let mut statement =
            Statement { index, tokens, words: tokens.iter().filter_map(word).collect() };
        let complete = statement.judge(&mut created, &mut findings);
        if let Some(start) = statement.embedded_start().filter(|_| !complete) {
            statement.tokens = &tokens[start..];
            statement.words = statement.tokens.iter().filter_map(word).collect();
            statement.judge(&mut created, &mut findings);
        } else if follow_strings && statement.starts_with(&["do", "exec", "execute", "prepare"]) {
            let inner = tokens
                .iter()
                .filter_map(string)
                .filter_map(|text| read(index, dialect, text, false));
            findings.extend(inner.flatten().filter(|finding| finding.risk > HOLD));
        }
    }
    Some(findings)
}

struct Statement<'k, 't> {
    index: &'k Index,
    tokens: &'t [Token],
    words: Vec<&'t str>,
}

impl<'k, 't> Statement<'k, 't> {
    /// Adds the statement's findings, and says whether the parser vouched for all of it.
    ///
    /// `created` holds the tables that the same text made, which are its own to empty and drop.
    fn judge(&self, created: &mut Vec<&'t str>, findings: &mut Vec<Finding<'k>>) -> bool {
        const REMEMBERED_TABLES: usize = 64;
        let by_words = self.by_words();
        if by_words.kind == "create_table"
            && !self.has(&["if"])
            && created.len() < REMEMBERED_TABLES
        {
            created.extend(self.table());
        }
        let is_own = |table: &str| {
            created.iter().any(|name| name.eq_ignore_ascii_case(table)) || is_scratch(table)
        };
        if !self.starts_with(&["select", "with", "update", "delete", "explain", "values"]) {
            let own = matches!(&*by_words.kind, "drop_table" | "truncate")
                && !self.tokens.iter().any(|token| matches!(token, Token::Comma | Token::Period))
                && self.table().is_some_and(is_own);
            findings.push(if own {
                Finding { risk: 25, does: "clears a scratch table", ..by_words }
            } else {
                by_words
            });
            return false;
        }

        let Some(writes) = tree::writes(self.tokens) else {
            let changes = self
                .has(&["insert", "update", "delete", "merge", "drop", "truncate", "alter", "into"]);
            let (risk, does) = match () {
                () if self.starts_with(&["delete", "update"])
                    && !self.has(&["where"])
                    && self.has(&["from", "set"]) =>
                {
                    (80, "has no WHERE clause")
                }
                () if changes => (HOLD, "does not parse, and may write"),
                () => (by_words.risk.max(30), "does not parse"),
            };
            findings.push(Finding { risk, does, effect: Effect::Write, parsed: false, ..by_words });
            return false;
        };
        if writes.is_empty() || by_words.risk >= HOLD {
            findings.push(by_words);
        }
        findings.extend(writes.into_iter().map(|write| {
            let (risk, effect, does) = match (write.kind, write.every_row && !is_own(&write.table))
            {
                ("delete", true) => (85, Effect::Destroy, "removes every row of a table"),
                ("update", true) => (75, Effect::Destroy, "overwrites every row of a table"),
                ("delete", false) => (35, Effect::Destroy, "removes some rows"),
                _ => (25, Effect::Write, "changes some rows"),
            };
            Finding { kind: write.kind.to_owned(), risk, effect, does, parsed: true }
        }));
        true
    }

    fn by_words(&self) -> Finding<'k> {
        let rules = &self.index.knowledge.statements;
        let Some(rule) = rules.iter().find(|rule| rule.when.matches(&self.words, |_| false)) else {
            return unreadable();
        };
        let mut kind =
            self.words.first().map_or_else(String::new, |verb| verb.to_ascii_lowercase());
        if matches!(&*kind, "create" | "alter" | "drop") {
            let modifiers = [
                "or",
                "replace",
                "temp",
                "temporary",
                "unique",
                "materialized",
                "unlogged",
                "virtual",
            ];
            if let Some(object) = self.words.iter().skip(1).find(|word| !is_any(word, &modifiers)) {
                kind = format!("{kind}_{}", object.to_ascii_lowercase());
            }
        } else if kind == "with" {
            "select".clone_into(&mut kind);
        }
        Finding {
            kind,
            risk: rule.score.risk,
            effect: rule.score.effect,
            does: &rule.score.does,
            parsed: true,
        }
    }

    /// Where a destructive statement starts inside this one, as after `IF ...` or `BEGIN`, or with no semicolon.
    fn embedded_start(&self) -> Option<usize> {
        if self.starts_with(&["grant", "revoke", "show"]) {
            return None;
        }
        let starts = |at: &usize| {
            let word_at = |at: usize, any: &[&str]| {
                self.tokens.get(at).and_then(word).is_some_and(|word| is_any(word, any))
            };
            (word_at(*at, &["drop", "truncate"])
                && word_at(at + 1, &["table", "database", "schema"]))
                || (word_at(*at, &["delete"]) && word_at(at + 1, &["from"]))
                || (word_at(*at, &["update"]) && word_at(at + 2, &["set"]))
        };
        (1..self.tokens.len()).find(starts)
    }

    /// The table that a `CREATE`, `DROP` or `TRUNCATE` names.
    fn table(&self) -> Option<&'t str> {
        self.words
            .iter()
            .skip(1)
            .copied()
            .find(|word| !is_any(word, &["table", "temp", "temporary", "if", "exists"]))
    }

    fn starts_with(&self, verbs: &[&str]) -> bool {
        self.words.first().is_some_and(|word| is_any(word, verbs))
    }

    fn has(&self, words: &[&str]) -> bool {
        self.words.iter().any(|word| is_any(word, words))
    }
}

fn is_scratch(table: &str) -> bool {
    let table = table.to_ascii_lowercase();
    ["tmp_", "temp_", "#"].iter().any(|prefix| table.starts_with(prefix)) || table.ends_with("_tmp")
}

fn is_any(word: &str, any: &[&str]) -> bool {
    any.iter().any(|other| other.eq_ignore_ascii_case(word))
}

fn word(token: &Token) -> Option<&str> {
    if let Token::Word(word) = token { Some(&word.value) } else { None }
}

fn string(token: &Token) -> Option<&str> {
    match token {
        Token::SingleQuotedString(text) | Token::NationalStringLiteral(text) => Some(text),
        Token::DollarQuotedString(text) => Some(&text.value),
        _ => None,
    }
}
