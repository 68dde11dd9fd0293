//! What the parts of the policy say about a call, and the one answer made of it.

use fleetward_proto::{Code, Verdict};
use serde::Deserialize;

use crate::memory::Concern;
use crate::redact;

const REASON_BYTES: usize = 400;

/// The policy's answer, before restrictions, approvals and budgets have their say.
#[derive(Clone, Debug, PartialEq)]
pub struct Judgement {
    /// `Allow`, `Hold` or `Deny`.
    pub verdict: Verdict,
    /// `None` for an allow.
    pub code: Option<Code>,
    pub rule: String,
    /// One sentence, with no secret in it.
    pub reason: String,
    pub risk: u32,
}

impl Judgement {
    /// With the memory firewall's say. It speaks first, since only it knows where a value came from.
    pub fn given(self, concern: Option<&Concern>) -> Self {
        let Some(Concern { outcome, rule, reason }) =
            concern.filter(|_| self.verdict != Verdict::Deny)
        else {
            return self;
        };
        let reason = match self.verdict {
            Verdict::Hold => format!("{reason}; also, {}", self.reason),
            _ => reason.clone(),
        };
        Self { risk: self.risk, ..Ruling { outcome: *outcome, rule, reason }.into_judgement(0) }
    }
}

/// The verdicts that a policy can name, from the mildest to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Allow,
    Hold,
    Deny,
}

impl From<Outcome> for Verdict {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Allow => Self::Allow,
            Outcome::Hold => Self::Hold,
            Outcome::Deny => Self::Deny,
        }
    }
}

/// What one part says. Its reason is not yet fit to show.
#[derive(Debug)]
pub(super) struct Ruling<'p> {
    pub outcome: Outcome,
    pub rule: &'p str,
    pub reason: String,
}

impl<'p> Ruling<'p> {
    pub fn deny(rule: &'p str, reason: String) -> Self {
        Self { outcome: Outcome::Deny, rule, reason }
    }

    /// The first of the strictest. Nothing after a denial is worked out.
    pub fn strictest(rulings: impl Iterator<Item = Self>) -> Option<Self> {
        let mut strictest: Option<Self> = None;
        for ruling in rulings {
            if ruling.outcome == Outcome::Deny {
                return Some(ruling);
            }
            if strictest.as_ref().is_none_or(|so_far| ruling.outcome > so_far.outcome) {
                strictest = Some(ruling);
            }
        }
        strictest
    }

    pub fn into_judgement(self, risk: u8) -> Judgement {
        let code = match self.outcome {
            Outcome::Allow => None,
            Outcome::Hold => Some(Code::Held),
            Outcome::Deny => Some(Code::Denied),
        };
        Judgement {
            verdict: self.outcome.into(),
            code,
            rule: self.rule.to_owned(),
            reason: presentable(self.reason),
            risk: risk.into(),
        }
    }
}

/// One short line with no secret in it. It is cut last, since half a secret is not recognised.
pub(super) fn presentable(mut reason: String) -> String {
    redact::text(&mut reason);
    let reason = crate::text::clip_bytes(reason, REASON_BYTES);
    if reason.contains(char::is_control) { reason.replace(char::is_control, " ") } else { reason }
}
