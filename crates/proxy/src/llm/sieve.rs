//! Reads an answer, and of a stream decides which bytes may go on at once. It does no I/O.
//!
//! Events pass as they come, until one begins a tool call or closes the answer. That one and all
//! after it are kept for [`Sieve::release`], which the caller calls once the calls are allowed.

use bytes::{Bytes, BytesMut};

use super::MOST_BYTES;
use super::dialect::{Dialect, Part};
use super::halt::Halt;
use super::talk::{Answer, MOST_CALLS};
use crate::json::{Object, Raw};
use crate::sse::{Frame, Splitter};

pub struct Sieve {
    dialect: &'static dyn Dialect,
    pub answer: Answer,
    /// The client did not ask for usage, so it gets no event for it.
    pub hides_usage: bool,
    splitter: Splitter,
    held: BytesMut,
    has_ended: bool,
}

impl Sieve {
    pub fn new(dialect: &'static dyn Dialect) -> Self {
        Self {
            dialect,
            answer: Answer::default(),
            hides_usage: false,
            splitter: Splitter::default(),
            held: BytesMut::new(),
            has_ended: false,
        }
    }

    /// An answer that was not streamed. Gemini's may be a list of chunks.
    pub fn read_whole(&mut self, body: &[u8]) -> Result<(), Halt> {
        let text = String::from_utf8_lossy(body);
        let chunks = match Object::parse(&text) {
            Ok(whole) => vec![whole],
            Err(_) => Raw::parse(&text).map_err(|_| unreadable())?.objects().collect(),
        };
        chunks.iter().for_each(|chunk| self.dialect.read_whole(chunk, &mut self.answer));
        self.within_limits()
    }

    /// Takes a stream's next chunk, and returns what may go to the client.
    pub fn push(&mut self, chunk: &[u8]) -> Result<Bytes, Halt> {
        self.splitter.push(chunk);
        let mut passed = BytesMut::new();
        while let Some(frame) = self.splitter.next_frame() {
            let part = self.read(&frame)?;
            let closes = matches!(part, Part::Closing | Part::Last);
            if self.is_holding() || closes || self.answer.has_calls() {
                self.hold(&frame, part);
            } else if self.shows(part) {
                passed.extend_from_slice(&frame.0);
            }
        }
        self.within_limits().map(|()| passed.freeze())
    }

    /// The stream is over.
    pub fn finish(&mut self) -> Result<(), Halt> {
        if let Some(rest) = self.splitter.finish() {
            let part = self.read(&rest)?;
            self.hold(&rest, part);
        }
        self.within_limits()
    }

    pub fn release(&mut self) -> Bytes {
        self.held.split().freeze()
    }

    pub fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    /// The provider has said that nothing follows.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    fn hold(&mut self, frame: &Frame, part: Part) {
        self.has_ended |= part == Part::Last;
        if self.shows(part) {
            self.held.extend_from_slice(&frame.0);
        }
    }

    fn shows(&self, part: Part) -> bool {
        !(self.hides_usage && part == Part::Usage)
    }

    fn read(&mut self, frame: &Frame) -> Result<Part, Halt> {
        // Gemini's client also takes JSON that stands bare among the events.
        let is_bare = frame.0.trim_ascii_start().starts_with(b"{");
        let data = if is_bare { String::from_utf8_lossy(&frame.0) } else { frame.data() };
        match data.trim_start() {
            data if data.starts_with("[DONE]") => Ok(Part::Last),
            data if data.starts_with('{') => {
                let event = Object::parse(data).map_err(|_| unreadable())?;
                Ok(self.dialect.read_event(&event, &mut self.answer))
            }
            _ => Ok(Part::Middle),
        }
    }

    fn within_limits(&self) -> Result<(), Halt> {
        let kept = self.held.len() + self.splitter.buffered();
        if kept.max(self.answer.produced_bytes()) > MOST_BYTES {
            Err(Halt::upstream(format!("the provider's answer is over {MOST_BYTES} bytes")))
        } else if self.answer.calls().count().max(self.answer.choices.len()) > MOST_CALLS {
            Err(Halt::upstream(format!("the answer has over {MOST_CALLS} tool calls or choices")))
        } else if self.answer.is_opaque {
            Err(unreadable())
        } else {
            Ok(())
        }
    }
}

/// A client's parser may be more forgiving than ours, and find a tool call there.
fn unreadable() -> Halt {
    Halt::upstream("the provider's answer cannot be read, so it cannot be checked")
}

#[cfg(test)]
mod tests;
