//! Gathers everything that is open. Each record is read once, and again after an erasure.

use std::collections::HashMap;

use fleetward_backends::Result;
use fleetward_backends::sql::{Session, Waiting};
use fleetward_core::Config;
use fleetward_core::notify::Open;
use fleetward_proto::{Identity, Timestamp};

/// As of the last review.
#[derive(Default)]
pub(super) struct Concerns {
    open: Vec<Open>,
    erasures: i64,
}

impl Concerns {
    pub(super) async fn load(
        &mut self,
        session: &mut Session,
        config: &Config,
        now: Timestamp,
    ) -> Result<&[Open]> {
        let erasures = session.erasures().await?;
        if std::mem::replace(&mut self.erasures, erasures) != erasures {
            self.open.clear();
        }
        let mut known: HashMap<_, _> =
            self.open.drain(..).map(|it| (it.concern.id.clone(), it)).collect();

        for waiting in session.waiting(now).await? {
            let (Waiting::Escalation(id) | Waiting::Hold(id) | Waiting::Restriction(id)) = &waiting;
            self.open.extend(match (known.remove(id), &waiting) {
                (Some(known), _) => Some(known),
                (_, Waiting::Escalation(_)) => {
                    session.escalation(id).await?.as_ref().map(Open::escalation)
                }
                (_, Waiting::Hold(_)) => session.hold(id).await?.as_ref().map(Open::hold),
                (_, Waiting::Restriction(_)) => {
                    session.restriction(id).await?.as_ref().map(Open::restriction)
                }
            });
        }

        for incident in session.open_incidents().await? {
            let agent = match (known.remove(&incident.id), &incident.scope) {
                (Some(known), _) => {
                    Identity { labels: known.concern.labels, ..Identity::default() }
                }
                (_, Some(scope)) => session.agent_identity(&scope.agent).await?.unwrap_or_default(),
                (_, None) => Identity::default(),
            };
            self.open.push(Open::incident(&incident, agent));
        }

        let raises = session.raises(now).await?;
        for (name, budget) in config.budgets.iter() {
            let like = budget.account(name, "", budget.span_at(now));
            // A run tree's counter has no period to end with, so it ends when the tree goes quiet.
            let since = like.span.ends_at().is_none().then(|| now - config.limits.idle_run.0);
            for (account, counter) in session.alerted_counters(&like, since).await? {
                self.open.extend(counter.concern(&account, budget, &raises));
            }
        }
        Ok(&self.open)
    }
}
