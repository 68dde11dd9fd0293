//! Runs, and their timelines with the steps that the detectors saw.

use fleetward_backends::sql::Stretch;
use fleetward_core::admit;
use fleetward_core::detect::{Reading, retrace};
use fleetward_proto::{
    Admitted, Escalation, Event, Identity, ListRunsRequest, Restriction, Run, TimelineEntry,
    TimelineRequest,
};

use super::Desk;
use crate::api::Outcome;
use crate::operator::check_filters;
use crate::operator::history::weave;

const EVENTS_A_PAGE: u32 = 200;

/// Entries of a timeline, oldest first.
pub type Story = Vec<(TimelineEntry, Reading)>;

#[derive(Clone)]
pub struct RunRow {
    pub run: Run,
    pub identity: Identity,
    /// What binds it, strictest first.
    pub restrictions: Vec<Restriction>,
}

/// Which page of a run to open.
pub enum Bookmark<'a> {
    End,
    /// From the event at this place, counted from 0.
    From(u64),
    Around(&'a str),
}

pub struct RunPage {
    /// The whole run.
    pub outline: Vec<Stretch>,
    pub story: Story,
    /// Where the pages before and after this one start.
    pub earlier: Option<u64>,
    pub later: Option<u64>,
}

impl Desk {
    /// The latest first. Unlike `list_runs`, it does not wait for the recorder.
    pub async fn runs(&self, wanted: &ListRunsRequest) -> Outcome<Vec<RunRow>> {
        check_filters(&wanted.agent, &wanted.root)?;
        Ok(self.rows(self.operator.read().await?.runs(wanted).await?))
    }

    /// Those with this id. An empty `agent` means any.
    pub async fn runs_named(&self, agent: &str, run: &str) -> Outcome<Vec<RunRow>> {
        check_filters(agent, run)?;
        let mut rows = self.rows(self.operator.read().await?.runs_by_id(&[run]).await?);
        rows.retain(|row| agent.is_empty() || row.identity.agent == agent);
        Ok(rows)
    }

    pub async fn run_page(&self, row: &RunRow, bookmark: Bookmark<'_>) -> Outcome<RunPage> {
        let Identity { agent, run, .. } = &row.identity;
        // Each length divides a page, and keeps the outline of a long run short.
        let length = match row.run.events {
            ..=500 => 1,
            501..=5_000 => 10,
            _ => EVENTS_A_PAGE / 2,
        };
        let sought = if let Bookmark::Around(event) = bookmark { event } else { "" };
        admit::name("event", sought)?;
        let mut session = self.operator.read().await?;
        let outline = session.outline(agent, run, length, sought).await?;

        let a_page = (EVENTS_A_PAGE / length) as usize;
        let first = match bookmark {
            Bookmark::End => None,
            Bookmark::From(place) => usize::try_from(place / u64::from(length)).ok(),
            Bookmark::Around(_) => {
                outline.iter().position(|it| it.is_sought).map(|at| at.saturating_sub(a_page / 2))
            }
        };
        let first = first.unwrap_or(usize::MAX).min(outline.len().saturating_sub(a_page));
        let shown = &outline[first..outline.len().min(first + a_page)];
        let later = Some(first + a_page).filter(|next| *next < outline.len());

        let page = TimelineRequest {
            run: run.clone(),
            agent: agent.clone(),
            from: shown.first().map_or(0, |stretch| stretch.offset),
            limit: shown.iter().map(|stretch| stretch.events as u32).sum(),
        };
        let (events, _) = session.events_of_run(&page).await?;
        drop(session);
        let place = |stretch: usize| stretch as u64 * u64::from(length);
        Ok(RunPage {
            story: self
                .story(
                    agent,
                    run,
                    events,
                    shown.last().map(|stretch| stretch.steps),
                    later.is_none(),
                )
                .await?,
            earlier: (first > 0).then(|| place(first.saturating_sub(a_page))),
            later: later.map(place),
            outline,
        })
    }

    /// The escalation, and its run's last entries up to the one that raised it.
    pub async fn replay(&self, id: &str) -> Outcome<(Escalation, Story)> {
        let escalation = self.operator.escalation(id).await?;
        self.operator.plane.let_recorder_catch_up().await;
        let events = self.operator.read().await?.replay_of(&escalation).await?;
        let story = self.story(&escalation.agent, &escalation.run, events, None, false).await?;
        Ok((escalation, story))
    }

    /// Joins consecutive events of one run to what came of them, and reads them as detectors do.
    async fn story(
        &self,
        agent: &str,
        run: &str,
        events: Vec<Admitted>,
        last_step: Option<u32>,
        to_the_end: bool,
    ) -> Outcome<Story> {
        let digests: Vec<_> = events.iter().map(|it| it.digest.unwrap_or_default()).collect();
        let first =
            events.iter().find_map(|it| it.event.as_ref()).map(Event::identity).unwrap_or_default();
        let ids: Vec<_> =
            events.iter().filter_map(|it| Some(it.event.as_ref()?.id.as_str())).collect();
        let mut session = self.operator.read().await?;
        let decisions =
            session.decisions_on(agent, run, &ids).await?.into_iter().map(|it| (it, false));
        let findings = session.findings_of_run(agent, run).await?;
        let entries = weave(events, findings, decisions.collect(), to_the_end);
        let config = self.operator.plane.config.load_full();
        let settings = config.settings((&first).into());
        let readings = retrace(&entries, digests, &settings.detectors.r#loop, last_step);
        Ok(entries.into_iter().zip(readings).collect())
    }

    fn rows(&self, runs: Vec<Run>) -> Vec<RunRow> {
        let row = |run: Run| {
            let identity = run.identity.clone().unwrap_or_default();
            let ancestors = run.ancestors();
            let restrictions = self.operator.plane.orders.on((&identity).into(), ancestors);
            RunRow { run, identity, restrictions }
        };
        runs.into_iter().map(row).collect()
    }
}
