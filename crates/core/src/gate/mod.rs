//! The gate: turns findings into rulings. It is the only part that may restrict a run by itself.

mod settings;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use fleetward_proto::{
    Decision, Escalation, Finding, Measure, Restriction, Scope, Timestamp, Verdict,
};
use serde::{Deserialize, Serialize};

use self::settings::Plan;
pub use self::settings::{GateSettings, Remedy, Response};
use crate::config::{Mode, Settings};
use crate::judge::Then;
use crate::{Config, ids};

/// Who the gate's decisions and orders are from.
pub const GATE: &str = "gate";

const STEER_LASTS: Duration = Duration::from_mins(10);
const REROUTE_LASTS: Duration = Duration::from_hours(24);

/// What the gate remembers about one run. A resume starts a new one.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Case {
    /// The gate has paused the run, so further findings add nothing.
    contained: bool,
    by_dimension: BTreeMap<String, Climb>,
    /// When a person last let the run go on. Judges may still be answering about earlier steps.
    resumed_at: Option<Timestamp>,
}

/// How far up one ladder a run is.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Climb {
    next_rung: usize,
    /// The step of the latest finding.
    step: u32,
    /// The ruling that applied the latest remedy.
    last_ruling: String,
    /// The rule of the warning already given.
    warned: Option<String>,
    /// These rungs were only climbed on paper.
    observed: bool,
    /// The pause that ends a ladder has been ruled.
    topped_out: bool,
}

/// What the gate must know beyond the run itself.
#[derive(Clone, Debug, Default)]
pub struct Circumstances {
    /// Automatic action is off for this finding, and why: rulings are recorded, not carried out.
    pub hands_off: Option<String>,
    /// The incident that explains the finding, so that the run is not to blame.
    pub incident: Option<String>,
    /// The gate has paused as much of the fleet as it may.
    pub pauses_capped: bool,
}

/// What to store, in one transaction.
#[derive(Debug, Default)]
pub struct Ruling {
    pub decision: Decision,
    pub restriction: Option<Restriction>,
    pub escalation: Option<Escalation>,
}

#[derive(Clone, Copy)]
enum Action {
    Warn,
    Apply(Remedy),
    Escalate,
    /// Escalate with no new pause.
    Tell,
}

