//! The syntax tree of a shell script, keeping only what decides which commands run and with what.

use std::cell::OnceCell;
use std::rc::Rc;

pub type Script = Vec<Chain>;

/// Pipelines joined by `&&` or `||`.
pub struct Chain {
    pub pipelines: Vec<Vec<Stage>>,
    pub background: bool,
}

/// One command of a pipeline.
pub struct Stage {
    pub kind: Kind,
    pub redirects: Vec<Redirect>,
}

pub enum Kind {
    Simple {
        assignments: Vec<Word>,
        words: Vec<Word>,
    },
    Group(Script),
    Subshell(Script),
    /// The conditions and bodies of an `if`, `while` or `case`, any of which may run.
    Branches {
        words: Vec<Word>,
        scripts: Vec<Script>,
    },
    For {
        variable: String,
        values: Vec<Word>,
        body: Script,
    },
    Function {
        name: String,
        body: Rc<Stage>,
    },
    /// `[[ ]]` or `(( ))`, which run nothing but their substitutions.
    Test(Vec<Word>),
}

pub enum Redirect {
    Read(Word),
    Write(Word),
    Append(Word),
    HereString(Word),
    /// Filled in when the parser reaches the end of the line.
    Heredoc(Rc<OnceCell<Word>>),
}

pub type Word = Vec<Part>;

pub enum Part {
    Bare(String),
    Quoted(String),
    Variable {
        name: String,
        default: Option<Word>,
        quoted: bool,
    },
    Substitution {
        script: Script,
        quoted: bool,
    },
    /// `<(...)` or `>(...)`
    Process(Script),
    /// The list in `name=(...)`.
    Array(Vec<Word>),
    Arithmetic(Word),
    /// An expansion whose value is not worked out, such as `${x%y}`, with what is inside it.
    Opaque(Word),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParseError {
    Syntax,
    TooLarge,
}

/// Splits `NAME=value`, `NAME+=value` or `NAME[key]=value` at the equals sign.
pub fn split_assignment(text: &str) -> Option<(&str, &str)> {
    let (target, value) = text.split_once('=')?;
    let name = target.trim_end_matches('+').split('[').next()?;
    let valid = name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(is_name_char);
    valid.then_some((target, value))
}

pub fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
