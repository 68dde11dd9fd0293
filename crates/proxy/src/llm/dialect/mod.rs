//! The providers' formats. Nothing outside this module knows a field of theirs, errors aside.

mod anthropic;
mod chat;
mod gemini;
mod plain;
mod responses;

pub use self::anthropic::Anthropic;
pub use self::chat::Chat;
pub use self::gemini::Gemini;
pub use self::plain::Plain;
pub use self::responses::Responses;
use super::talk::{Answer, Message};
use crate::json::{Edits, Object, Raw};

/// What a request asks for, beside its model.
#[derive(Default)]
pub struct Ask<'a> {
    pub messages: Vec<Raw<'a>>,
    /// In tokens. Zero if it sets no limit.
    pub most_output: u64,
    /// The provider keeps the history, which ends with the answer of this id.
    pub follows: String,
    /// The provider keeps the history under this id.
    pub conversation: String,
    /// It is a stream that would end with no usage.
    pub omits_usage: bool,
    /// Its answer is fetched later.
    pub is_deferred: bool,
    /// Its answer may call tools in a way that this dialect cannot read.
    pub hides_calls: bool,
}

/// An event's place in its stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Middle,
    /// From here on, a client may take the answer for complete.
    Closing,
    /// It is there only because usage was asked for.
    Usage,
    Last,
}

pub trait Dialect: Sync {
    fn ask<'a>(&self, request: &Object<'a>) -> Ask<'a>;

    fn message<'a>(&self, message: Raw<'a>) -> Message<'a>;

    /// Adds a message from the user. `note` is a JSON string.
    fn steer<'a>(&self, request: &Object<'a>, note: &str, edits: &mut Edits<'a>);

    fn ask_for_usage<'a>(&self, _request: &Object<'a>, _edits: &mut Edits<'a>) {}

    fn read_event(&self, event: &Object<'_>, answer: &mut Answer) -> Part;

    fn read_whole(&self, body: &Object<'_>, answer: &mut Answer) {
        self.read_event(body, answer);
    }

    /// Whether a call's id comes back from clients as the provider gave it.
    fn keeps_call_ids(&self) -> bool {
        true
    }
}

fn from_user(content: &str) -> String {
    format!(r#"{{"role":"user","content":{content}}}"#)
}
