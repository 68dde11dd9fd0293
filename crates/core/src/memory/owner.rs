//! Whose a belief is, and so which runs may see it.

use fleetward_proto::{Belief, Event, Identity, Run};

/// With the id of a run after it, this stands for an end user who cannot be told.
pub const UNDER_RUN: &str = "(unknown) under run ";

/// The end user for whom an event teaches: its own, its run's or its nearest ancestor's. If that is
/// empty, all share what it teaches. `known` are the runs of its line that are on record.
pub fn owner(event: &Event, known: &[Run]) -> String {
    let on_record = |agent, run| known.iter().find(|it| it.is(agent, run)).map(|it| &*it.end_user);
    let own = [Some(&*event.end_user), on_record(&event.agent, &event.run)].into_iter().flatten();
    // An ancestor that has not been heard from may be working for anyone.
    let above = event.ancestors().iter().rev().map(|Identity { agent, run, .. }| {
        on_record(agent, run).map_or_else(|| [UNDER_RUN, run].concat(), str::to_owned)
    });
    own.map(str::to_owned).chain(above).find(|user| !user.is_empty()).unwrap_or_default()
}

/// The owners whose beliefs a run may see. `event` must name its own as its end user.
pub fn visible_owners(event: &Event) -> impl Iterator<Item = String> {
    let above = event.ancestors().iter().map(|ancestor| [UNDER_RUN, &ancestor.run].concat());
    [String::new(), event.end_user.clone()].into_iter().chain(above)
}

pub(super) fn is_visible(belief: &Belief, to: &Event) -> bool {
    belief.agent == to.agent && visible_owners(to).any(|owner| owner == belief.end_user)
}
