//! Turns a stream into recordings, holding one run tree at a time. Only spans wait for its end.

use std::collections::VecDeque;
use std::io::BufRead;

use fleetward_proto::{Admitted, Event};

use super::Recording;
use super::documents::Documents;
use super::formats::{self, Content, Traces};

/// A part of the input that cannot be read. What follows it still is.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct ReadError {
    /// Counted from 1.
    pub line: u64,
    pub cause: String,
}

/// Reads runs in any known format, which it tells from the content. Decompress the input first.
pub fn read(input: impl BufRead) -> impl Iterator<Item = Result<Recording, ReadError>> {
    Reader {
        documents: Documents::new(input),
        tree: Vec::new(),
        traces: Traces::default(),
        ready: VecDeque::new(),
    }
}

struct Reader<R> {
    documents: Documents<R>,
    /// Exported events of the tree that is being read.
    tree: Vec<Admitted>,
    traces: Traces,
    ready: VecDeque<Recording>,
}

impl<R> Reader<R> {
    fn take(&mut self, content: Content) {
        match content {
            Content::Run(run) => {
                self.end_tree();
                self.ready.push_back(run);
            }
            Content::Spans(spans) => self.traces.add(spans),
            Content::Exported(record) => {
                if self.tree.last().is_some_and(|last| !are_of_one_tree(last, &record)) {
                    self.end_tree();
                }
                self.tree.push(*record);
            }
        }
    }

    fn end_tree(&mut self) {
        if !self.tree.is_empty() {
            self.ready.push_back(Recording::from_admitted(std::mem::take(&mut self.tree)));
        }
    }
}

impl<R: BufRead> Iterator for Reader<R> {
    type Item = Result<Recording, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() {
            let Some(document) = self.documents.next() else {
                self.end_tree();
                self.ready.extend(std::mem::take(&mut self.traces).into_recordings());
                break;
            };
            match document.and_then(|document| formats::parse(&document)) {
                Ok(contents) => contents.into_iter().for_each(|content| self.take(content)),
                Err(error) => return Some(Err(error)),
            }
        }
        self.ready.pop_front().map(Ok)
    }
}

/// For neighbours in an export. Unrelated agents may give their roots one id.
pub fn are_of_one_tree(one: &Admitted, other: &Admitted) -> bool {
    one.event.as_ref().zip(other.event.as_ref()).is_none_or(|(one, other)| {
        let agents = [one, other].map(Event::root_agent);
        one.root() == other.root() && (agents[0] == agents[1] || agents.contains(&""))
    })
}