/// An action, the rule that chose it, and what to add to the finding's reason.
struct Choice(Action, &'static str, String);

impl Case {
    pub fn is_contained(&self) -> bool {
        self.contained
    }

    pub fn note_resume(&mut self, at: Option<Timestamp>) {
        self.resumed_at = self.resumed_at.max(at);
    }

    /// Rules on the findings that one event raised about this run: the worst of them decides.
    /// Returns nothing when the ruling would repeat an earlier one.
    pub fn rule(
        &mut self,
        findings: &[Finding],
        config: &Config,
        circumstances: impl Fn(&Finding) -> Circumstances,
        now: Timestamp,
    ) -> Option<Ruling> {
        if self.contained {
            return None;
        }
        let settings = config.settings(findings.first()?.subject.as_ref()?.into());
        let matters = |finding: &&Finding| match settings.judging.response(finding) {
            None => true,
            Some(then) => then > Then::Record && finding.at > self.resumed_at,
        };
        let findings = &findings.iter().filter(matters).cloned().collect::<Vec<_>>();
        let weighed = findings.iter().map(|finding| {
            let mut around = circumstances(finding);
            if [settings.mode, settings.gate.plan(&finding.dimension).mode].contains(&Mode::Observe)
            {
                around.hands_off = Some("observe mode".into());
            }
            (finding, around)
        });
        // A finding that cannot be acted on must not hide one that can.
        let rank = |(finding, around): &(&Finding, Circumstances)| {
            let then = settings.judging.response(finding);
            let is_confident = finding.confidence >= settings.gate.warn_below.0;
            (
                then.map_or(is_confident, |then| then > Then::Warn) && around.incident.is_none(),
                around.hands_off.is_none(),
                then == Some(Then::Pause),
                finding.status(),
                finding.confidence,
            )
        };
        let (worst, around) =
            weighed.reduce(|worst, next| if rank(&next) > rank(&worst) { next } else { worst })?;

        let plan = settings.gate.plan(&worst.dimension);
        let observed = around.hands_off.is_some();
        // On paper the run is paused already, and a paused run gets no more rulings.
        if observed && self.by_dimension.values().any(|climb| climb.observed && climb.topped_out) {
            return None;
        }
        let climb = self.climb(worst, observed, settings.gate.recovered_after_steps);
        let Choice(action, rule, note) = climb.choose(worst, &settings, &plan, &around)?;

        let mut ruling = Ruling::new(action, rule, &note, worst, findings, config, now);
        if let Some(restriction) = &mut ruling.restriction {
            ruling.decision.supersedes =
                std::mem::replace(&mut climb.last_ruling, ruling.decision.id.clone());
            match restriction.measure() {
                Measure::Steer => restriction.message = format!("{} {}", worst.reason, plan.advice),
                Measure::Reroute => restriction.model = plan.model.unwrap_or_default().to_owned(),
                _ => self.contained = !observed && restriction.stops(),
            }
        }
        Some(match around.hands_off {
            Some(why) => ruling.on_paper(&why),
            None => ruling,
        })
    }

    /// A remediator never carried out `remedy`, so a person is told. The run is paused too, unless
    /// the SDK has delivered the remedy anyway or the gate may not act.
    pub fn remediation_failed(
        &mut self,
        remedy: &Restriction,
        findings: &[Finding],
        why: &str,
        config: &Config,
        circumstances: impl Fn(&Finding) -> Circumstances,
        now: Timestamp,
    ) -> Option<Ruling> {
        let finding = findings.iter().find(|finding| finding.dimension == remedy.dimension)?;
        let around = circumstances(finding);
        let delivered = remedy.measure() == Measure::Steer || !remedy.model.is_empty();
        let pauses =
            !(delivered || self.contained || around.pauses_capped || around.hands_off.is_some());
        self.contained |= pauses;
        let action = if pauses { Action::Escalate } else { Action::Tell };
        let mut ruling =
            Ruling::new(action, "gate.remediation_failed", why, finding, findings, config, now);
        if let Some(escalation) = ruling.escalation.as_mut().filter(|_| remedy.stops()) {
            escalation.restriction.clone_from(&remedy.id);
        }
        Some(ruling)
    }

    fn climb(
        &mut self,
        finding: &Finding,
        observed: bool,
        recovered_after_steps: u32,
    ) -> &mut Climb {
        let climb = self.by_dimension.entry(finding.dimension.clone()).or_default();
        let recovered =
            finding.step.abs_diff(climb.step) > recovered_after_steps && !climb.topped_out;
        if recovered || climb.observed != observed {
            *climb = Climb { observed, ..Climb::default() };
        }
        climb.step = finding.step;
        climb
    }
}

impl Climb {
    fn choose(
        &mut self,
        finding: &Finding,
        settings: &Settings,
        plan: &Plan<'_>,
        around: &Circumstances,
    ) -> Option<Choice> {
        if self.topped_out {
            return None;
        }
        let then = settings.judging.response(finding);
        if then == Some(Then::Warn) {
            return self.warn("judging.warn", String::new());
        }
        if then.is_none() && finding.confidence < settings.gate.warn_below.0 {
            return self.warn("gate.weak", String::new());
        }
        if let Some(incident) = &around.incident {
            return self.warn("gate.incident", format!("Incident {incident} explains it."));
        }
        let (rung, choice) = self.next(finding, settings, plan);
        let pauses = matches!(choice.0, Action::Escalate | Action::Apply(Remedy::Pause));
        if pauses && around.pauses_capped {
            return self.warn(
                "gate.pause_cap",
                "Not paused: the gate has paused as many runs as it may.".into(),
            );
        }
        self.next_rung = rung + 1;
        self.topped_out = pauses;
        Some(choice)
    }

    /// The next rung that the agent has the means for.
    fn next(&self, finding: &Finding, settings: &Settings, plan: &Plan<'_>) -> (usize, Choice) {
        let escalate =
            |rule, note: &str| (self.next_rung, Choice(Action::Escalate, rule, note.to_owned()));
        if settings.judging.response(finding) == Some(Then::Pause) {
            return escalate("judging.pause", &format!("So says the judge `{}`.", finding.judge));
        }
        if finding.confidence < settings.gate.threshold.0 {
            return escalate("gate.unsure", "The evidence is not sure enough for a remedy.");
        }
        let has_means = |remedy: Remedy| match remedy {
            Remedy::Steer | Remedy::Pause => true,
            Remedy::Reroute => plan.model.is_some() || settings.remediator.is_some(),
            Remedy::Rollback => settings.remediator.is_some(),
        };
        match plan
            .ladder
            .iter()
            .copied()
            .enumerate()
            .skip(self.next_rung)
            .find(|(_, remedy)| has_means(*remedy))
        {
            None | Some((1.., Remedy::Pause)) if self.next_rung > 0 => {
                escalate("gate.remedies_failed", "Milder remedies did not help.")
            }
            None | Some((1.., Remedy::Pause)) => {
                escalate("gate.no_means", "No milder remedy is set up for this agent.")
            }
            Some((rung, remedy)) if settings.gate.allow.contains(&remedy) => {
                (rung, Choice(Action::Apply(remedy), "gate.remedy", String::new()))
            }
            Some((_, remedy)) => escalate(
                "gate.not_allowed",
                &format!("A {} needs a person.", Measure::from(remedy)),
            ),
        }
    }

    fn warn(&mut self, rule: &'static str, note: String) -> Option<Choice> {
        let repeated = self.warned.replace(rule.to_owned()).is_some_and(|earlier| earlier == rule);
        (!repeated).then_some(Choice(Action::Warn, rule, note))
    }
}

impl Ruling {
    fn new(
        action: Action,
        rule: &str,
        note: &str,
        worst: &Finding,
        all: &[Finding],
        config: &Config,
        now: Timestamp,
    ) -> Self {
        let subject = worst.subject.clone().unwrap_or_default();
        let reason = format!("{} {note}", worst.reason).trim_end().to_owned();
        let id = |kind| ids::derive(kind, &[&worst.id, rule]);
        let (verdict, measure) = match action {
            Action::Warn => (Verdict::Warn, None),
            Action::Apply(remedy) => (Verdict::Remediate, Some(remedy.into())),
            Action::Tell => (Verdict::Escalate, None),
            Action::Escalate => (Verdict::Escalate, Some(Measure::Pause)),
        };
        let restriction = measure.map(|measure| Restriction {
            id: id("res"),
            measure: measure.into(),
            scope: Some(Scope::run_of(&subject.agent, &subject.run)),
            reason: reason.clone(),
            ordered_by: GATE.into(),
            ordered_at: Some(now),
            automatic: true,
            dimension: worst.dimension.clone(),
            dependency: worst.dependency.clone(),
            root: worst.root.clone(),
            subject: Some(subject.clone()),
            expires_at: match measure {
                Measure::Pause => None,
                Measure::Steer => Some(now + STEER_LASTS),
                _ => Some(now + REROUTE_LASTS),
            },
            ..Restriction::default()
        });
        let restriction_id =
            restriction.as_ref().map(|restriction| restriction.id.clone()).unwrap_or_default();
        let escalation = (verdict == Verdict::Escalate).then(|| Escalation {
            id: id("esc"),
            agent: subject.agent.clone(),
            run: subject.run.clone(),
            reason: reason.clone(),
            dimension: worst.dimension.clone(),
            findings: all.to_vec(),
            restriction: restriction_id.clone(),
            opened_at: Some(now),
            ..Escalation::default()
        });
        let decision = Decision {
            id: id("dec"),
            verdict: verdict.into(),
            reason,
            rule: rule.into(),
            decided_by: GATE.into(),
            decided_at: Some(now),
            agent: subject.agent,
            run: subject.run,
            event: worst.event.clone(),
            step: worst.step,
            measure: measure.unwrap_or_default().into(),
            restriction: restriction_id,
            findings: all.iter().map(|finding| finding.id.clone()).collect(),
            dimension: worst.dimension.clone(),
            policy_version: config.version.clone(),
            ..Decision::default()
        };
        Self { decision, restriction, escalation }
    }

    /// The same ruling as a record of what would have been done.
    fn on_paper(self, why: &str) -> Self {
        let reason = format!("{} Nothing was done: {why}.", self.decision.reason);
        Self {
            decision: Decision {
                observed: true,
                reason,
                restriction: String::new(),
                ..self.decision
            },
            ..Self::default()
        }
    }
}
