//! Querying what is stored, and erasing from it.

use std::time::Duration;

use fleetward_backends::Result;
use fleetward_backends::log::Topic;
use fleetward_core::admit;
use fleetward_proto::{
    Decision, EraseRequest, EraseResponse, QueryRequest, QueryResponse, Timestamp, Verdict,
};

use super::Operator;
use crate::api::Outcome;
use crate::auth::Caller;
use crate::gate::Gate;
use crate::plane::within;
use crate::stage::{Stage, lag};

/// Longer than any query may keep SQLite's journal in use.
const PATIENCE: Duration = Duration::from_secs(90);
const POLL: Duration = Duration::from_millis(100);

impl Operator {
    pub(crate) async fn query(&self, _: &Caller, request: QueryRequest) -> Outcome<QueryResponse> {
        self.plane.let_recorder_catch_up().await;
        Ok(self.plane.backends.sql.query(request).await??)
    }

    pub(crate) async fn erase(
        &self,
        caller: &Caller,
        EraseRequest { end_user, reason }: EraseRequest,
    ) -> Outcome<EraseResponse> {
        admit::required("end_user", &end_user)?;
        let (reason, sql) = (admit::reason(reason)?, &self.plane.backends.sql);
        let act = || Decision {
            rule: format!("erase {}", admit::note(end_user.clone())),
            ..self.plane.act(Verdict::Administer, caller.name(), &reason, Timestamp::now())
        };
        self.drain_log().await?;

        // On record first, so that an erasure which is cut short has its decision too.
        let decision = act();
        let mut control = sql.control().await?;
        control.decide(std::slice::from_ref(&decision)).await?;
        control.commit().await?;
        let erased = sql.erase(&end_user, &act).await?;
        until("a reader of the database", || sql.flush_journal()).await?;
        Ok(EraseResponse { decision: decision.id, ..erased })
    }

    /// Waits until all that was acknowledged so far is in SQL, with the rulings that follow from it.
    async fn drain_log(&self) -> Result<()> {
        let (plane, log) = (&self.plane, &self.plane.backends.log);
        let events = &log.ends(Topic::Events).await?;
        until("the recorder", || plane.purge_log(Topic::Events, events)).await?;
        until("the gate", || async move {
            let ruled = plane.backends.sql.read().await?.positions(Gate::NAME).await?;
            Ok(lag(events, &ruled, |at| at.watermark) == 0)
        })
        .await?;
        let findings = &log.ends(Topic::Findings).await?;
        until("the gate", || plane.purge_log(Topic::Findings, findings)).await
    }
}

async fn until<F>(who: &'static str, is_done: impl Fn() -> F) -> Result<()>
where
    F: Future<Output = Result<bool>>,
{
    let waiting = async {
        while !is_done().await? {
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    };
    within(PATIENCE, who, waiting).await
}
