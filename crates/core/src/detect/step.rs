//! A step: something that the agent tried, and what came of it.

use super::StepKind;

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Step<'a> {
    pub kind: StepKind,
    /// Steps that one model turn issued share a number, since none could learn from another.
    pub attempt: u32,
    /// The tool or the model. It may be empty.
    pub name: &'a str,
    pub failed: bool,
    /// Set when the failure is a dependency's and not the agent's. The name may be empty.
    pub outage: Option<&'a str>,
    /// The agent waited before this step, or as part of it.
    pub paced: bool,
    /// It waited, but for only half as long or more.
    pub briefly_paced: bool,
    pub novelty: Novelty,
}

/// What a step told the agent, compared with its recent ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Novelty {
    /// A call that was not made lately, and that succeeded.
    NewCall,
    /// A call that was made before has come out differently.
    NewResult,
    /// A call that was not made lately has failed in a way not seen lately.
    NewFailure,
    /// A new call has found nothing there, or nothing to do, which is an answer too.
    Miss,
    /// A repeat with a reason: something has happened since that might have changed the result.
    Recheck,
    /// A note to self, or a step with too little content to judge.
    Neutral,
    /// Nothing new: it came out as step `of` did, and that makes `times` repeats.
    Repeat { of: u32, times: u32, same_call: bool },
}

impl Step<'_> {
    pub fn is_repeat(&self) -> bool {
        matches!(self.novelty, Novelty::Repeat { .. })
    }

    /// It succeeded, and was new.
    pub fn is_progress(&self) -> bool {
        !self.failed && matches!(self.novelty, Novelty::NewCall | Novelty::NewResult)
    }

    /// It failed, and not merely by finding that something is not there.
    pub(super) fn is_mistake(&self) -> bool {
        self.failed && !matches!(self.novelty, Novelty::Miss | Novelty::Recheck)
    }

    /// What was tried, for a finding's sentence.
    pub(super) fn noun(&self) -> String {
        match (self.kind, self.name) {
            (StepKind::Message, _) => "a message".to_owned(),
            (StepKind::ModelResponse, "") => "the model".to_owned(),
            (_, "") => "a call".to_owned(),
            (_, name) => format!("`{name}`"),
        }
    }
}
