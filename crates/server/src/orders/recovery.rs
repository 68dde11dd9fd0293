//! After a failover or a restore, replicas know of orders that SQL has lost.

use std::collections::HashSet;

use fleetward_backends::Result;
use fleetward_proto::Timestamp;

use crate::plane::Plane;

impl Plane {
    /// Every replica does this, since each may know of an order that the others have not heard of.
    /// All that is in force is stored under a new number, so that they end up agreeing.
    pub(super) async fn put_back_lost_orders(&self) -> Result<()> {
        if !self.orders.known.read().outlives_sql {
            return Ok(());
        }
        let mut control = self.backends.sql.control().await?;
        let mut orders = control.restrictions_in_force(Timestamp::now()).await?;
        let in_force: HashSet<_> = orders.iter().map(|order| order.id.clone()).collect();
        let (mut acts, mut lost) = (Vec::new(), 0_usize);
        for known in self.orders.select(|it| !it.provisional && !in_force.contains(&it.id)) {
            // If it is there, it has been lifted.
            let stored = control.restriction(&known.id).await?;
            if stored.is_none() {
                lost += 1;
                // The gate makes its own rulings again.
                acts.extend((!known.automatic).then(|| self.ordering(&known)));
            }
            orders.push(stored.unwrap_or(known));
        }
        control.put_restrictions(&orders).await?;
        control.decide(&acts).await?;
        let version = control.commit().await?;
        tracing::warn!(lost, "the orders that this replica knows are in the SQL store again");
        self.announce(version, None).await;
        self.orders.reload_held_calls().await?;
        self.orders.known.write().outlives_sql = false;
        Ok(())
    }
}
