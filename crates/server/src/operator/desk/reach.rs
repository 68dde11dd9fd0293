//! Whom an order would hit, and who has said that it has stopped.

use std::collections::HashSet;

use fleetward_backends::sql::page_size;
use fleetward_core::Subject;
use fleetward_proto::{Identity, Scope, Timestamp};

use super::{Desk, briefly};
use crate::operator::status::LIVE_FOR;

/// The live runs in a scope.
#[derive(Default)]
pub struct Reach {
    pub runs: u64,
    pub agents: u64,
    /// There were too many runs to look at, so the counts may be too low.
    pub is_partial: bool,
    /// Those that have not acknowledged the order, the one heard from last first.
    pub silent: Vec<Identity>,
}

impl Desk {
    /// Of the runs that were live `at` that time or have been since. `restriction` may be empty.
    /// `None` if SQL is slow to say, which must not keep anyone from giving the order.
    pub async fn reach(&self, scope: &Scope, at: Timestamp, restriction: &str) -> Option<Reach> {
        let (since, most) = (at - LIVE_FOR, page_size(u32::MAX));
        let (near, all) = briefly(async {
            let mut session = self.operator.read().await?;
            let near = session.live_runs_near(scope, since, restriction, most).await?;
            Ok((near, if scope.fleet { session.count_live_runs(since).await? } else { 0 }))
        })
        .await?;

        let mut reach = Reach { is_partial: near.len() == most as usize, ..Reach::default() };
        let mut agents = HashSet::new();
        for (run, has_acknowledged) in near {
            let (identity, lineage) =
                (run.identity.unwrap_or_default(), run.lineage.unwrap_or_default());
            if lineage.ancestors.iter().chain([&identity]).any(|it| Subject::from(it).is_in(scope))
            {
                reach.runs += 1;
                agents.insert(identity.agent.clone());
                reach.silent.extend((!has_acknowledged).then_some(identity));
            }
        }
        Some(Reach { runs: reach.runs.max(all), agents: agents.len() as u64, ..reach })
    }
}
