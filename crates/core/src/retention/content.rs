//! What of each record is an agent's or an end user's words, or may quote them.

use fleetward_proto::{
    Admitted, Escalation, Event, Finding, Hold, HoldState, RemediateRequest, Restriction,
};

/// Stands in for a reason that has expired or been erased.
pub const REMOVED: &str = "[removed]";

pub trait HasContent {
    /// Leaves names, times, counts and fingerprints.
    fn remove_content(&mut self);

    /// Whether it names an end user who is not this one. A run may serve several.
    fn is_anothers(&self, _end_user: &str) -> bool {
        false
    }
}

impl HasContent for Event {
    fn remove_content(&mut self) {
        (self.args, self.result, self.preconditions) = (None, None, None);
        self.claims.clear();
        let Self { goal, working_folder, output_violation, schema_violation, .. } = self;
        [goal, working_folder, output_violation, schema_violation]
            .into_iter()
            .for_each(String::clear);
    }

    fn is_anothers(&self, end_user: &str) -> bool {
        !self.end_user.is_empty() && self.end_user != end_user
    }
}

impl HasContent for Admitted {
    fn remove_content(&mut self) {
        self.event.iter_mut().for_each(Event::remove_content);
    }

    fn is_anothers(&self, end_user: &str) -> bool {
        self.event.iter().any(|event| event.is_anothers(end_user))
    }
}

impl HasContent for Hold {
    fn remove_content(&mut self) {
        self.reason = REMOVED.into();
        self.call.iter_mut().for_each(Event::remove_content);
        // Nobody may approve a call that they cannot see.
        if self.state() == HoldState::Pending {
            self.deadline = self.asked_at;
        }
    }

    fn is_anothers(&self, end_user: &str) -> bool {
        self.call.iter().any(|call| call.is_anothers(end_user))
    }
}

impl HasContent for Finding {
    fn remove_content(&mut self) {
        self.reason = REMOVED.into();
        self.rationale.clear();
    }
}

impl HasContent for Escalation {
    fn remove_content(&mut self) {
        self.reason = REMOVED.into();
        self.findings.iter_mut().for_each(Finding::remove_content);
    }
}

impl HasContent for Restriction {
    fn remove_content(&mut self) {
        self.reason = REMOVED.into();
        if !self.message.is_empty() {
            self.message = REMOVED.into();
        }
    }
}

impl HasContent for RemediateRequest {
    fn remove_content(&mut self) {
        self.remedy.iter_mut().for_each(Restriction::remove_content);
        self.findings.iter_mut().for_each(Finding::remove_content);
    }
}
