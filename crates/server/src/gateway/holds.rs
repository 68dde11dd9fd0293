//! The agent's side of a hold: opening it, waiting on it and using its approval.

use std::time::Duration;

use fleetward_backends::Result;
use fleetward_backends::sql::Session;
use fleetward_core::{admit, check, hold};
use fleetward_proto::{
    AwaitHoldRequest, CheckResponse, Code, Event, Hold, HoldState, Timestamp, Verdict,
};
use tokio::time::Instant;

use super::Gateway;
use super::check::Asked;
use crate::api::{Failure, Outcome};
use crate::auth::Caller;

/// No person gets through more, and one run must not bury the inbox.
const MOST_PENDING_PER_RUN: u64 = 100;
/// A reviewer sees the arguments whole, so there is a limit to what can be held.
const MOST_REVIEWED_BYTES: usize = 256 << 10;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// The earlier hold that speaks for this check, as it stands now.
async fn earlier_hold(session: &mut Session, asked: &Asked) -> Result<Option<Hold>> {
    let call = &asked.call;
    let found = session
        .hold_on_call(&call.agent, &call.run, &asked.content.args_digest, &call.hold)
        .await?;
    Ok(found
        .map(|found| hold::as_of(found, Timestamp::now()))
        .filter(|found| hold::speaks_for(found, call)))
}

impl Gateway {
    /// A call that a person was asked about stays theirs to answer, even if the policy has since
    /// eased and would let it pass.
    pub(super) fn concerns_a_hold(&self, asked: &Asked, answer: &CheckResponse) -> bool {
        let may_have_one = || {
            !asked.call.hold.is_empty()
                || self.plane.orders.has_held(&asked.call.run, &asked.content.args_digest)
        };
        answer.verdict() == Verdict::Hold || (answer.verdict() == Verdict::Allow && may_have_one())
    }

    /// Also returns what the hold must become for the answer to stand.
    pub(super) async fn consult_holds(
        &self,
        asked: &Asked,
        answer: CheckResponse,
    ) -> Result<(CheckResponse, Option<Hold>)> {
        let earlier = earlier_hold(&mut self.plane.backends.sql.read().await?, asked).await?;
        let found = match earlier {
            Some(found) => found,
            None if answer.verdict() != Verdict::Hold => return Ok((answer, None)),
            None if asked.call.attended => return Ok((hold::at_the_keyboard(answer), None)),
            None => match self.open_hold(asked, &answer).await? {
                Ok(opened) => opened,
                Err(why) => {
                    return Ok((check::deny(answer, Code::Denied, hold::APPROVAL_RULE, why), None));
                }
            },
        };
        let (answer, next) = hold::answer(&found, answer, &asked.call, &asked.content);
        Ok((answer, next.map(|state| Hold { state: state.into(), ..found })))
    }

    /// The inner error says why the call cannot be put to a person.
    async fn open_hold(
        &self,
        asked: &Asked,
        answer: &CheckResponse,
    ) -> Result<Result<Hold, String>> {
        let Asked { call, content, by, config, .. } = asked;
        // With `capture: none` there are no arguments to show.
        let args = call.args.as_ref().map(|_| content.to_review());
        if args.as_ref().is_some_and(|args| args.text.len() > MOST_REVIEWED_BYTES) {
            return Ok(Err(format!(
                "{} Nobody can review arguments of over {MOST_REVIEWED_BYTES} bytes.",
                answer.reason
            )));
        }
        let mut control = self.plane.backends.sql.control().await?;
        // The same call may have been asked at another gateway just now.
        if let Some(twin) = earlier_hold(&mut control, asked).await? {
            return Ok(Ok(twin));
        }
        if control.count_pending_holds(Some((&call.agent, &call.run))).await?
            >= MOST_PENDING_PER_RUN
        {
            return Ok(Err(format!(
                "this run already has {MOST_PENDING_PER_RUN} calls waiting for approval"
            )));
        }
        let opened = hold::open(
            answer,
            Event { args, ..call.clone() },
            content,
            by,
            config.policy.hold_deadline(),
            Timestamp::now(),
        );
        control.put_holds(std::slice::from_ref(&opened)).await?;
        self.plane.announce(control.commit().await?, None).await;
        Ok(Ok(opened))
    }

    pub(super) async fn spend_approval(
        &self,
        asked: &Asked,
        answer: CheckResponse,
        spent: &Hold,
    ) -> Result<CheckResponse> {
        let mut session = self.plane.backends.sql.autocommit().await?;
        if session.spend_approval(spent, Timestamp::now()).await? {
            return Ok(answer);
        }
        // Another check was quicker, or the deadline was.
        let mut now =
            hold::as_of(session.hold(&spent.id).await?.unwrap_or_default(), Timestamp::now());
        if now.state() == HoldState::Approved {
            now.set_state(HoldState::Expired);
        }
        Ok(hold::answer(&now, answer, &asked.call, &asked.content).0)
    }

    pub async fn await_hold(&self, caller: &Caller, request: AwaitHoldRequest) -> Outcome<Hold> {
        admit::required("id", &request.id)?;
        let until =
            Instant::now() + Duration::from_millis(request.wait_ms.into()).min(LONGEST_WAIT);
        let mut changes = self.plane.orders.versions();
        loop {
            let found = self.plane.backends.sql.read().await?.hold(&request.id).await?;
            let own = found
                .filter(|found| found.call.as_ref().is_some_and(|call| caller.is_for(&call.agent)));
            let own = own.ok_or_else(|| {
                Failure::new(Code::NotFound, format!("this token has no hold `{}`", request.id))
            })?;
            let now = Timestamp::now();
            let own = hold::as_of(own, now);
            if own.state() != HoldState::Pending
                || Instant::now() >= until
                || self.plane.stopping.is_cancelled()
            {
                return Ok(own);
            }
            let expiry = Instant::now() + own.deadline.unwrap_or(now).since(now);
            tokio::select! {
                _ = changes.changed() => {}
                () = tokio::time::sleep_until(until.min(expiry)) => {}
                () = self.plane.stopping.cancelled() => {}
            }
        }
    }
}
