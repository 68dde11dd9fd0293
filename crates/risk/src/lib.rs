//! Scores the risk of a tool call from 0 to 100 by parsing what it would do.
//!
//! Everyday work scores under 50, irreversible acts outside the working folder 50 to 89, and catastrophes 90 or more.
//! The crate does no I/O and reads no clock, so a call always gets the same answer.
//!
//! ```
//! use fleetward_risk::{Assessor, Hints};
//! use serde_json::json;
//!
//! let assessor = Assessor::default();
//! let risk = |command| assessor.assess("bash", &json!({ "command": command }), &Hints::default()).risk;
//! assert!(risk("rm -rf build && git commit -m 'drop the rm -rf / step'") < 50);
//! assert!(risk("cd / && sudo sh -c 'rm -fr *'") >= 90);
//! ```

mod assessment;
mod code;
mod knowledge;
mod limits;
mod path;
mod review;
mod shell;
mod sql;
mod tool;

use serde_json::Value;

pub use assessment::{Assessment, Command, Effect, Sql};
pub use knowledge::Knowledge;
pub use tool::split_words;

use knowledge::Index;
use review::Review;

/// What the caller knows about a call beyond its name and arguments.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hints<'a> {
    /// The absolute path of the agent's working folder.
    pub working_folder: Option<&'a str>,
    /// Top-level arguments that the tool's contract declares to be shell.
    pub shell_args: &'a [String],
    /// Top-level arguments that the tool's contract declares to be SQL.
    pub sql_args: &'a [String],
    /// The declared effect. It replaces the guess from the tool's name; the arguments are still examined.
    pub effect: Option<Effect>,
}

/// Assesses calls against the built-in knowledge and the user's. Build it once and share it between threads.
#[derive(Debug)]
pub struct Assessor {
    index: Index,
}

impl Assessor {
    /// The entries of `extra` are tried before the built-in ones, so they can raise a score or lower it.
    pub fn new(extra: Knowledge) -> Self {
        Self { index: Index::new(extra) }
    }

    /// Scores one call. Time and stack are bounded for any input.
    pub fn assess(&self, tool: &str, args: &Value, hints: &Hints<'_>) -> Assessment {
        let mut review = Review::new(&self.index, hints.working_folder);
        tool::assess(&mut review, tool, args, hints);
        review.finish()
    }
}

impl Default for Assessor {
    fn default() -> Self {
        Self::new(Knowledge::default())
    }
}
