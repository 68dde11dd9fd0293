//! Lifting restrictions, with all that follows from it.

use fleetward_backends::Result;
use fleetward_backends::sql::Control;
use fleetward_proto::record::Entry;
use fleetward_proto::{Escalation, Resolution, Restriction, Resumed, Timestamp, Verdict};

use crate::plane::Plane;

pub(crate) struct Lift<'a> {
    plane: &'a Plane,
    chosen: Vec<Restriction>,
    by: &'a str,
    reason: String,
}

impl<'a> Lift<'a> {
    /// Logs a fresh start for each run that the gate had paused. That comes first, so that all a
    /// run does once it is free lies after it, and no older finding can pause it again.
    pub(crate) async fn prepare(
        plane: &'a Plane,
        chosen: Vec<Restriction>,
        by: &'a str,
        reason: String,
    ) -> Result<Self> {
        let at = Some(Timestamp::now());
        let fresh_starts = chosen.iter().filter(|order| order.stops()).filter_map(|pause| {
            let subject = pause.subject.clone()?;
            Some(Entry::Resumed(Resumed {
                agent: subject.agent,
                run: subject.run,
                root: pause.root.clone(),
                at,
            }))
        });
        plane.append(fresh_starts.collect::<Vec<_>>()).await?;
        Ok(Self { plane, chosen, by, reason })
    }

    /// Commits `control`, and returns the restrictions that nobody else had lifted first.
    pub(crate) async fn carry_out(self, mut control: Control) -> Result<Vec<Restriction>> {
        let Self { plane, chosen, by, reason } = self;
        let (now, mut lifted, mut closed) = (Timestamp::now(), Vec::new(), Vec::new());
        for order in chosen {
            // An order that is only provisional is not in SQL yet.
            let order = control.restriction(&order.id).await?.unwrap_or(order);
            if order.lifted_at.is_some() {
                continue;
            }
            let order = Restriction {
                lifted_by: by.to_owned(),
                lifted_at: Some(now),
                provisional: false,
                ..order
            };
            if let Some(subject) = &order.subject {
                control.withdraw_call(&order, now).await?;
                let open = control.open_escalations_of_run(&subject.agent, &subject.run).await?;
                closed.extend(open.into_iter().filter(|open| open.restriction == order.id).map(
                    |open| Escalation {
                        resolution: Resolution::Resumed.into(),
                        resolved_by: by.to_owned(),
                        resolved_at: Some(now),
                        note: reason.clone(),
                        ..open
                    },
                ));
            }
            lifted.push(order);
        }
        let reason = if reason.is_empty() { "no reason was given" } else { &reason };
        let decisions: Vec<_> = lifted
            .iter()
            .map(|order| plane.act_on(order, Verdict::Lift, by, reason, now))
            .collect();
        control.put_restrictions(&lifted).await?;
        control.put_escalations(&closed).await?;
        control.decide(&decisions).await?;
        plane.announce(control.commit().await?, None).await;
        Ok(lifted)
    }
}
