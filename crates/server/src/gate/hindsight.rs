//! What has become of a run while a judge was thinking about one of its steps.

use std::collections::{HashMap, HashSet};

use fleetward_backends::Result;
use fleetward_backends::sql::Control;
use fleetward_core::gate::Circumstances;
use fleetward_core::judge::Then;
use fleetward_core::{Config, Subject};
use fleetward_proto::{Finding, RunState, Timestamp};

/// By the id of each judge's finding on which the gate would act.
#[derive(Default)]
pub(super) struct Hindsight {
    /// The log tells only of the gate's own pauses being lifted, and not of a person's.
    resumed: HashMap<String, Timestamp>,
    ended: HashSet<String>,
}

impl Hindsight {
    pub(super) async fn load(
        findings: &[&Finding],
        config: &Config,
        control: &mut Control,
    ) -> Result<Self> {
        let mut known = Self::default();
        for finding in findings {
            let Some(subject) = &finding.subject else { continue };
            let then = config.settings(subject.into()).judging.response(finding);
            if then <= Some(Then::Record) {
                continue;
            }
            let mut runs = control.runs_by_id(&[&subject.run]).await?;
            runs.retain(|run| run.identity.as_ref().is_some_and(|it| it.agent == subject.agent));
            if then > Some(Then::Warn) && runs.iter().any(|run| run.state() == RunState::Ended) {
                known.ended.insert(finding.id.clone());
            }
            let ancestors = runs.iter().flat_map(|run| &run.lineage).flat_map(|it| &it.ancestors);
            let bound: Vec<_> = ancestors.chain([subject]).map(Subject::from).collect();
            let lifted = control.stops_lifted(finding.at.unwrap_or_default()).await?;
            let of_this_run = lifted.iter().filter(|stop| {
                stop.scope.as_ref().is_some_and(|scope| bound.iter().any(|it| it.is_in(scope)))
            });
            let latest = of_this_run.filter_map(|stop| stop.lifted_at).max();
            known.resumed.extend(latest.map(|at| (finding.id.clone(), at)));
        }
        Ok(known)
    }

    pub(super) fn resumed_at(&self, finding: &Finding) -> Option<Timestamp> {
        self.resumed.get(&finding.id).copied()
    }

    /// Nobody is woken for a run that is over.
    pub(super) fn amend(&self, finding: &Finding, around: Circumstances) -> Circumstances {
        let over = self.ended.contains(&finding.id).then(|| "the run has ended".to_owned());
        Circumstances { hands_off: around.hands_off.or(over), ..around }
    }
}
