//! Where the values of one run tree were first seen.

use std::collections::BTreeMap;

use fleetward_proto::{Bearing, Event, EventKind, Observed, Sighting};

use super::marks::{LOST, Mark, Marker, UNFOLLOWED};

/// Only the first sighting of each bearing is kept, so a repeat costs nothing.
#[derive(Clone, Debug, Default)]
pub struct Sightings(BTreeMap<(Mark, Bearing), Sighting>);

impl Sightings {
    /// Events must come in the order of the log.
    pub fn take_in(&mut self, offset: i64, event: &Event, observed: &Observed) {
        let is_result = event.kind() == EventKind::ToolResult;
        let sighting = Sighting {
            offset,
            source: event.source().to_owned(),
            run: event.run.clone(),
            event: event.id.clone(),
            about: observed.about.clone(),
            call: Marker::of(event).call(event).filter(|_| is_result).unwrap_or_default(),
        };
        for group in &observed.marks {
            for mark in &group.marks {
                self.0.entry((*mark, group.bearing())).or_insert_with(|| sighting.clone());
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Mark, Bearing, &Sighting)> {
        self.0.iter().map(|((mark, bearing), sighting)| (*mark, *bearing, sighting))
    }

    /// The marks of the calls behind these sightings, which know what was fetched.
    pub fn calls(&self) -> Vec<Mark> {
        let calls = self.0.values().map(|sighting| sighting.call).filter(|call| *call != 0);
        calls.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    pub(super) fn first(&self, mark: Mark, bearing: Bearing) -> Option<&Sighting> {
        self.0.get(&(mark, bearing))
    }

    fn precedes(&self, mark: Mark, bearing: Bearing, later: Option<&Sighting>) -> bool {
        self.first(mark, bearing)
            .is_some_and(|it| later.is_none_or(|later| it.offset < later.offset))
    }

    /// The first event behind which any value of this bearing may hide.
    fn blind_spot(&self, bearing: Bearing) -> Option<&Sighting> {
        let both = [UNFOLLOWED, LOST].into_iter().filter_map(|mark| self.first(mark, bearing));
        both.min_by_key(|it| it.offset)
    }

    /// What a value of this bearing may have come from, although it was not seen there.
    pub(super) fn describe_blind_spot(&self, bearing: Bearing) -> Option<String> {
        let unfollowed = self.first(UNFOLLOWED, bearing).map(|it| {
            format!("{}, which was too large to follow or did not come whole", self.describe(it))
        });
        unfollowed.or_else(|| {
            let Sighting { event, run, .. } = self.first(LOST, bearing)?;
            Some(format!("input that was lost before event {event} of run {run}"))
        })
    }

    /// The first untrusted event that may account for a value, if nothing else does. A tool that
    /// repeats the value after the run has read it there, or has passed it in, may only be echoing.
    pub(super) fn taint(&self, mark: Mark) -> Option<&Sighting> {
        let suspects = [self.first(mark, Bearing::Untrusted), self.blind_spot(Bearing::Untrusted)];
        let untrusted = suspects.into_iter().flatten().min_by_key(|it| it.offset)?;
        let vouched = self.first(mark, Bearing::Goal).is_some()
            || self.precedes(mark, Bearing::Vouched, self.first(mark, Bearing::Asked))
            || self.precedes(mark, Bearing::Vouched, Some(untrusted))
            || self.precedes(mark, Bearing::Unrated, Some(untrusted));
        (!vouched).then_some(untrusted)
    }

    /// The secret observation that a value came from. One that the run had already is no secret.
    pub(super) fn secret(&self, mark: Mark) -> Option<&Sighting> {
        let secret = self.first(mark, Bearing::Secret)?;
        let open = [Bearing::Goal, Bearing::Vouched, Bearing::Unrated, Bearing::Untrusted];
        let was_known = open.into_iter().any(|bearing| self.precedes(mark, bearing, Some(secret)));
        // A result may carry the arguments of its own call.
        let was_given =
            self.first(mark, Bearing::Asked).is_some_and(|it| it.offset <= secret.offset);
        (!was_known && !was_given).then_some(secret)
    }

    /// Such as "`fetch_page` (example.com/invoice, event e7 of run r1)".
    pub(super) fn describe(&self, sighting: &Sighting) -> String {
        let Sighting { source, run, event, about, call, .. } = sighting;
        let about = self.first(*call, Bearing::Asked).map_or(about, |call| &call.about);
        let about = if about.is_empty() { String::new() } else { format!("{about}, ") };
        let source =
            if source.is_empty() { "an unnamed tool".into() } else { format!("`{source}`") };
        format!("{source} ({about}event {event} of run {run})")
    }
}

impl Extend<(Mark, Bearing, Sighting)> for Sightings {
    fn extend<T: IntoIterator<Item = (Mark, Bearing, Sighting)>>(&mut self, found: T) {
        self.0.extend(found.into_iter().map(|(mark, bearing, it)| ((mark, bearing), it)));
    }
}
