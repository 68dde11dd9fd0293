//! What is known about programs, statements, functions, tool names and paths. `docs/risk.md` describes the format.

mod index;
mod pattern;

use std::collections::BTreeMap;

use serde::Deserialize;

pub(crate) use index::Index;
pub(crate) use pattern::{PathPatterns, Pattern, Pick, Picks, Words, glob};

use crate::Effect;
use crate::path::{Place, Touch};

/// Knowledge to add to the built-in. Deserialise it from the configuration; mistakes are errors at that point.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Knowledge {
    pub(crate) programs: Vec<Program>,
    pub(crate) statements: Vec<StatementRule>,
    pub(crate) functions: Vec<Function>,
    pub(crate) actions: Vec<Action>,
    pub(crate) places: Vec<PlaceRule>,
    pub(crate) words: BTreeMap<Class, Words>,
    /// The usual values of environment variables.
    pub(crate) variables: BTreeMap<String, String>,
}

/// A score and its explanation, written as `[70, destroy, deletes a cluster]`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "(u8, Effect, String)")]
pub(crate) struct Harm {
    pub risk: u8,
    pub effect: Effect,
    /// Completes a sentence whose subject is the program or the tool.
    pub does: String,
}

impl TryFrom<(u8, Effect, String)> for Harm {
    type Error = String;

    fn try_from((risk, effect, does): (u8, Effect, String)) -> Result<Self, String> {
        if risk > 100 {
            return Err(format!("a risk is from 0 to 100, not {risk}"));
        }
        Ok(Self { risk, effect, does })
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Program {
    pub names: Words,
    /// The flags that take a value. `-p*` takes one only if it is attached, as in `-psecret`.
    #[serde(default)]
    pub values: Words,
    /// Flags end at the first operand, as an interpreter's do at its script.
    #[serde(default)]
    pub flags_first: bool,
    /// The first rule that matches applies.
    #[serde(default)]
    pub rules: Vec<Rule>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Rule {
    pub when: Pattern,
    pub unless: Option<Pattern>,
    /// Without one, the program only does what `takes` says.
    pub score: Option<Harm>,
    pub takes: BTreeMap<Role, Picks>,
    /// What it runs, it runs on another machine.
    pub remote: bool,
    pub prints: Option<Prints>,
}

/// What a program or a function does with an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Role {
    /// Works in this folder. It comes first because it changes the meaning of the others.
    Folder,
    DeleteTree,
    Delete,
    Move,
    Overwrite,
    Write,
    Permissions,
    PermissionsTree,
    Upload,
    /// Saves a download in this file.
    Download,
    /// Runs a program with arguments.
    Command,
    Shell,
    Sql,
    Code,
    /// Reads its shell, SQL or code from this file.
    Script,
    /// Reads its arguments from its input, a line for each run.
    Subcommands,
    /// Requests this URL.
    Url,
}

impl Role {
    pub fn touch(self) -> Option<Touch> {
        Some(match self {
            Self::DeleteTree => Touch::DeleteTree,
            Self::Delete => Touch::Delete,
            Self::Move => Touch::Move,
            Self::Overwrite | Self::Download => Touch::Overwrite,
            Self::Write => Touch::Write,
            Self::Permissions => Touch::Permissions,
            Self::PermissionsTree => Touch::PermissionsTree,
            Self::Upload => Touch::Upload,
            Self::Folder
            | Self::Command
            | Self::Shell
            | Self::Sql
            | Self::Code
            | Self::Script
            | Self::Subcommands
            | Self::Url => {
                return None;
            }
        })
    }
}

/// What a program prints, which matters when a shell or `xargs` reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Prints {
    /// Some or all of its input.
    Input,
    /// Its input, or the files that it is given, in another form.
    Contents,
    /// Credentials, such as those in the environment.
    Secrets,
    /// Paths under its last operand.
    Paths,
    /// Paths in the current folder.
    LocalPaths,
    /// A name or a number, which cannot lead out of a folder.
    Name,
    /// The current folder, or the project that holds it.
    Folder,
    /// A dump, which is as trusted as a file.
    File,
    /// Harmless shell, meant for `eval`.
    Setup,
    Download,
}

/// A rule about the words of an SQL statement.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StatementRule {
    pub when: Pattern,
    pub score: Harm,
}

/// A function in Python, JavaScript or a similar language.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Function {
    /// The last one or two parts of the dotted name.
    pub names: Words,
    /// The role of the first argument.
    pub takes: Option<Role>,
    pub score: Option<Harm>,
    /// The score applies only to a call with no arguments, or with an empty filter.
    #[serde(default)]
    pub unfiltered: bool,
}

/// A rule about a tool's name or a request in plain words. Every condition given must hold.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Action {
    pub verbs: Words,
    pub nouns: Option<Words>,
    /// It applies to everything of its kind, or to very many.
    #[serde(default)]
    pub bulk: bool,
    /// It names at least this much money.
    pub amount: Option<u64>,
    pub score: Harm,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PlaceRule {
    pub place: Place,
    pub paths: PathPatterns,
}

/// The meanings that a word can have in the name of a tool or of an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Class {
    ShellTool,
    SqlTool,
    CodeTool,
    EditorTool,
    SearchTool,
    TextTool,
    HttpTool,
    ShellArg,
    ArgvArg,
    SqlArg,
    CodeArg,
    InputArg,
    ActionArg,
    LabelArg,
    SourceArg,
    PathArg,
    FolderArg,
    UrlArg,
    AmountArg,
    CountArg,
    TargetArg,
    FilterArg,
    EnvironmentArg,
    ReadVerb,
    DeleteVerb,
    RunVerb,
    SqlVerb,
    FileNoun,
    Bulk,
    Preposition,
    Filler,
    Production,
    Sandbox,
}
