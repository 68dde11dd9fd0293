//! What judges read, and what they may spend.

use fleetward_core::judge::{EVENTS_READ, Question, Record};
use fleetward_proto::{Finding, ListDecisionsRequest, Restriction, Timestamp, Verdict};

use super::events::with_content;
use super::{Session, params};
use crate::Result;

impl Session {
    /// `None` until the event in question has been recorded.
    pub async fn record_for(&mut self, question: &Question) -> Result<Option<Record>> {
        let (agent, run) = (&question.subject.agent, &question.subject.run);
        let query = "SELECT body, args, result, log_offset FROM event_records
                     WHERE run = $1 AND agent = $2 AND log_offset <= $3 ORDER BY log_offset DESC LIMIT $4";
        let rows = self.rows(query, params![run, agent, question.offset, EVENTS_READ]).await?;
        let mut events = rows.iter().rev().map(with_content).collect::<Result<Vec<_>>>()?;
        if rows.first().map(|row| row.get::<i64>(3)).transpose()? != Some(question.offset) {
            return Ok(None);
        }
        let denied = ListDecisionsRequest {
            agent: agent.clone(),
            run: run.clone(),
            verdicts: vec![Verdict::Deny.into()],
            limit: EVENTS_READ,
        };
        let denials = self.decisions(&denied).await?;
        for record in &mut events {
            let call = record.event.as_ref().filter(|event| event.is_call());
            record.decision =
                call.and_then(|call| denials.iter().find(|it| it.event == call.id)).cloned();
        }
        let query = "SELECT goal, EXISTS (SELECT 1 FROM run_records t WHERE t.root = r.root AND t.read_secrets)
                     FROM run_records r WHERE run = $1 AND agent = $2";
        let Some(row) = self.rows(query, params![run, agent]).await?.pop() else { return Ok(None) };
        let goal = row.get::<Option<String>>(0)?.unwrap_or_default();
        Ok(Some(Record { goal, events, read_secrets: row.get(1)? }))
    }

    /// What judges have said of the runs of a tree, oldest first.
    pub async fn judged_in_tree(&mut self, root: &str) -> Result<Vec<Finding>> {
        let query = "SELECT body FROM finding_records WHERE source LIKE 'judge:%'
                         AND (run, agent) IN (SELECT run, agent FROM run_records WHERE root = $1)
                     ORDER BY at, step, dimension";
        let mut findings: Vec<Finding> = self.messages(query, params![root]).await?;
        findings.retain(|finding| !finding.judge.is_empty());
        Ok(findings)
    }

    /// The kills and pauses that have been lifted since then.
    pub async fn stops_lifted(&mut self, since: Timestamp) -> Result<Vec<Restriction>> {
        let query = "SELECT body FROM restriction_records
                     WHERE ends_at >= $1 AND ends_at < $2 AND measure IN ('pause', 'kill')";
        self.messages(query, params![since, i64::MAX]).await
    }

    /// Adds to what a judge has spent on a day, unless that would take it over `limit`.
    pub async fn reserve_judge_tokens(
        &mut self,
        judge: &str,
        day: i64,
        tokens: u64,
        limit: u64,
    ) -> Result<bool> {
        let query = "INSERT INTO judge_spend (judge, day, tokens) VALUES ($1, $2, $3)
                     ON CONFLICT (judge, day) DO UPDATE SET tokens = judge_spend.tokens + excluded.tokens
                     WHERE judge_spend.tokens + excluded.tokens <= $4 RETURNING tokens";
        Ok(tokens <= limit
            && !self.rows(query, params![judge, day, tokens, limit]).await?.is_empty())
    }

    pub async fn settle_judge_tokens(
        &mut self,
        judge: &str,
        day: i64,
        reserved: u64,
        used: u64,
    ) -> Result<()> {
        let query =
            "UPDATE judge_spend SET tokens = tokens - $3 + $4 WHERE judge = $1 AND day = $2";
        self.execute(query, params![judge, day, reserved, used]).await.map(drop)
    }
}
