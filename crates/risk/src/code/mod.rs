//! Finds the calls in a piece of code that run commands, run SQL or delete things.
//!
//! This is a scan, not an interpreter: it follows string literals, their concatenation and variables that hold them.

mod token;

use foldhash::HashMap;

use crate::knowledge::{Function, Role};
use crate::review::{Environment, ORDINARY, Review, UNKNOWN, is_alarming};
use crate::shell::Shell;
use crate::{Effect, limits, path, sql, tool};
use token::Token::{self, Mark, Name, Text};

/// The most tokens that are read as one expression.
const EXPRESSION_TOKENS: usize = 128;
/// Code is full of computed arguments, so one scores less here than in a shell.
const COMPUTED_ARGUMENT: u8 = 40;

pub fn assess(review: &mut Review<'_>, code: &str, folder: &str) {
    if !review.admit(code, limits::TEXT_BYTES) || !review.descend() {
        return;
    }
    review.note(ORDINARY, Effect::Write, "code", "runs with no dangerous call in sight");
    // Notebooks hand these to a shell.
    if let Some(script) =
        ["%%bash", "%%sh"].iter().find_map(|magic| code.trim_start().strip_prefix(magic))
    {
        Shell::new(review, folder).assess_script(script);
    }
    for line in code.lines().filter_map(|line| line.trim_start().strip_prefix('!')) {
        review.guess(
            |review| Shell::new(review, folder).assess_script(line),
            |found| !found.unparsed || is_alarming(found),
        );
    }
    let tokens = token::tokenize(code);
    let mut scan = Scan { review, folder: folder.to_owned(), variables: HashMap::default() };
    for at in 0..tokens.len() {
        let (before, rest) = tokens.split_at(at);
        scan.step(before, &rest[..rest.len().min(EXPRESSION_TOKENS)]);
    }
    review.ascend();
}

struct Scan<'r, 'k, 't> {
    review: &'r mut Review<'k>,
    folder: String,
    /// A string is held as a list of one.
    variables: HashMap<&'t str, Vec<String>>,
}

impl<'t> Scan<'_, '_, 't> {
    fn step(&mut self, before: &[Token<'t>], rest: &[Token<'t>]) {
        match rest {
            [Name(_), Mark('='), Mark('='), ..] => {}
            [Name(name), Mark('='), value @ ..]
                if !matches!(before.last(), Some(Mark('(' | ','))) =>
            {
                let value = self.evaluate(expression(value, true));
                self.variables.insert(name, value);
            }
            [Name(name), Mark('('), arguments @ ..] => self.call(before, name, arguments),
            // Ruby and Perl need no parentheses.
            [Name(name), Text(_), ..] => self.call(before, name, &rest[1..]),
            _ => {}
        }
    }

    fn call(&mut self, before: &[Token<'t>], name: &str, arguments: &[Token<'t>]) {
        let owner = match before {
            [.., Name("def" | "function")] => return,
            [.., Name(owner), Mark('.')] | [.., Name(owner), Mark('('), Mark(')'), Mark('.')] => {
                owner
            }
            [.., Name("require" | "__import__"), Mark('('), Text(module), Mark(')'), Mark('.')] => {
                module.as_str()
            }
            _ => "",
        };
        let index = self.review.index;
        let Some(function) =
            index.function(&format!("{owner}.{name}")).or_else(|| index.function(name))
        else {
            return;
        };
        let Function { takes, score, unfiltered, .. } = function;
        let arguments =
            if let [Name(_), Mark('='), value @ ..] = arguments { value } else { arguments };
        let first = expression(arguments, false);
        if let Some(harm) =
            score.as_ref().filter(|_| !unfiltered || matches!(first, [] | [Mark('{'), Mark('}')]))
        {
            self.review.note_harm(harm, name, Environment::Unnamed);
        }
        let Some(role) = *takes else { return };
        let mut values = match (first, before) {
            // `Path("x").unlink()`
            ([], [.., Mark('('), Text(path), Mark(')'), Mark('.')]) => vec![path.clone()],
            ([], _) => return,
            _ => self.evaluate(first),
        };
        let second = arguments.get(first.len()..).and_then(|rest| rest.strip_prefix(&[Mark(',')]));
        match (role, second.map(|rest| expression(rest, false))) {
            // `spawn("rm", ["-r", "x"])`
            (Role::Shell, Some(list @ [Mark('['), ..])) => values.extend(self.evaluate(list)),
            // `open(path, "w")`
            (Role::Overwrite, mode)
                if name == "open"
                    && !matches!(mode, Some([Text(mode)]) if mode.contains(['w', 'a'])) =>
            {
                return;
            }
            _ => {}
        }
        self.follow(name, role, &values);
    }

