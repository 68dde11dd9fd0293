//! Whose content the runs of a tree hold.

use std::collections::{BTreeSet, HashMap};

use fleetward_proto::Run;

/// End user, run and agent, for each run of `tree` and each end user that it works for: those it has
/// named, or else those of its nearest ancestor that has named any. `named` has the same form.
pub fn end_users<'a>(
    tree: &'a [Run],
    named: &'a [[String; 3]],
) -> impl Iterator<Item = [&'a str; 3]> {
    let mut users = HashMap::<_, BTreeSet<_>>::new();
    for [end_user, run, agent] in named {
        // An ancestor that had not been heard from is known only by its run.
        for agent in [agent.as_str(), ""] {
            users.entry((run.as_str(), agent)).or_default().insert(end_user.as_str());
        }
    }
    tree.iter().filter_map(|run| Some((run.identity.as_ref()?, &run.lineage))).flat_map(
        move |(own, lineage)| {
            let above = lineage.iter().flat_map(|lineage| lineage.ancestors.iter().rev());
            let mut line = std::iter::once(own).chain(above);
            let nearest = line.find_map(|it| users.get(&(it.run.as_str(), it.agent.as_str())));
            let nearest = nearest.cloned().unwrap_or_default();
            nearest.into_iter().map(move |user| [user, own.run.as_str(), own.agent.as_str()])
        },
    )
}
