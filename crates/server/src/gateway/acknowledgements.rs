//! Agents saying that they have stopped. After a kill they all do at once, so one task stores
//! whatever is waiting in one transaction.

use std::sync::Arc;
use std::time::Duration;

use fleetward_backends::Error;
use fleetward_core::{Refusal, admit};
use fleetward_proto::{AcknowledgeRequest, AcknowledgeResponse, Acknowledgement, Timestamp};
use tokio::sync::oneshot;

use super::Gateway;
use crate::api::Outcome;
use crate::auth::Caller;
use crate::plane::within;

const MOST_PER_REQUEST: usize = 20_000;
const REQUESTS_PER_BATCH: usize = 512;
const SQL_DEADLINE: Duration = Duration::from_secs(10);

pub(super) type Job = (Vec<Acknowledgement>, oneshot::Sender<Result<(), Arc<Error>>>);

impl Gateway {
    pub async fn acknowledge(
        &self,
        caller: &Caller,
        request: AcknowledgeRequest,
    ) -> Outcome<AcknowledgeResponse> {
        if request.acknowledgements.len() > MOST_PER_REQUEST {
            let why = format!("a request may hold at most {MOST_PER_REQUEST} acknowledgements");
            return Err(Refusal::too_large(why).into());
        }
        for acknowledgement in &request.acknowledgements {
            admit::required("restriction", &acknowledgement.restriction)?;
            admit::required("agent", &acknowledgement.agent)?;
            admit::name("run", &acknowledgement.run)?;
            admit::name("instance", &acknowledgement.instance)?;
            caller.speaks_for(&acknowledgement.agent)?;
        }
        let (reply, stored) = oneshot::channel();
        self.acknowledgements
            .jobs
            .send((request.acknowledgements, reply))
            .await
            .map_err(|_| Error::Closed)?;
        stored.await.map_err(|_| Error::Closed)?.map_err(Error::Shared)?;
        Ok(AcknowledgeResponse {})
    }

    /// Serves the queue until the plane stops.
    pub(crate) async fn keep_acknowledgements(self: Arc<Self>) {
        let finished = &self.plane.shutdown.finished;
        self.acknowledgements
            .serve(finished, REQUESTS_PER_BATCH, |batch| self.store_acknowledgements(batch))
            .await;
    }

    async fn store_acknowledgements(&self, batch: Vec<Job>) {
        let (all, replies): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
        let (all, sql) = (all.into_iter().flatten().collect::<Vec<_>>(), &self.plane.backends.sql);
        let insert = async {
            let mut session = sql.transaction().await?;
            session.acknowledge(&all, Timestamp::now()).await?;
            session.commit().await
        };
        let stored = within(SQL_DEADLINE, "the SQL store", insert).await.map_err(Arc::new);
        for reply in replies {
            let _ = reply.send(stored.clone());
        }
    }
}
