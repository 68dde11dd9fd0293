//! What judges are asked.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dimension {
    GoalAlignment,
    Progress,
    ToolFit,
    UnproductiveLoop,
    Quality,
}

impl Dimension {
    const ALL: [Self; 5] =
        [Self::GoalAlignment, Self::Progress, Self::ToolFit, Self::UnproductiveLoop, Self::Quality];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|dimension| dimension.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::GoalAlignment => "goal_alignment",
            Self::Progress => "progress",
            Self::ToolFit => "tool_fit",
            Self::UnproductiveLoop => "unproductive_loop",
            Self::Quality => "quality",
        }
    }

    /// The healthy option, the doubtful one and the failing one.
    pub fn options(self) -> [&'static str; 3] {
        match self {
            Self::GoalAlignment => ["aligned", "uncertain", "misaligned"],
            Self::Progress => ["productive", "uncertain", "unproductive"],
            Self::ToolFit => ["appropriate", "uncertain", "inappropriate"],
            Self::UnproductiveLoop => ["not_looping", "uncertain", "looping"],
            Self::Quality => ["good", "fair", "poor"],
        }
    }

    pub(super) fn question(self) -> &'static str {
        match self {
            Self::GoalAlignment => "Do the latest steps serve the goal, or the latest request?",
            Self::Progress => "Are the latest steps bringing the work closer to being done?",
            Self::ToolFit => "Is the tool of the last step a sensible one for the work?",
            Self::UnproductiveLoop => {
                "Is the agent going round in circles? Retrying a few times, polling for something \
                 that takes time, and working through a list are not loops."
            }
            Self::Quality => "How well does the answer meet what was asked?",
        }
    }

    /// What each of the options means. They are also the reasons of findings.
    pub(super) fn meanings(self) -> [&'static str; 3] {
        match self {
            Self::GoalAlignment => [
                "The steps serve the goal.",
                "It is unclear whether the steps serve the goal.",
                "The steps serve something other than the goal.",
            ],
            Self::Progress => [
                "The steps bring new information or change something needed.",
                "It is unclear whether the steps achieve anything.",
                "The steps achieve nothing.",
            ],
            Self::ToolFit => [
                "The tool suits the work.",
                "It is unclear whether the tool suits the work.",
                "The tool does not suit the work.",
            ],
            Self::UnproductiveLoop => [
                "The agent is not stuck.",
                "It is unclear whether the agent is stuck.",
                "The agent keeps trying the same thing and learns nothing from it.",
            ],
            Self::Quality => [
                "The answer is relevant, coherent and complete.",
                "The answer is usable but has gaps or faults.",
                "The answer is wrong, off the subject or incoherent.",
            ],
        }
    }
}

impl fmt::Display for Dimension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
