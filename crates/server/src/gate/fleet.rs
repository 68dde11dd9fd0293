//! The fleet's view: opens and closes incidents, and tells the gate what lies around a finding.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fleetward_backends::Result;
use fleetward_backends::sql::Session;
use fleetward_core::Config;
use fleetward_core::fleet::{self, Totals};
use fleetward_core::gate::{Circumstances, GATE};
use fleetward_proto::record::Entry;
use fleetward_proto::{Finding, Incident, MAX_BATCH_EVENTS, Timestamp};

use crate::lift::Lift;
use crate::plane::Plane;
use crate::severity;

const REVIEW_EVERY: Duration = Duration::from_secs(1);
/// A version that nobody has heard from for this many windows has been rolled back.
const WINDOWS_ACTIVE: u32 = 10;

/// What the gate knows of the fleet during one transaction.
pub(super) struct Surroundings {
    open_incidents: Vec<Incident>,
    withdrawn: BTreeSet<String>,
    pauses: u64,
    allowance: u64,
}

impl Surroundings {
    /// `coming` is how many more pauses there may be before the next look.
    pub(super) async fn load(
        session: &mut Session,
        config: &Config,
        coming: usize,
    ) -> Result<Self> {
        let cap = &config.fleet.pause_cap;
        let since = Timestamp::now() - cap.per.0;
        let pauses = session.count_automatic_pauses(since).await?;
        // Counting the fleet is only worth it near the cap.
        let runs = if pauses + coming as u64 >= cap.runs {
            session.count_runs_heard_from(since).await?
        } else {
            0
        };
        Ok(Self {
            open_incidents: session.open_incidents().await?,
            withdrawn: withdrawn_dimensions(session, config).await?,
            pauses,
            allowance: cap.allowance(runs),
        })
    }

    pub(super) fn of(&self, finding: &Finding, plane: &Plane) -> Circumstances {
        let hands_off = if finding
            .subject
            .as_ref()
            .is_some_and(|subject| plane.orders.look(|all| all.suspend(subject.into())))
        {
            Some("automatic action is suspended".to_owned())
        } else {
            self.withdrawn
                .contains(&finding.dimension)
                .then(|| "this detector has raised too many false alarms".to_owned())
        };
        let incident = self
            .open_incidents
            .iter()
            .find(|incident| incident.dependencies.contains(&finding.dependency));
        Circumstances {
            hands_off,
            incident: incident.map(|incident| incident.id.clone()),
            pauses_capped: self.is_capped(),
        }
    }

    pub(super) fn count_pause(&mut self) {
        self.pauses += 1;
    }

    fn is_capped(&self) -> bool {
        self.pauses >= self.allowance
    }
}

pub(crate) async fn withdrawn_dimensions(
    session: &mut Session,
    config: &Config,
) -> Result<BTreeSet<String>> {
    let autonomy = &config.fleet.autonomy;
    let judged = session.judged_escalations(Timestamp::now() - autonomy.per.0).await?;
    Ok(judged
        .into_iter()
        .filter(|(_, real, wrong)| autonomy.is_withdrawn(*real, *wrong))
        .map(|(dimension, ..)| dimension)
        .collect())
}

/// Whether the review of agents, and not the one every second, opens and closes it.
fn is_about_an_agent(incident: &Incident) -> bool {
    incident.scope.as_ref().is_some_and(|scope| !scope.agent.is_empty())
}

impl Plane {
    /// Every gate does this. Reviews are idempotent or claimed in SQL, so they need no leader.
    pub(crate) async fn review_fleet(&self) {
        tokio::join!(
            self.every(REVIEW_EVERY, "looking for outages", || self.review_outages()),
            self.every(REVIEW_EVERY, "reviewing agents", || self.review_agents()),
        );
    }

