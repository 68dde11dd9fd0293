//! Calls to remediators, stored with the ruling that asks for them and made afterwards.

use fleetward_proto::{Named, RemediateRequest, Restriction, Timestamp};
use prost::Message;

use super::{Control, Session, params};
use crate::Result;

#[derive(Clone, Debug)]
pub struct Call {
    pub remediator: String,
    /// The remedy has been lifted, and is to be taken back.
    pub undo: bool,
    /// Including the one that it was claimed for.
    pub attempts: u32,
    pub request: RemediateRequest,
}

#[derive(Clone, Copy, Debug)]
pub enum Outcome {
    Done,
    RetryAt(Timestamp),
    Failed,
}

impl Outcome {
    /// The status, and when the next attempt is due.
    pub(super) fn columns(self) -> (&'static str, Option<Timestamp>) {
        match self {
            Self::Done => ("done", None),
            Self::RetryAt(due) => ("pending", Some(due)),
            Self::Failed => ("failed", None),
        }
    }
}

impl Control {
    pub async fn enqueue(&mut self, calls: &[Call], due: Timestamp) -> Result<()> {
        let rows = calls.iter().filter_map(|Call { remediator, undo, request, .. }| {
            let (subject, measure) =
                (request.subject.as_ref()?, request.remedy.as_ref()?.measure().name());
            let key = &request.idempotency_key;
            Some(params![
                key,
                remediator,
                &subject.agent,
                &subject.run,
                measure,
                *undo,
                "pending",
                0_i64,
                due,
                request.encode_to_vec()
            ])
        });
        let target = "remediation_records (id, remediator, agent, run, measure, undo, status, attempts, due_at, body)";
        self.insert_new(target, rows.collect()).await.map(drop)
    }

    /// Cancels the call for a lifted remedy, and has it undone if it may have been carried out.
    pub async fn withdraw_call(&mut self, lifted: &Restriction, now: Timestamp) -> Result<()> {
        let query = "UPDATE remediation_records SET status = CASE status WHEN 'pending' THEN 'cancelled' ELSE status END
                     WHERE id = $1 RETURNING body, remediator, attempts, status, due_at";
        let Some(row) = self.rows(query, params![&lifted.id]).await?.pop() else { return Ok(()) };
        if row.count(2)? == 0 {
            return Ok(());
        }
        // An attempt may be in flight until its claim ends, and the undo must not overtake it.
        let due = if row.get::<&str>(3)? == "cancelled" {
            Timestamp::from_micros(row.get(4)?)
        } else {
            now
        };
        let request = RemediateRequest {
            idempotency_key: format!("{}_undo", lifted.id),
            remedy: Some(lifted.clone()),
            ..row.message(0)?
        };
        self.enqueue(&[Call { remediator: row.get(1)?, undo: true, attempts: 0, request }], due)
            .await
    }
}

impl Session {
    /// Takes calls that are due. Unless they are settled by `until`, they are due again then.
    pub async fn claim_calls(
        &mut self,
        now: Timestamp,
        until: Timestamp,
        most: u32,
    ) -> Result<Vec<Call>> {
        // The outer test is made again on a row that another gate has just claimed.
        let query = "UPDATE remediation_records SET attempts = attempts + 1, due_at = $2
                     WHERE status = 'pending' AND due_at <= $1 AND id IN
                         (SELECT id FROM remediation_records WHERE status = 'pending' AND due_at <= $1 ORDER BY due_at LIMIT $3)
                     RETURNING body, remediator, undo, attempts";
        let rows = self.rows(query, params![now, until, most]).await?;
        rows.iter()
            .map(|row| {
                Ok(Call {
                    request: row.message(0)?,
                    remediator: row.get(1)?,
                    undo: row.get(2)?,
                    attempts: row.count(3)? as u32,
                })
            })
            .collect()
    }

    /// Returns false if the call had been settled or cancelled already.
    pub async fn settle_call(&mut self, call: &Call, outcome: Outcome, note: &str) -> Result<bool> {
        let (status, due) = outcome.columns();
        let query =
            "UPDATE remediation_records SET status = $2, due_at = coalesce($3, due_at), note = $4
                     WHERE id = $1 AND status = 'pending'";
        Ok(self.execute(query, params![&call.request.idempotency_key, status, due, note]).await?
            > 0)
    }

    pub async fn count_pending_calls(&mut self) -> Result<u64> {
        self.number("SELECT count(*) FROM remediation_records WHERE status = 'pending'", params![])
            .await
            .map(i64::unsigned_abs)
    }
}
