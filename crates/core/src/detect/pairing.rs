//! Joins each result to the call that it answers.

use std::collections::VecDeque;

use fleetward_proto::{Digest, Event, EventKind};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::digest::Sketch;

/// Calls beyond this many are forgotten, oldest first: some agents never report results.
const MAX_OPEN_CALLS: usize = 32;
/// The most calls that a model is believed to make in one turn that the agent names.
pub(super) const MAX_TURN_CALLS: u32 = 256;

/// What is known of a call from its arguments.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Call {
    /// Zero when they were not reported.
    pub(super) args: u32,
    pub(super) form: u32,
    pub(super) sketch: Sketch,
    pub(super) search: bool,
    pub(super) lookup: bool,
    pub(super) nudge: bool,
    pub(super) note: bool,
}

impl From<&Digest> for Call {
    fn from(digest: &Digest) -> Self {
        Self {
            args: shorten(digest.args),
            form: digest.form,
            sketch: Sketch(digest.args_sketch),
            search: digest.search,
            lookup: digest.lookup,
            nudge: digest.nudge,
            note: digest.note,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct OpenCall {
    to_model: bool,
    call_id: u32,
    name: String,
    /// The same for calls that were issued together.
    turn: u32,
    turn_is_named: bool,
    call: Call,
    wait_ms: u32,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct OpenCalls(VecDeque<OpenCall>);

impl OpenCalls {
    /// Calls that name no turn were issued together if no step came between them.
    pub(super) fn open(&mut self, event: &Event, digest: &Digest, steps_so_far: u32) {
        let to_model = event.kind() == EventKind::ModelCall;
        let call_id = hash_name(&event.call_id);
        // One call may be both emitted and checked.
        self.0.retain(|open| call_id == 0 || (open.to_model, open.call_id) != (to_model, call_id));
        let turn = match hash_name(&event.turn) {
            0 if !to_model => steps_so_far.saturating_add(1),
            turn => turn,
        };
        let turn_is_named = !event.turn.is_empty();
        let room = |oldest: &OpenCall| match turn_is_named && oldest.turn == turn {
            true => MAX_TURN_CALLS as usize,
            false => MAX_OPEN_CALLS,
        };
        while self.0.front().is_some_and(|oldest| self.0.len() >= room(oldest)) {
            self.0.pop_front();
        }
        let (name, call, wait_ms) = (callee(event).to_owned(), digest.into(), digest.wait_ms);
        self.0.push_back(OpenCall { to_model, call_id, name, turn, turn_is_named, call, wait_ms });
    }

    /// Takes the call that `event` answers: by its id, or else by its tool.
    pub(super) fn close(&mut self, event: &Event, digest: &Digest) -> Option<OpenCall> {
        let to_model = match event.kind() {
            EventKind::ModelResponse => true,
            EventKind::ToolResult => false,
            EventKind::Error if !(event.tool.is_empty() && event.call_id.is_empty()) => false,
            _ => return None,
        };
        let (call_id, args) = (hash_name(&event.call_id), shorten(digest.args));
        let by_id = |open: &OpenCall| call_id != 0 && open.call_id == call_id;
        let by_name = |open: &OpenCall| {
            (call_id == 0 || open.call_id == 0)
                && (to_model || event.tool.is_empty() || open.name == event.tool)
                && (args == 0 || open.call.args == 0 || open.call.args == args)
        };
        let latest = |wanted: &dyn Fn(&OpenCall) -> bool| {
            self.0.iter().rposition(|open| open.to_model == to_model && wanted(open))
        };
        let index = latest(&by_id).or_else(|| {
            // Within a turn, results come in the order of the calls.
            let turn = self.0[latest(&by_name)?].turn;
            let first = |open: &OpenCall| !open.to_model && open.turn == turn && by_name(open);
            if to_model { latest(&by_name) } else { self.0.iter().position(first) }
        })?;
        self.0.remove(index)
    }
}

/// What a step asked for.
pub(super) struct Request<'a> {
    pub(super) name: &'a str,
    pub(super) call: Call,
    pub(super) wait_ms: u32,
    /// Zero when it is not known.
    pub(super) turn: u32,
    /// The agent gave the turn, which was not inferred from the order of events.
    pub(super) turn_is_named: bool,
}

impl<'a> Request<'a> {
    /// The event's own word counts first, and the call that it answers fills the gaps.
    pub(super) fn of(event: &'a Event, digest: &Digest, answered: Option<&'a OpenCall>) -> Self {
        let turn = hash_name(&event.turn);
        let own = Self {
            name: callee(event),
            call: digest.into(),
            wait_ms: digest.wait_ms,
            turn,
            turn_is_named: turn != 0,
        };
        let Some(answered) = answered else { return own };
        let (call, wait_ms) = match own.call.args {
            0 => (answered.call, answered.wait_ms),
            _ => (own.call, own.wait_ms),
        };
        Self {
            name: if own.name.is_empty() { &answered.name } else { own.name },
            call: Call { note: call.note || digest.note, ..call },
            wait_ms,
            turn: if own.turn == 0 { answered.turn } else { own.turn },
            turn_is_named: own.turn_is_named || answered.turn_is_named,
        }
    }
}

/// The tool or the model that an event is about.
fn callee(event: &Event) -> &str {
    match event.kind() {
        EventKind::ModelCall | EventKind::ModelResponse => &event.model,
        _ => &event.tool,
    }
}

/// Zero for the empty name, and for no other.
pub(super) fn hash_name(name: &str) -> u32 {
    if name.is_empty() { 0 } else { shorten(xxh3_64(name.as_bytes())) }
}

/// Half a hash is plenty to tell a few dozen steps apart. Zero, for an absent value, stays zero.
pub(super) fn shorten(hash: u64) -> u32 {
    (hash as u32).max(u32::from(hash != 0))
}
