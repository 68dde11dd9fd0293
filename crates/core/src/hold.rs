//! A hold's life: pending, then approved, rejected or expired; and an approval used at most once.

use std::time::Duration;

use fleetward_proto::{CheckResponse, Code, Decision, Event, Hold, HoldState, Timestamp, Verdict};

use crate::check::{self, Content};
use crate::{Refusal, ids};

/// Who expiries are from. Nobody decided them.
pub const CLOCK: &str = "deadline";
pub const APPROVAL_RULE: &str = "approval";

/// A hold for a call that `answer` holds. `call` is the event as it is stored.
pub fn open(
    answer: &CheckResponse,
    call: Event,
    content: &Content,
    asked_by: &str,
    lasts: Duration,
    now: Timestamp,
) -> Hold {
    Hold {
        id: ids::derive("hold", &[&answer.decision]),
        state: HoldState::Pending.into(),
        call: Some(call),
        reason: answer.reason.clone(),
        rule: answer.rule.clone(),
        risk: answer.risk,
        asked_by: asked_by.to_owned(),
        asked_at: Some(now),
        deadline: Some(now + lasts),
        args_digest: content.args_digest.clone(),
        preconditions_digest: content.preconditions_digest.clone(),
        ..Hold::default()
    }
}

/// The answer to a held call that its caller puts to a person. The plane does not hear what they
/// say, so it records only who was left to decide.
pub fn at_the_keyboard(answer: CheckResponse) -> CheckResponse {
    let reason = format!("{} (left to the person at the keyboard)", answer.reason);
    CheckResponse { reason, ..answer }
}

/// The hold as it stands at `now`. A deadline binds whether or not anyone has recorded its passing.
pub fn as_of(mut hold: Hold, now: Timestamp) -> Hold {
    if matches!(hold.state(), HoldState::Pending | HoldState::Approved)
        && hold.deadline <= Some(now)
    {
        hold.set_state(HoldState::Expired);
    }
    hold
}

/// Whether an earlier hold on the same call speaks for a check, or the call is held anew.
pub fn speaks_for(hold: &Hold, call: &Event) -> bool {
    matches!(hold.state(), HoldState::Pending | HoldState::Approved | HoldState::Rejected)
        || hold.id == call.hold
}

/// The answer to a call that has this hold, and the state that the hold must move to for the
/// answer to stand. `call` is the event as it is stored.
pub fn answer(
    hold: &Hold,
    answer: CheckResponse,
    call: &Event,
    content: &Content,
) -> (CheckResponse, Option<HoldState>) {
    let answer = CheckResponse { hold: hold.id.clone(), ..answer };
    let Hold { decided_by, note, .. } = hold;
    let with_note = |what: &str| {
        if note.is_empty() {
            format!("{what} by {decided_by}")
        } else {
            format!("{what} by {decided_by}: {note}")
        }
    };
    let deny = |answer, code, reason: &str| check::deny(answer, code, APPROVAL_RULE, reason);
    match hold.state() {
        HoldState::Pending | HoldState::Unspecified => (
            CheckResponse {
                verdict: Verdict::Hold.into(),
                code: Code::Held.to_string(),
                deadline: hold.deadline,
                ..answer
            },
            None,
        ),
        HoldState::Approved if hold.preconditions_digest == content.preconditions_digest => {
            let (verdict, rule) = (Verdict::Allow.into(), APPROVAL_RULE.into());
            (
                CheckResponse {
                    verdict,
                    rule,
                    code: String::new(),
                    reason: with_note("approved"),
                    ..answer
                },
                Some(HoldState::Used),
            )
        }
        HoldState::Approved => {
            let [expected, seen] = [hold.call.as_ref(), Some(call)].map(|call| {
                call.and_then(|call| call.preconditions.as_ref()).map_or("none", |json| &json.text)
            });
            let reason = crate::admit::note(format!(
                "the preconditions have changed since the approval: expected {expected}, observed {seen}"
            ));
            (deny(answer, Code::PreconditionFailed, &reason), Some(HoldState::Stale))
        }
        HoldState::Stale => (
            deny(
                answer,
                Code::PreconditionFailed,
                "the preconditions had changed since the approval",
            ),
            None,
        ),
        HoldState::Rejected => (deny(answer, Code::Rejected, &with_note("rejected")), None),
        HoldState::Expired => (
            deny(answer, Code::Expired, "the hold expired before the call was approved and made"),
            None,
        ),
        HoldState::Used => (
            deny(answer, Code::ApprovalUsed, "the approval has been used; it covers one call"),
            None,
        ),
    }
}

/// A person's answer. An approval waits `lasts` for its call.
pub fn decide(
    hold: Hold,
    state: HoldState,
    by: &str,
    note: String,
    lasts: Duration,
    now: Timestamp,
) -> Result<Hold, Refusal> {
    let hold = as_of(hold, now);
    if !matches!(state, HoldState::Approved | HoldState::Rejected) {
        return Err(Refusal::invalid("`state` must be approved or rejected"));
    }
    match hold.state() {
        HoldState::Pending if state == HoldState::Approved && by == hold.asked_by => {
            Err(Refusal::new(
                Code::Forbidden,
                format!("the token `{by}` asked for this call, so another must approve it"),
            ))
        }
        HoldState::Pending => {
            let deadline =
                if state == HoldState::Approved { Some(now + lasts) } else { hold.deadline };
            Ok(Hold {
                state: state.into(),
                decided_by: by.to_owned(),
                decided_at: Some(now),
                note,
                deadline,
                ..hold
            })
        }
        HoldState::Expired if hold.decided_at.is_none() => {
            Err(Refusal::new(Code::Expired, "the hold expired before this answer"))
        }
        earlier => Err(Refusal::new(
            Code::Conflict,
            format!("{} has already decided it; it is {earlier}", hold.decided_by),
        )),
    }
}

/// The record of a hold's being approved, rejected or expired.
pub fn record_of(hold: &Hold, policy_version: &str) -> Decision {
    let call = hold.call.clone().unwrap_or_default();
    let (verdict, by, at, reason) = match hold.state() {
        HoldState::Expired if hold.decided_at.is_some() => {
            (Verdict::Expire, CLOCK, hold.deadline, "the approval was not used in time")
        }
        HoldState::Expired => (Verdict::Expire, CLOCK, hold.deadline, "nobody answered in time"),
        HoldState::Rejected => (Verdict::Reject, &*hold.decided_by, hold.decided_at, &*hold.note),
        _ => (Verdict::Approve, &*hold.decided_by, hold.decided_at, &*hold.note),
    };
    Decision {
        id: ids::derive("dec", &[&hold.id, verdict.as_str_name()]),
        verdict: verdict.into(),
        reason: if reason.is_empty() { hold.state().to_string() } else { reason.to_owned() },
        rule: APPROVAL_RULE.into(),
        decided_by: by.to_owned(),
        decided_at: at,
        asked_by: hold.asked_by.clone(),
        agent: call.agent,
        run: call.run,
        event: call.id,
        tool: call.tool,
        risk: hold.risk,
        hold: hold.id.clone(),
        args_digest: hold.args_digest.clone(),
        policy_version: policy_version.to_owned(),
        ..Decision::default()
    }
}
