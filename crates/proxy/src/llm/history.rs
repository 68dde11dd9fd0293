//! A request's messages, read from the end and only as far as is needed.

use fleetward_core::ids;
use fleetward_proto::{Event, EventKind};
use serde_json::Value;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::dialect::Dialect;
use super::others::own_id;
use super::talk::{Call, Message, Outcome, Turn};
use crate::json::Raw;

/// From this size on, two runs are unlikely to get the same answer by chance.
const DISTINCT_BYTES: usize = 256;
const RANDOM_ID_BYTES: usize = 16;
/// Gemini's ids can carry a signature of kilobytes.
const LONGEST_CALL_ID: usize = 128;

/// What the model was told between two of its turns.
#[derive(Debug, Default)]
pub struct Told<'a> {
    pub text: String,
    pub results: Vec<Outcome<'a>>,
}

impl Told<'_> {
    pub fn fingerprint(&self) -> u64 {
        let mut hash = Xxh3Default::new();
        hash.update(self.text.as_bytes());
        self.results.iter().for_each(|result| hash.update(result.content.text().as_bytes()));
        hash.digest()
    }
}

pub struct History<'a> {
    dialect: &'static dyn Dialect,
    unread: Vec<Raw<'a>>,
    /// It was read to find where the previous stretch began.
    peeked: Option<Message<'a>>,
}

impl<'a> History<'a> {
    pub fn new(dialect: &'static dyn Dialect, messages: Vec<Raw<'a>>) -> Self {
        Self { dialect, unread: messages, peeked: None }
    }

    /// A fingerprint of the first thing that the model was told.
    pub fn opening(&self) -> u64 {
        let told = self.unread.iter().find_map(|message| match self.dialect.message(*message) {
            Message::Told { text, results } => Some(Told { text, results }),
            Message::Model(_) | Message::Instruction => None,
        });
        told.unwrap_or_default().fingerprint()
    }

    /// Steps back over what the model was told.
    pub fn told(&mut self) -> Told<'a> {
        let mut pieces = Vec::new();
        while let Some(message) = self.previous() {
            match message {
                Message::Told { text, results } => pieces.push((text, results)),
                Message::Instruction => {}
                Message::Model(_) => {
                    self.peeked = Some(message);
                    break;
                }
            }
        }
        let (texts, results): (Vec<_>, Vec<_>) = pieces.into_iter().rev().unzip();
        Told { text: texts.concat(), results: results.into_iter().flatten().collect() }
    }

    /// Steps back over a turn of the model, which clients may keep as several messages.
    pub fn turn(&mut self) -> Option<Turn> {
        let mut pieces = Vec::new();
        while let Some(message) = self.previous() {
            match message {
                Message::Model(Turn { text, calls }) => pieces.push((text, calls)),
                Message::Instruction => {}
                Message::Told { .. } => {
                    self.peeked = Some(message);
                    break;
                }
            }
        }
        let (texts, calls): (Vec<_>, Vec<_>) = pieces.into_iter().rev().unzip();
        (!texts.is_empty()).then(|| Turn { text: texts.concat(), calls: calls.concat() })
    }

    /// How many messages are left before this point.
    pub fn depth(&self) -> usize {
        self.unread.len() + usize::from(self.peeked.is_some())
    }

    fn previous(&mut self) -> Option<Message<'a>> {
        self.peeked.take().or_else(|| Some(self.dialect.message(self.unread.pop()?)))
    }
}

/// What a turn is known by when a client sends it back, written its own way.
pub struct Fingerprint {
    /// Of its calls, or else of its words.
    pub whole: u64,
    /// Of its calls' ids alone, if they have any.
    pub ids: Option<u64>,
    /// One of those two, if it may be trusted with nothing around it.
    pub distinct: Option<u64>,
}

impl Fingerprint {
    pub fn of(turn: &Turn, dialect: &dyn Dialect) -> Self {
        let ids = Vec::from_iter(by_id(&turn.calls).into_iter().map(|call| call.id.as_str()));
        let has_ids = dialect.keeps_call_ids() && ids.first().is_some_and(|id| !id.is_empty());
        let ids = if has_ids { ids.join("\n") } else { String::new() };
        let describe = |call: &Call| {
            let args = serde_json::from_str::<Value>(&call.args().text).unwrap_or_default();
            format!("{}{args}", call.tool)
        };
        let said: String = match turn.calls[..] {
            [] => turn.text.split_whitespace().collect(),
            _ => turn.calls.iter().map(describe).chain([ids.clone()]).collect(),
        };
        // Some servers number their calls afresh in each turn.
        let are_random =
            ids.split(|c: char| !c.is_alphanumeric()).any(|it| it.len() >= RANDOM_ID_BYTES);
        let (whole, ids) = (xxh3_64(said.as_bytes()), has_ids.then(|| xxh3_64(ids.as_bytes())));
        let is_distinct = has_ids || said.len() >= DISTINCT_BYTES;
        Self { whole, ids, distinct: ids.filter(|_| are_random).or(is_distinct.then_some(whole)) }
    }
}

pub fn by_id(calls: &[Call]) -> Vec<&Call> {
    let mut sorted = Vec::from_iter(calls);
    sorted.sort_by_key(|call| &call.id);
    sorted
}

/// What a tool's call and its result have in common. `place` is the call's among those of `turn`.
pub fn about_call(call: &Call, turn: &str, place: usize, dialect: &dyn Dialect) -> Event {
    let is_usable = dialect.keeps_call_ids() && (1..=LONGEST_CALL_ID).contains(&call.id.len());
    Event {
        tool: call.tool.clone(),
        call_id: if is_usable {
            call.id.clone()
        } else {
            ids::derive("call", &[turn, &place.to_string()])
        },
        turn: turn.to_owned(),
        ..Event::default()
    }
}

/// The events of the results that answer `calls`. Their ids derive from `turn`, so a request that
/// is sent again records nothing new.
pub fn results(
    calls: &[Call],
    results: &[Outcome<'_>],
    turn: &str,
    dialect: &dyn Dialect,
) -> Vec<Event> {
    let mut open: Vec<_> = calls.iter().enumerate().collect();
    let answered = results.iter().filter_map(|result| {
        let by_id = open.iter().position(|(_, it)| !it.id.is_empty() && it.id == result.call_id);
        let by_name = || open.iter().position(|(_, it)| it.tool == result.tool);
        let (place, call) = open.remove(by_id.or_else(by_name)?);
        Some(Event {
            id: own_id(&[turn, "result", &place.to_string()]),
            kind: EventKind::ToolResult.into(),
            // Arguments that the request does not repeat are known from the call's check.
            args: (!call.args.is_empty()).then(|| call.args()),
            result: Some(result.content()),
            ok: result.ok,
            ..about_call(call, turn, place, dialect)
        })
    });
    answered.collect()
}
