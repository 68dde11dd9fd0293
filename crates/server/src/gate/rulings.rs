//! One transaction's worth of rulings: decided by the core, then stored together.

use fleetward_backends::Result;
use fleetward_backends::sql::{Call, Cases, Control};
use fleetward_core::gate::{Case, Ruling};
use fleetward_proto::{
    Decision, Escalation, Finding, Named, Notice, RemediateRequest, Restriction, Timestamp,
};

use super::fleet::Surroundings;
use super::hindsight::Hindsight;
use crate::plane::Plane;
use crate::telemetry::Ruled;

#[derive(Default)]
pub(super) struct Rulings {
    pub(super) cases: Cases,
    pub(super) spans: Vec<Ruled>,
    decisions: Vec<Decision>,
    restrictions: Vec<Restriction>,
    escalations: Vec<Escalation>,
    calls: Vec<Call>,
}

/// The agent and run that a finding is about.
fn key(finding: &Finding) -> (String, String) {
    finding
        .subject
        .as_ref()
        .map(|subject| (subject.agent.clone(), subject.run.clone()))
        .unwrap_or_default()
}

impl Rulings {
    pub(super) async fn on(
        notices: Vec<Notice>,
        plane: &Plane,
        control: &mut Control,
    ) -> Result<Self> {
        let (config, now) = (plane.config.load_full(), Timestamp::now());
        let findings: Vec<_> = notices.iter().flat_map(|notice| &notice.findings).collect();
        let mut unseen = control.insert_findings(&findings).await?;
        let runs: Vec<_> = findings
            .iter()
            .filter_map(|finding| Some(finding.subject.as_ref()?.run.as_str()))
            .collect();
        let mut rulings = Self { cases: control.cases(&runs).await?, ..Self::default() };
        let since = Hindsight::load(&findings, &config, control).await?;
        let mut around = Surroundings::load(control, &config, findings.len()).await?;

        for Notice { mut findings, resumed, .. } in notices {
            if let Some(resumed) = resumed {
                let mut afresh = Case::default();
                afresh.note_resume(resumed.at);
                rulings.cases.insert((resumed.agent, resumed.run), afresh);
            }
            findings.retain(|finding| unseen.remove(&finding.id));
            // One event can raise findings about its run and about the root of its tree.
            findings.sort_by_key(key);
            for about_one_run in findings.chunk_by(|a, b| key(a) == key(b)) {
                let case = rulings.cases.entry(key(&about_one_run[0])).or_default();
                case.note_resume(since.resumed_at(&about_one_run[0]));
                let circumstances = |it: &Finding| since.amend(it, around.of(it, plane));
                if let Some(mut ruling) = case.rule(about_one_run, &config, circumstances, now) {
                    if case.is_contained() {
                        around.count_pause();
                    }
                    let remediator = ruling.restriction.as_ref().and_then(|remedy| {
                        config.settings(remedy.subject.as_ref()?.into()).remediator.clone()
                    });
                    if about_one_run[0].judge.is_empty() {
                        let took = now.since(about_one_run[0].at.unwrap_or(now));
                        plane.metrics.ruling_seconds.observe(took.as_secs_f64());
                    }
                    rulings.spans.extend(plane.traces.ruling(&mut ruling.decision, about_one_run));
                    rulings.add(ruling, about_one_run, remediator);
                }
            }
        }
        Ok(rulings)
    }

    pub(super) fn add(&mut self, ruling: Ruling, findings: &[Finding], remediator: Option<String>) {
        let Ruling { decision, restriction, escalation } = ruling;
        if let Some((remediator, remedy)) = remediator.zip(restriction.as_ref()) {
            let request = RemediateRequest {
                idempotency_key: remedy.id.clone(),
                remedy: Some(remedy.clone()),
                subject: remedy.subject.clone(),
                findings: findings.to_vec(),
                escalation: escalation
                    .as_ref()
                    .map(|escalation| escalation.id.clone())
                    .unwrap_or_default(),
                traceparent: decision.traceparent.clone(),
            };
            self.calls.push(Call { remediator, undo: false, attempts: 0, request });
        }
        self.decisions.push(decision);
        self.restrictions.extend(restriction);
        self.escalations.extend(escalation);
    }

    /// Returns how many calls it left in the outbox.
    pub(super) async fn store(self, plane: &Plane, control: &mut Control) -> Result<usize> {
        let now = Timestamp::now();
        control.put_cases(&self.cases, now).await?;
        control.put_restrictions(&self.restrictions).await?;
        control.put_escalations(&self.escalations).await?;
        control.enqueue(&self.calls, now).await?;
        control.decide(&self.decisions).await?;
        for decision in &self.decisions {
            plane.metrics.decisions.add(decision.verdict().name(), 1);
            tracing::debug!(agent = ?decision.agent, run = ?decision.run, decision.traceparent, reason = ?decision.reason, "{}", decision.verdict());
        }
        Ok(self.calls.len())
    }
}
