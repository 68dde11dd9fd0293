//! The records of operators' acts.

use fleetward_core::ids;
use fleetward_proto::{Decision, Restriction, Timestamp, Verdict};

use crate::plane::Plane;

impl Plane {
    /// The record of a person's order.
    pub(crate) fn ordering(&self, order: &Restriction) -> Decision {
        let at = order.ordered_at.unwrap_or_default();
        self.act_on(order, Verdict::Restrict, &order.ordered_by, &order.reason, at)
    }

    /// The record of ordering or lifting a restriction.
    pub(crate) fn act_on(
        &self,
        order: &Restriction,
        verdict: Verdict,
        by: &str,
        reason: &str,
        at: Timestamp,
    ) -> Decision {
        let scope = order.scope.clone().unwrap_or_default();
        Decision {
            id: ids::derive("dec", &[&order.id, verdict.as_str_name()]),
            rule: format!("{verdict} {scope}"),
            agent: scope.agent,
            run: scope.run,
            measure: order.measure,
            restriction: order.id.clone(),
            dimension: order.dimension.clone(),
            ..self.act(verdict, by, reason, at)
        }
    }

    /// The record of an operator's act, to be filled in.
    pub(crate) fn act(&self, verdict: Verdict, by: &str, reason: &str, at: Timestamp) -> Decision {
        Decision {
            id: fresh_id("dec"),
            verdict: verdict.into(),
            reason: reason.to_owned(),
            rule: "operator".into(),
            decided_by: by.to_owned(),
            decided_at: Some(at),
            policy_version: self.config.load().version.clone(),
            ..Decision::default()
        }
    }
}

/// Ids of one kind sort by time, which keeps an index on them compact.
pub(crate) fn fresh_id(kind: &str) -> String {
    format!("{kind}_{}", uuid::Uuid::now_v7().simple())
}