    fn follow(&mut self, name: &str, role: Role, values: &[String]) {
        let Some(first) = values.first() else { return };
        let folder = &self.folder;
        match role {
            Role::Folder if !first.starts_with(UNKNOWN) => {
                self.folder = path::resolve(folder, first)
            }
            Role::Shell | Role::DeleteTree if first.starts_with(UNKNOWN) => {
                self.review.note_unparsed(
                    COMPUTED_ARGUMENT,
                    name,
                    "is given a value that is computed at run time",
                );
            }
            Role::Shell if values.len() > 1 => Shell::new(self.review, folder).assess_argv(values),
            Role::Shell => Shell::new(self.review, folder).assess_script(first),
            Role::Sql if sql::resembles(self.review.index, first) => {
                sql::assess(self.review, &first.replace("%s", "NULL"), folder)
            }
            // The name alone does not show that this starts a process.
            Role::Command => {
                let run = |review: &mut _| match values {
                    [script] => Shell::new(review, folder).assess_script(script),
                    argv => Shell::new(review, folder).assess_argv(argv),
                };
                self.review.guess(run, is_alarming);
            }
            Role::Code => {
                // `exec` runs code in Python and a command in JavaScript.
                self.review
                    .guess(|review| Shell::new(review, folder).assess_script(first), is_alarming);
                assess(self.review, first, folder);
            }
            Role::Url => tool::assess_request(self.review, name, name, first, ""),
            _ => {
                if let Some(touch) = role.touch() {
                    self.review.note_path(name, touch, folder, first);
                }
            }
        }
    }

    /// The strings in a list, or the one string that any other expression gives.
    fn evaluate(&mut self, tokens: &[Token<'t>]) -> Vec<String> {
        let values = match tokens {
            [Mark('['), items @ .., Mark(']')] => {
                let items = items
                    .split(|token| *token == Mark(','))
                    .map(trim)
                    .filter(|item| !item.is_empty());
                items.map(|item| self.string(item)).collect()
            }
            [Name(name)] if self.variables.contains_key(name) => self.variables[name].clone(),
            _ => vec![self.string(tokens)],
        };
        if self.review.spend(values.iter().map(String::len).sum::<usize>() + tokens.len()) {
            values
        } else {
            Vec::new()
        }
    }

    fn string(&mut self, tokens: &[Token<'t>]) -> String {
        let mut text = String::new();
        let mut rest = tokens;
        while let [token, after @ ..] = rest {
            let piece = match (token, after) {
                (Text(template), [Mark('%'), ..]) => {
                    return text + &template.replace("%s", &UNKNOWN.to_string());
                }
                (Text(template), [Mark('.'), Name("format"), ..]) => {
                    return text + &token::mask_fields(template);
                }
                (Name("environ" | "getenv"), [Mark('[' | '('), Text(name), ..])
                    if name == "HOME" =>
                {
                    return text + "~";
                }
                (Text(literal), _) => literal.as_str(),
                (Name("home" | "homedir" | "HOME"), [] | [Mark('('), ..]) => "~",
                (Name("getcwd" | "cwd"), [Mark('('), ..]) => ".",
                (Name("mkdtemp" | "mkdtempSync" | "TemporaryDirectory"), _) => {
                    return "/tmp/(temporary)".to_owned();
                }
                (Name("gettempdir" | "tmpdir"), [Mark('('), ..]) => "/tmp",
                // Functions that pass a path or a command along.
                (
                    Name(
                        "os" | "path" | "Path" | "pathlib" | "tempfile" | "shlex" | "process"
                        | "env" | "fs",
                    ),
                    [Mark('.' | '('), ..],
                )
                | (
                    Name("join" | "expanduser" | "abspath" | "resolve" | "str" | "split"),
                    [Mark('('), ..],
                )
                | (Mark('.' | '(' | ')' | '+' | '\n'), _) => "",
                (Mark(',' | '/'), _) => "/",
                (Name(name), _) => match self.variables.get(name).map(Vec::as_slice) {
                    Some([value]) => value,
                    _ => "\u{fffd}",
                },
                (Mark(_), _) => "\u{fffd}",
            };
            if !self.review.spend(piece.len()) {
                break;
            }
            if !(piece.starts_with(UNKNOWN) && text.ends_with(UNKNOWN)) {
                text += piece;
            }
            rest = after;
        }
        text
    }
}

/// The tokens up to the comma or bracket that ends an argument, or to the end of a statement.
fn expression<'a, 't>(tokens: &'a [Token<'t>], ends_with_line: bool) -> &'a [Token<'t>] {
    let mut open = 0;
    let end = tokens.iter().position(|token| {
        open += i32::from(matches!(token, Mark('(' | '[' | '{')))
            - i32::from(matches!(token, Mark(')' | ']' | '}')));
        open < 0
            || (open == 0
                && (matches!(token, Mark(',' | ';')) || (ends_with_line && *token == Mark('\n'))))
    });
    trim(&tokens[..end.unwrap_or(tokens.len())])
}

fn trim<'a, 't>(mut tokens: &'a [Token<'t>]) -> &'a [Token<'t>] {
    while let [Mark('\n'), rest @ ..] | [rest @ .., Mark('\n')] = tokens {
        tokens = rest;
    }
    tokens
}
