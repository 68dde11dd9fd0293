//! The windows of one partition, and the way an event goes through them.

use fleetward_proto::{Admitted, EventKind, Finding, Resumed, Timestamp};

use super::detector::{AnyDetector, Inquiry};
use super::run::{Arrival, Names, Run};
use super::stepper::is_held_back;
use super::table::Table;
use super::tree::Tree;
use super::{Detector, Seen, Unreadable};
use crate::Config;
use crate::admit::heard;

/// The first byte of a key.
const RUN: u8 = b'r';
const TREE: u8 = b't';

/// Where an event stands in its run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    /// The step that it is part of, counted from 1.
    pub step: u32,
    pub completes: bool,
    /// The steps completed since the run began or was resumed.
    pub fresh_steps: u32,
    /// A shared dependency failed the step.
    pub met_outage: bool,
}

/// The windows of the live runs of one partition.
///
/// Call [`Self::observe`] and [`Self::resume`] in the order of the log. The other calls may come
/// at any point and change no finding.
#[derive(Default)]
pub struct Windows {
    runs: Table<Run>,
    trees: Table<Tree>,
    added: Vec<Box<dyn AnyDetector>>,
    place: Option<Place>,
    /// These spare an allocation for each look-up.
    run_key: Vec<u8>,
    tree_key: Vec<u8>,
}

impl Windows {
    /// Carries on from what [`Self::take_changes`] gave out.
    pub fn restore(
        stored: impl IntoIterator<Item = (Vec<u8>, Vec<u8>)>,
    ) -> Result<Self, Unreadable> {
        let mut windows = Self::default();
        for (key, window) in stored {
            match key.first() {
                Some(&RUN) => windows.runs.restore(&key, &window)?,
                Some(&TREE) => windows.trees.restore(&key, &window)?,
                _ => return Err(Unreadable::Format),
            }
        }
        Ok(windows)
    }

    /// Adds a detector of your own, which sees every run.
    #[must_use]
    pub fn with(mut self, detector: impl Detector) -> Self {
        self.added.push(Box::new(detector));
        self
    }

    /// Reads the partition's next event. The findings depend only on the events so far.
    pub fn observe(&mut self, admitted: &Admitted, config: &Config) -> Vec<Finding> {
        let mut findings = Vec::new();
        self.place = None;
        let check = admitted.decision.as_ref();
        let Some(event) = admitted.event.as_ref().filter(|_| !is_held_back(check)) else {
            return findings;
        };
        let digest = &admitted.digest.unwrap_or_default();
        let root = event.ancestors().first();
        let settings = &*config.settings(event.into());
        let root_settings = root.map(|root| config.settings(root.into()));
        // A run that is flushing an old backlog is not idle.
        let (heard, idle) = (heard(event), config.limits.idle_run.0);

        let tree_key = write_key(&mut self.tree_key, TREE, event.root_agent(), event.root());
        let run_key = write_key(&mut self.run_key, RUN, &event.agent, &event.run);
        let run = self.runs.touch(run_key, heard, idle);
        let Some((first, at)) = run.receive(event, idle) else { return findings };
        let tree = self.trees.touch(tree_key, heard, idle);

        let step_number = run.steps().saturating_add(1);
        let arrival = Arrival { event, digest, check, at, tree_progress: tree.progress() };
        let mut names = Names::default();
        let step = run.step(&arrival, &settings.detectors.r#loop, &mut names);
        let (step, started) = (step.as_ref(), run.started());
        let (completes, fresh_steps) = (step.is_some(), run.fresh_steps());
        let met_outage = step.is_some_and(|step| step.outage.is_some());
        self.place = Some(Place { step: step_number, completes, fresh_steps, met_outage });
        let seen = Seen { event, digest, step, step_number, at, first, started, settings };
        run.examine(Inquiry { seen, subject: None, findings: &mut findings }, &self.added);
        let seen = Seen { settings: root_settings.as_deref().unwrap_or(settings), ..seen };
        tree.examine(Inquiry { seen, subject: root, findings: &mut findings });

        if event.kind() == EventKind::RunEnded {
            run.end();
            self.runs.end(run_key, idle);
            // Descendants may outlive their root.
            if !tree.has_descendants() {
                tree.start_afresh();
                self.trees.end(tree_key, idle);
            }
        }
        findings
    }

    /// Of the event last observed, unless that was passed over.
    pub fn place(&self) -> Option<Place> {
        self.place
    }

    /// Gives a run a fresh start, and its tree too if it is a root. Step numbers carry on.
    pub fn resume(&mut self, resumed: &Resumed) {
        let Resumed { agent, run, .. } = resumed;
        self.runs.amend(write_key(&mut self.run_key, RUN, agent, run), Run::start_afresh);
        self.trees.amend(write_key(&mut self.tree_key, TREE, agent, run), Tree::start_afresh);
    }

    /// Frees the windows of runs that have been quiet for `limits.idle_run` at `now`. A reader
    /// that is behind passes the time it has reached in the log, and not the clock's.
    pub fn expire(&mut self, now: Timestamp, config: &Config) {
        self.runs.expire(now, config.limits.idle_run.0);
        self.trees.expire(now, config.limits.idle_run.0);
    }

    /// The windows that changed since the last call, by key. `None` says that one is gone.
    pub fn take_changes(&mut self) -> Vec<(Vec<u8>, Option<Vec<u8>>)> {
        let mut changes = Vec::new();
        self.runs.take_changes(&mut changes);
        self.trees.take_changes(&mut changes);
        changes
    }

    /// How many runs have a window.
    pub fn runs(&self) -> usize {
        self.runs.len()
    }
}

/// Names hold no NUL, so no two runs share a key.
fn write_key<'a>(key: &'a mut Vec<u8>, kind: u8, agent: &str, run: &str) -> &'a [u8] {
    key.clear();
    key.push(kind);
    key.extend_from_slice(agent.as_bytes());
    key.push(0);
    key.extend_from_slice(run.as_bytes());
    key
}
