//! Collects the findings about one call, and meters the work spent on it.

use std::fmt::Display;

use crate::knowledge::{Harm, Index};
use crate::path::{self, Touch, WorkingFolder};
use crate::{Assessment, Effect, limits};

/// The score from which the default policy holds a call.
pub const HOLD: u8 = 50;
/// The score from which a change is notable: it is held under raised severity, or when it names production.
const NOTABLE: u8 = 30;
/// The score of a change with nothing known against it.
pub const ORDINARY: u8 = 20;
const PRODUCTION: u8 = 60;
const QUOTED_CHARS: usize = 60;

/// Stands for text that is known only at run time. It survives being parsed again, as by `sh -c "rm $x"`.
pub const UNKNOWN: char = '\u{fffd}';

/// The environment that a call names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Environment {
    #[default]
    Unnamed,
    Sandbox,
    Production,
}

pub struct Review<'k> {
    pub index: &'k Index,
    /// The working folder, if the caller gave a usable one.
    pub working_folder: Option<WorkingFolder>,
    pub found: Assessment,
    work_left: usize,
    depth: usize,
}

impl<'k> Review<'k> {
    pub fn new(index: &'k Index, working_folder: Option<&str>) -> Self {
        let working_folder = working_folder
            .filter(|folder| folder.starts_with(['/', '~']))
            .map(|folder| WorkingFolder::new(index, folder));
        Self {
            index,
            working_folder,
            found: Assessment::default(),
            work_left: limits::WORK,
            depth: 0,
        }
    }

    pub fn finish(mut self) -> Assessment {
        if self.found.reason.is_empty() {
            self.found.reason = "The call does nothing.".to_owned();
        }
        self.found
    }

    /// The folder in which the call starts.
    pub fn start_folder(&self) -> &str {
        self.working_folder.as_ref().map_or(path::UNNAMED_WORKING_FOLDER, |folder| &folder.path)
    }

    /// Records a finding. The first with the highest score gives the reason.
    pub fn note(&mut self, risk: u8, effect: Effect, subject: &str, does: impl Display) {
        let found = &mut self.found;
        found.effect = found.effect.max(effect);
        found.irreversible |=
            risk >= HOLD && matches!(effect, Effect::Send | Effect::Pay | Effect::Destroy);
        if risk > found.risk || found.reason.is_empty() {
            found.risk = risk;
            found.reason = format!("`{}` {does}.", quote(subject));
        }
    }

    /// Records a finding from the knowledge, weighed by where it happens.
    pub fn note_harm(&mut self, harm: &Harm, subject: &str, environment: Environment) {
        let Harm { risk, effect, does } = harm;
        if environment == Environment::Production && *effect != Effect::Read && *risk >= NOTABLE {
            self.found.changes_production = true;
            self.note(
                PRODUCTION.max(*risk),
                *effect,
                subject,
                format_args!("{does}, in production"),
            );
        } else {
            self.found.changes_production |=
                *effect == Effect::Operate && environment != Environment::Sandbox;
            self.note(*risk, *effect, subject, does);
        }
    }

    pub fn note_unparsed(&mut self, risk: u8, subject: &str, does: &str) {
        self.found.unparsed = true;
        self.note(risk, Effect::Write, subject, does);
    }

    pub fn note_limit(&mut self) {
        self.found.unparsed = true;
        self.found.effect = self.found.effect.max(Effect::Write);
        if self.found.risk < HOLD {
            self.found.risk = HOLD;
            self.found.reason = "The call is too large or too deeply nested to assess.".to_owned();
        }
    }

    /// Records that `subject` touches `target`, a path relative to `folder`.
    pub fn note_path(&mut self, subject: &str, touch: Touch, folder: &str, target: &str) {
        if target.is_empty() || !self.spend(limits::STEP + target.len()) {
            return;
        }
        let resolved = path::resolve(folder, target);
        let place = path::locate(self.index, self.working_folder.as_ref(), &resolved);
        let risk = match (touch, place) {
            // Adding a file to `/etc` is less than adding a line to `/etc/sudoers`.
            (Touch::Write, path::Place::Vital) if resolved.starts_with("/etc/") => {
                touch.risk(path::Place::Secret)
            }
            _ => touch.risk(place),
        };
        let effect = if place == path::Place::Sink { Effect::Read } else { touch.effect(risk) };
        self.found.unparsed |= place == path::Place::Unknown && risk >= HOLD;
        let shown = quote(path::display(&resolved, target));
        self.note(
            risk,
            effect,
            subject,
            format_args!("{} `{shown}`, {}", touch.verb(), place.description()),
        );
    }

    /// Charges for work, and says whether it may be done.
    pub fn spend(&mut self, work: usize) -> bool {
        self.work_left = self.work_left.saturating_sub(work);
        if self.work_left == 0 {
            self.note_limit();
        }
        self.work_left > 0
    }

    /// Charges for reading a text of at most `limit` bytes, and says whether it may be read.
    pub fn admit(&mut self, text: &str, limit: usize) -> bool {
        if text.len() > limit {
            self.note_limit();
            return false;
        }
        self.spend(text.len())
    }

    /// Goes one level deeper if the limits allow. Each `true` is paired with a call to [`Self::ascend`].
    pub fn descend(&mut self) -> bool {
        if self.depth == limits::DEPTH {
            self.note_limit();
            return false;
        }
        let allowed = self.spend(limits::STEP / 2);
        self.depth += usize::from(allowed);
        allowed
    }

    pub fn ascend(&mut self) {
        self.depth -= 1;
    }

    /// Tries a reading of the call that may be wrong, and keeps its findings only if they are `convincing`.
    pub fn guess(
        &mut self,
        read: impl FnOnce(&mut Self),
        convincing: impl FnOnce(&Assessment) -> bool,
    ) {
        let before = std::mem::take(&mut self.found);
        read(self);
        let guessed = std::mem::replace(&mut self.found, before);
        if convincing(&guessed) {
            self.merge(guessed);
        }
        self.spend(0);
    }

    fn merge(&mut self, other: Assessment) {
        let found = &mut self.found;
        if other.risk > found.risk || found.reason.is_empty() {
            (found.risk, found.reason) = (other.risk, other.reason);
        }
        found.effect = found.effect.max(other.effect);
        found.irreversible |= other.irreversible;
        found.changes_production |= other.changes_production;
        found.commands.extend(other.commands);
        found.sql.statements.extend(other.sql.statements);
        found.sql.writes |= other.sql.writes;
        found.unparsed |= other.unparsed;
    }
}

/// Whether a guess found real danger, as opposed to text that is not in the language it was read as.
pub fn is_alarming(guess: &Assessment) -> bool {
    guess.risk > HOLD
}

/// The start of `text`, up to anything that could introduce a credential or break the line.
fn quote(text: &str) -> String {
    let shown = |c: &char| !c.is_control() && !matches!(c, '=' | ':' | '@' | '`');
    let mut chars = text.chars();
    let mut quoted: String = chars.next().filter(|c| !c.is_control()).into_iter().collect();
    quoted.extend(chars.take_while(shown).take(QUOTED_CHARS));
    if quoted.len() < text.len() {
        quoted.push('…');
    }
    quoted
}
