//! Whose a belief is, and so which runs may see it.

use fleetward_proto::{Belief, Event, Identity, Run};

/// With a run and its agent after it, this stands for an end user who cannot be told.
pub const UNDER_RUN: &str = "(unknown) under run ";

/// The end user for whom an event teaches: its own, its run's or its nearest ancestor's. If that is
/// empty, all share what it teaches. `known` are the runs of its line that are on record.
pub fn owner(event: &Event, known: &[Run]) -> String {
    let on_record = |agent, run| known.iter().find(|it| it.is(agent, run)).map(|it| &*it.end_user);
    let own = [Some(&*event.end_user), on_record(&event.agent, &event.run)].into_iter().flatten();
    // An ancestor that has not been heard from may be working for anyone.
    let above = event.ancestors().iter().rev().map(|Identity { agent, run, .. }| {
        on_record(agent, run)
            .map_or_else(|| format!("{UNDER_RUN}{run:?} of {agent:?}"), str::to_owned)
    });
    own.map(str::to_owned).chain(above).find(|user| !user.is_empty()).unwrap_or_default()
}

/// `to` must name its [`owner`] as its end user.
pub(super) fn is_visible(belief: &Belief, to: &Event) -> bool {
    belief.agent == to.agent && (belief.end_user.is_empty() || belief.end_user == to.end_user)
}
