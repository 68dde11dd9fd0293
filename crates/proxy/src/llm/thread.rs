//! Which run a request goes on with, and what in it is new.
//!
//! Before a client gets an answer, the answer's fingerprint is filed with its run and turn. The
//! next request brings that answer back, to any replica and however its history was trimmed. A
//! request that brings none begins a run, so two runs with one prompt stay two.

use std::fmt::Display;

use fleetward_core::ids;
use fleetward_proto::{Event, Timestamp};
use fleetward_server::{Bookmark, Gateway};

use super::dialect::{Ask, Dialect};
use super::halt::Halt;
use super::history::{self, Fingerprint, History, Told, by_id};
use super::talk::{Answer, Call, MOST_CALLS, Outcome, Turn};

/// How many of a conversation's turns are tried, and at most recorded, if it is not known.
const MOST_TURNS_BACK: usize = 8;

pub struct Thread {
    dialect: &'static dyn Dialect,
    agent: String,
    pub run: String,
    pub is_named: bool,
    /// No request has come before in this run.
    pub is_new: bool,
    opening: u64,
    /// Of what the model is told last.
    prompt: u64,
    /// How many messages the request has.
    length: usize,
    /// The answer that this request goes on from.
    continued: Option<Bookmark>,
    /// Turns that did not come through the proxy, and are known from now on.
    adopted: Vec<Bookmark>,
}

/// What a request tells that no earlier one did.
#[derive(Default)]
pub struct News {
    /// Oldest first, and without their sender.
    pub results: Vec<Event>,
    /// The words that the model is to answer, if it is not answering tools.
    pub words: String,
    /// They follow a finished answer, so they ask for something new.
    pub is_follow_up: bool,
}

impl Thread {
    pub async fn follow(
        gateway: &Gateway,
        sender: &Event,
        dialect: &'static dyn Dialect,
        ask: Ask<'_>,
    ) -> Result<(Self, News), Halt> {
        let length = ask.messages.len();
        let mut history = History::new(dialect, ask.messages);
        let opening = history.opening();
        let told = history.told();
        let run = if sender.run.is_empty() { ask.conversation } else { sender.run.clone() };
        let mut thread = Self {
            dialect,
            agent: sender.agent.clone(),
            is_named: !run.is_empty(),
            is_new: false,
            run,
            opening,
            prompt: told.fingerprint(),
            length,
            continued: None,
            adopted: Vec::new(),
        };
        let mut news = thread.walk_back(gateway, history, told, &ask.follows).await?;
        if thread.run.is_empty() {
            let known = thread.continued.as_ref().map(|bookmark| bookmark.run.clone());
            thread.is_new = known.is_none();
            news.is_follow_up &= !thread.is_new;
            thread.run = known.unwrap_or_else(|| format!("run_{}", uuid::Uuid::now_v7().simple()));
        }
        Ok((thread, news))
    }