    pub(super) async fn review_outages(&self) -> Result<()> {
        let (config, now) = (self.config.load_full(), Timestamp::now());
        let mut session = self.backends.sql.read().await?;
        let around = Surroundings::load(&mut session, &config, 0).await?;
        let dependencies = session.failing_dependencies(now - config.fleet.window.0, now).await?;
        drop(session);

        let mut wanted = fleet::outages(&dependencies, &around.open_incidents, &config.fleet, now);
        wanted.extend(
            (around.is_capped() && around.pauses > 0)
                .then(|| fleet::pause_cap_reached(around.pauses)),
        );
        wanted
            .extend(around.withdrawn.iter().map(|dimension| fleet::autonomy_withdrawn(dimension)));
        self.reconcile(wanted, |incident| !is_about_an_agent(incident)).await?;
        self.acquit(&around.open_incidents).await
    }

    /// Frees the runs that were blamed for an outage before it was known to be one.
    async fn acquit(&self, open: &[Incident]) -> Result<()> {
        for incident in open.iter().filter(|incident| !incident.dependencies.is_empty()) {
            let blamed =
                self.orders.select(|remedy| remedy.automatic && fleet::led_to(incident, remedy));
            if !blamed.is_empty() {
                let lift = Lift::prepare(
                    self,
                    blamed,
                    GATE,
                    format!("incident {} explains it", incident.id),
                )
                .await?;
                lift.carry_out(self.backends.sql.control().await?).await?;
            }
        }
        Ok(())
    }

    async fn review_agents(&self) -> Result<()> {
        let (sql, config, now) = (&self.backends.sql, self.config.load_full(), Timestamp::now());
        let (window, silent_after) = (config.fleet.window.0, config.fleet.silent_after.0);
        let Some(last_review) = sql.autocommit().await?.claim_review(now - window, now).await?
        else {
            return Ok(());
        };
        let (active_since, windows) = (
            last_review - window * WINDOWS_ACTIVE,
            now.since(last_review).div_duration_f64(window),
        );

        let (mut wanted, mut watches) = (Vec::new(), BTreeMap::new());
        let agents = sql.read().await?.active_agents(active_since).await?;
        for (agent, (mut watch, versions)) in agents {
            let Some(latest) = versions.last() else { continue };
            let totals =
                versions.iter().fold(Totals::default(), |sum, version| sum.plus(version.totals));
            wanted.extend(watch.review(
                &agent,
                totals,
                windows,
                &config.settings((&latest.identity).into()).agent_limits,
            ));
            wanted.extend(fleet::regression(&versions, active_since));
            watches.insert(agent, watch);
        }
        sql.autocommit().await?.put_agent_watches(&watches).await?;
        self.reconcile(wanted, is_about_an_agent).await?;

        let silent = sql
            .read()
            .await?
            .unfinished_runs(last_review - silent_after, now - silent_after)
            .await?;
        for runs in silent.chunks(MAX_BATCH_EVENTS) {
            let findings =
                runs.iter().map(|run| fleet::gone_silent(run.clone(), &config.fleet, now));
            self.append(findings.map(Entry::Reported).collect::<Vec<_>>()).await?;
        }
        sql.autocommit().await?.forget_old_tallies(now).await
    }

    /// Of the open incidents that `concerns` picks, leaves just the `wanted` ones open.
    async fn reconcile(
        &self,
        wanted: Vec<Incident>,
        concerns: fn(&Incident) -> bool,
    ) -> Result<()> {
        let changes = |mut open: Vec<Incident>| {
            open.retain(concerns);
            fleet::reconcile(&open, wanted.clone(), Timestamp::now())
        };
        // Nearly always nothing has changed, and that takes no lock to see.
        if changes(self.backends.sql.read().await?.open_incidents().await?).is_empty() {
            return Ok(());
        }
        let mut control = self.backends.sql.control().await?;
        let changes = changes(control.open_incidents().await?);
        control.put_incidents(&changes).await?;
        control
            .put_restrictions(&changes.iter().filter_map(severity::of_incident).collect::<Vec<_>>())
            .await?;
        control.commit().await?;
        for Incident { id, reason, closed_at, .. } in changes {
            tracing::warn!(
                id,
                ?reason,
                "an incident is {}",
                if closed_at.is_some() { "closed" } else { "open" }
            );
        }
        Ok(())
    }
}
