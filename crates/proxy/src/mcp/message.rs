//! One JSON-RPC message: its text, and where its parts are.
//!
//! Whatever the server would run must be what was judged. So a message that two parsers could read
//! differently is not a message here, and is never passed on.

use std::ops::Range;

use serde_json::Value;

use super::ambiguity::{ambiguous_key, fold};
use super::reply::{INVALID_PARAMS, INVALID_REQUEST, PARSE_ERROR};
use crate::json::{self, Object};

pub const CALL: &str = "tools/call";
pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const MAX_BATCH: usize = 256;
const ENVELOPE: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];
const CALL_PARAMS: [&str; 3] = ["name", "arguments", "_meta"];

#[derive(Debug)]
pub struct Message {
    /// On one line.
    pub text: String,
    /// Empty in a response.
    pub method: String,
    /// The `_meta` of its params.
    pub meta: Value,
    id: Option<Range<usize>>,
    error: Option<Range<usize>>,
    /// The members of its params, or of its result.
    fields: Vec<(String, Range<usize>)>,
}

/// Why some text is not passed on.
#[derive(Debug)]
pub struct Flaw {
    pub id: Option<String>,
    pub code: i32,
    pub reason: String,
}

/// What came as one line, body or event.
pub struct Parcel {
    pub is_batch: bool,
    pub messages: Vec<Result<Message, Flaw>>,
}

impl Parcel {
    pub fn open(bytes: &[u8]) -> Self {
        let one = |message| Self { is_batch: false, messages: vec![message] };
        let flawed = |code, reason| one(Err(Flaw { id: None, code, reason }));
        let Ok(text) = str::from_utf8(bytes) else {
            return flawed(PARSE_ERROR, "the message is not UTF-8".into());
        };
        let text = text.trim_start_matches('\u{feff}').trim_ascii();
        if !text.starts_with('[') {
            return one(Message::parse(text));
        }
        match json::items(text) {
            Ok(items) if (1..=MAX_BATCH).contains(&items.len()) => {
                Self { is_batch: true, messages: items.into_iter().map(Message::parse).collect() }
            }
            Ok(_) => flawed(INVALID_REQUEST, format!("a batch has 1 to {MAX_BATCH} messages")),
            Err(error) => one(Err(unreadable(&error))),
        }
    }

    /// What a server sent, less what is no message, such as a banner.
    pub fn from_server(bytes: &[u8]) -> impl Iterator<Item = Message> + use<> {
        let Self { messages, .. } = Self::open(String::from_utf8_lossy(bytes).as_bytes());
        messages.into_iter().filter_map(|message| {
            let warn = |Flaw { reason, .. }| tracing::warn!("ignored from the server: {reason}");
            message.map_err(warn).ok()
        })
    }
}

/// The parser's own words may quote a secret.
fn unreadable(error: &serde_json::Error) -> Flaw {
    let (code, reason) = match error.is_data() {
        true => (INVALID_REQUEST, "the message is not an object".into()),
        false => (PARSE_ERROR, format!("the message is not JSON, from column {}", error.column())),
    };
    Flaw { id: None, code, reason }
}

