//! The stored events of whole run trees, one tree after another.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use fleetward_proto::{Admitted, ExportRequest, Run};

use super::{Operator, check_filters};
use crate::api::{Answers, Outcome};
use crate::auth::Caller;

impl Operator {
    pub(crate) async fn export(
        &self,
        caller: Arc<Caller>,
        request: ExportRequest,
    ) -> Outcome<Answers<Admitted>> {
        check_filters(&request.agent, &request.run)?;
        self.plane.let_recorder_catch_up().await;
        let operator = self.clone();
        // No connection is held while the caller reads, however slowly.
        Ok(Box::pin(async_stream::try_stream! {
            let mut after = String::new();
            loop {
                let roots = operator.read().await?.roots(&request, &after).await?;
                let Some(last) = roots.last() else { break };
                after.clone_from(last);
                for root in roots {
                    let runs = operator.read().await?.tree(&root).await?;
                    for agent in root_agents(&runs, &request) {
                        for await admitted in operator.export_tree(&caller, &root, agent) {
                            yield admitted?;
                        }
                    }
                }
            }
        }))
    }

    fn export_tree(
        &self,
        caller: &Caller,
        root: &str,
        root_agent: Option<&str>,
    ) -> impl futures::Stream<Item = Outcome<Admitted>> {
        async_stream::try_stream! {
            let mut judged = HashMap::<_, Vec<_>>::new();
            let findings = self.read().await?.judged_in_tree(root).await?;
            for finding in findings {
                let subject = finding.subject.clone().unwrap_or_default();
                let about = (subject.agent, subject.run, finding.event.clone(), finding.at);
                judged.entry(about).or_default().push(finding);
            }
            let mut next = Some(0);
            while let Some(from) = next {
                self.gateway.tokens.still_valid(caller)?;
                let events;
                (events, next) = self.read().await?.events_of_tree(root, from).await?;
                for mut admitted in events {
                    let Some(it) = &admitted.event else { continue };
                    if root_agent.is_some_and(|agent| agent != it.root_agent()) {
                        continue;
                    }
                    if !judged.is_empty() {
                        let about = (it.agent.clone(), it.run.clone(), it.id.clone(), it.at);
                        admitted.judged = judged.remove(&about).unwrap_or_default();
                    }
                    yield admitted;
                }
            }
        }
    }
}

/// Unrelated agents may give their roots one id. This says whose trees are wanted, or with `None`
/// that there is only one.
fn root_agents<'a>(runs: &'a [Run], wanted: &ExportRequest) -> BTreeSet<Option<&'a str>> {
    let root_agent = |run: &'a Run| {
        run.ancestors().first().or(run.identity.as_ref()).map(|root| root.agent.as_str())
    };
    let known = runs.iter().filter_map(root_agent).filter(|agent| !agent.is_empty());
    if known.collect::<BTreeSet<_>>().len() <= 1 {
        return [None].into();
    }
    let is_wanted = |run: &&Run| {
        let fits = |wanted: &str, name: &str| wanted.is_empty() || wanted == name;
        run.last_seen_at >= wanted.since
            && run
                .identity
                .iter()
                .any(|it| fits(&wanted.agent, &it.agent) && fits(&wanted.run, &it.run))
    };
    runs.iter().filter(is_wanted).map(root_agent).collect()
}
