//! The answer.

use serde::{Deserialize, Serialize};

/// What a call would do, and how bad that could be.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Assessment {
    /// From 0 to 100: the score of the worst part of the call.
    pub risk: u8,
    /// One sentence about that part. It quotes a name and a path at most.
    pub reason: String,
    /// The gravest effect of any part.
    pub effect: Effect,
    /// Some part destroys, pays or sends, and scores 50 or more.
    pub irreversible: bool,
    /// Some part operates a live system, or makes a notable change to something named as production.
    pub changes_production: bool,
    /// Every command that would run, wrappers included, in order.
    pub commands: Vec<Command>,
    /// The SQL that would run.
    pub sql: Sql,
    /// Some part could not be parsed or resolved, so `commands` and `sql` may be incomplete.
    pub unparsed: bool,
}

/// The kinds of effect, from the mildest to the gravest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// Changes nothing.
    #[default]
    Read,
    /// Changes something, or is not known to change nothing.
    Write,
    /// Sends a message, or publishes or uploads something.
    Send,
    /// Moves money.
    Pay,
    /// Deploys, restarts or reconfigures a live system.
    Operate,
    /// Deletes or overwrites.
    Destroy,
}

/// One command, with its quoting removed and its variables expanded. U+FFFD stands for text known only at run time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Command {
    /// The program's name in lower case, without its folder.
    pub program: String,
    pub args: Vec<String>,
}

/// The SQL in a call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Sql {
    /// The kind of each statement, such as `select`, `delete` or `drop_table`. A write inside a CTE counts as one.
    pub statements: Vec<String>,
    /// Some statement writes, or could not be shown not to.
    pub writes: bool,
}