impl Message {
    pub fn parse(text: &str) -> Result<Self, Flaw> {
        let envelope = Object::parse(text).map_err(|error| unreadable(&error))?;
        let id = envelope.member("id").filter(|id| key_of(id).is_some());
        let flaw = |code, reason: &str| Flaw {
            // The id of a response is the other side's, and must not be answered.
            id: envelope.member("method").and(id).map(str::to_owned),
            code,
            reason: reason.to_owned(),
        };
        if ambiguous_key(&envelope, &ENVELOPE).is_some() {
            return Err(flaw(INVALID_REQUEST, "a key is given twice, or in another letter case"));
        }
        let method = envelope.member("method").and_then(json::string).unwrap_or_default();
        let is_response = envelope.member("method").is_none()
            && envelope.member("result").or(envelope.member("error")).is_some();
        if !is_response && (method.is_empty() || (method != CALL && fold(&method) == CALL)) {
            return Err(flaw(INVALID_REQUEST, "`method` is missing or misspelt"));
        }
        if !is_response && id != envelope.member("id") {
            return Err(flaw(INVALID_REQUEST, "`id` must be a string or a number"));
        }
        let body = envelope.member(if is_response { "result" } else { "params" });
        let fields = body.and_then(|body| Object::parse(body).ok()).unwrap_or_default();
        if method == CALL && fields.member("name").and_then(json::string).is_none() {
            return Err(flaw(INVALID_PARAMS, "`params` must be an object with a tool's `name`"));
        }
        if method == CALL && ambiguous_key(&fields, &CALL_PARAMS).is_some() {
            let reason = "a key of `params` is given twice, or in another letter case";
            return Err(flaw(INVALID_PARAMS, reason));
        }
        let span = |part| json::span(text, part);
        let meta = fields.member("_meta").filter(|_| !is_response).and_then(json::value);
        Ok(Self {
            text: on_one_line(text),
            method,
            meta: meta.unwrap_or_default(),
            id: id.map(span),
            error: envelope.member("error").filter(|error| *error != "null").map(span),
            fields: fields.members().map(|(key, value)| (key.to_owned(), span(value))).collect(),
        })
    }

    fn part(&self, span: Option<&Range<usize>>) -> Option<&str> {
        self.text.get(span?.clone())
    }

    /// As JSON text, like [`Self::error`] and [`Self::field`].
    pub fn id(&self) -> Option<&str> {
        self.part(self.id.as_ref())
    }

    /// The same for a request and its response.
    pub fn key(&self) -> Option<String> {
        key_of(self.id()?)
    }

    pub fn error(&self) -> Option<&str> {
        self.part(self.error.as_ref())
    }

    /// A member of its params or result that is not null.
    pub fn field(&self, key: &str) -> Option<&str> {
        let found = self.fields.iter().rfind(|(name, _)| name == key);
        self.part(found.map(|(_, span)| span)).filter(|value| *value != "null")
    }

    pub fn string(&self, key: &str) -> Option<String> {
        json::string(self.field(key)?)
    }

    /// The tool, prompt, resource or task that a request is about.
    pub fn subject(&self) -> Option<String> {
        let key = match self.method.split('/').next() {
            Some("resources") => "uri",
            Some("tasks") => "taskId",
            _ => "name",
        };
        self.string(key)
    }

    pub fn meta_string(&self, key: &str) -> Option<&str> {
        self.meta[key].as_str().filter(|text| !text.is_empty())
    }

    pub fn is_response(&self) -> bool {
        self.method.is_empty()
    }

    /// Of revision 2026-07-28 or later, in which each request says so.
    pub fn is_stateless(&self) -> bool {
        self.meta_string(VERSION_KEY).is_some()
    }

    /// The text, with another id.
    pub fn under_id(&self, id: &str) -> String {
        let mut text = self.text.clone();
        if let Some(span) = self.id.clone() {
            text.replace_range(span, id);
        }
        text
    }

    /// This response as the client must get it, whatever id the server knew the request by.
    pub fn answering(self, request: &Self) -> Self {
        match request.id() {
            Some(id) if self.id() != Some(id) => Self::parse(&self.under_id(id)).unwrap_or(self),
            _ => self,
        }
    }
}

/// Some peers answer `1` as `"1"` or `1.0`.
pub fn key_of(id: &str) -> Option<String> {
    match serde_json::from_str(id).ok()? {
        Value::String(text) => Some(text),
        Value::Number(number) if number.is_f64() => number.as_f64().map(|it| it.to_string()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// In valid JSON a line end can only be spacing. Python ends a line at a lone `\r`, and would take
/// what stands between two of them for a message of its own.
fn on_one_line(json: &str) -> String {
    match memchr::memchr2(b'\r', b'\n', json.as_bytes()) {
        Some(_) => json.replace(['\r', '\n'], " "),
        None => json.to_owned(),
    }
}