    /// Goes back turn by turn until one is known, and gathers the results that came after.
    async fn walk_back<'a>(
        &mut self,
        gateway: &Gateway,
        mut history: History<'a>,
        mut told: Told<'a>,
        follows: &str,
    ) -> Result<News, Halt> {
        let words = if told.results.is_empty() { told.text.clone() } else { String::new() };
        let (mut news, mut is_this_task) = (News { words, ..News::default() }, true);
        for back in 0..MOST_TURNS_BACK {
            let written = history.turn();
            let place = history.depth();
            let (is_first, before) = (written.is_none(), history.told());
            let mut turn = written.unwrap_or_default();
            let calls_are_unwritten = turn.calls.is_empty() && !told.results.is_empty();
            if calls_are_unwritten {
                let named = |it: &Outcome<'_>| Call {
                    id: it.call_id.clone(),
                    tool: it.tool.clone(),
                    ..Call::default()
                };
                turn.calls = told.results.iter().map(named).collect();
            }
            turn.calls.truncate(MOST_CALLS);
            let mut keys = self.keys(&turn, before.fingerprint(), place);
            if is_first && !follows.is_empty() && !self.is_named {
                keys.insert(0, self.key("response", follows));
            }
            self.continued = match gateway.take_bookmark(&keys).await {
                Ok(found) => found,
                // With no run, a kill could be missed. With one, only a retry could.
                Err(failure) if !self.is_named => return Err(failure.into()),
                Err(_) => None,
            };
            if back == 0 {
                let follows_an_answer = !is_first || !follows.is_empty();
                news.is_follow_up = follows_an_answer && turn.calls.is_empty();
            }
            if is_this_task && !told.results.is_empty() {
                let id = self.name(&mut turn, keys.first(), place, calls_are_unwritten);
                news.results
                    .splice(..0, history::results(&turn.calls, &told.results, &id, self.dialect));
            }
            // What lies before a person's last words is old, or an example.
            is_this_task &= !told.results.is_empty();
            if self.continued.is_some() || is_first || (self.is_named && !is_this_task) {
                break;
            }
            told = before;
        }
        Ok(news)
    }

    /// The id of a turn that has results. It also learns the tools of calls that were not written.
    fn name(&mut self, turn: &mut Turn, key: Option<&String>, depth: usize, learn: bool) -> String {
        if let Some(known) = &self.continued {
            if learn && self.dialect.keeps_call_ids() {
                turn.calls.sort_by(|one, other| one.id.cmp(&other.id));
                for (call, tool) in turn.calls.iter_mut().zip(known.tools.lines()) {
                    tool.clone_into(&mut call.tool);
                }
            }
            return known.turn.clone();
        }
        let key = key.cloned().unwrap_or_default();
        let id = ids::derive("turn", &[&key, &depth.to_string()]);
        self.adopted.push(Bookmark { key, turn: id.clone(), ..Bookmark::default() });
        id
    }

    /// The keys that a turn is filed under, surest first. Trimming may change the opening or the
    /// prompt before the turn, and compaction both. `place` is how many messages precede it.
    fn keys(&self, turn: &Turn, prompt: u64, place: usize) -> Vec<String> {
        if turn.calls.is_empty() && (self.is_named || turn.text.trim().is_empty()) {
            return Vec::new();
        }
        let Fingerprint { whole, ids, distinct } = Fingerprint::of(turn, self.dialect);
        if self.is_named {
            return vec![self.key(&self.run, ids.unwrap_or(whole))];
        }
        let opening = self.opening;
        let mut keys = if opening == prompt {
            Vec::new()
        } else if turn.calls.is_empty() && distinct.is_none() {
            // Tasks with the same examples share an opening, and their answers repeat the examples'.
            let contexts = [format!("{opening}/{prompt}"), format!("{opening}@{place}")];
            contexts.map(|context| self.key(context, whole)).into()
        } else {
            vec![self.key(opening, whole)]
        };
        keys.push(self.key(prompt, whole));
        keys.extend(distinct.map(|hash| self.key("alone", hash)));
        keys
    }

    fn key(&self, context: impl Display, answer: impl Display) -> String {
        ids::derive("b", &[&self.agent, &context.to_string(), &answer.to_string()])
    }

    /// Files the answer that the client is about to get as `turn`. If it gets none, the one before
    /// stays open for another try.
    pub async fn close(&mut self, gateway: &Gateway, delivered: Option<(&Answer, &str)>) {
        let (mut bookmarks, at) = (std::mem::take(&mut self.adopted), Timestamp::now());
        bookmarks.iter_mut().for_each(|it| (it.run, it.at) = (self.run.clone(), at));
        if let Some((answer, turn)) = delivered {
            for choice in answer.choices.values() {
                let mut keys = self.keys(choice, self.prompt, self.length);
                if !answer.id.is_empty() && !self.is_named {
                    keys.push(self.key("response", &answer.id));
                }
                let tools = Vec::from_iter(by_id(&choice.calls).iter().map(|it| it.tool.as_str()));
                bookmarks.extend(keys.into_iter().map(|key| Bookmark {
                    key,
                    at,
                    run: self.run.clone(),
                    turn: turn.to_owned(),
                    tools: tools.join("\n"),
                    is_taken: false,
                }));
            }
        }
        let is_taken = delivered.is_some();
        let changed = self.continued.take().filter(|it| it.is_taken != is_taken);
        bookmarks.extend(changed.map(|it| Bookmark { is_taken, ..it }));
        gateway.put_bookmarks(bookmarks).await;
    }
}
