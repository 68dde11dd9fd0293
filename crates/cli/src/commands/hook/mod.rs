//! Hooks for coding agents: a process for each event, which always answers.
//!
//! A host runs the tool when its hook crashes or is late, so here every failure is an answer.

mod backlog;
mod claude_code;
mod content;
mod guard;
mod memory;

use crate::context::Context;
use crate::error::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Answer one hook event of Claude Code, read from standard input
    ClaudeCode(claude_code::Args),
}

impl Command {
    pub async fn run(self, cx: &Context) -> Result {
        match self {
            Self::ClaudeCode(args) => args.run(cx).await,
        }
    }
}

/// What the host should do, in no host's words.
#[derive(Debug, Default)]
struct Answer {
    action: Action,
    /// Messages for the model that it has not had yet.
    steers: Vec<String>,
}

#[derive(Debug, Default)]
enum Action {
    /// No objection, which leaves the host's own permissions in charge.
    #[default]
    Proceed,
    /// Put the call to the person at the keyboard.
    Ask(String),
    /// The call must not run. For any other event, this is a problem to show.
    Refuse(String),
    /// The agent must stop.
    Stop(String),
}

impl From<Action> for Answer {
    fn from(action: Action) -> Self {
        Self { action, steers: Vec::new() }
    }
}
