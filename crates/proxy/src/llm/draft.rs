//! A request's body as the client wrote it, and as the provider is to get it.

use bytes::Bytes;
use fleetward_core::Refusal;
use fleetward_proto::{CheckResponse, Json, Measure, Usage, parts};

use super::dialect::Ask;
use super::endpoint::{Endpoint, Kind};
use super::talk::BYTES_PER_TOKEN;
use crate::json::{Edits, Object};

/// However short, each message takes a hundred bytes to read.
const MOST_PARTS: usize = 1_000_000;
/// A stretch this long of ASCII with no space is an encoded image, sound or file.
const MEDIA_STRETCH: usize = 1024;
/// An image of a megabyte is billed at about 2,000 tokens.
const TOKENS_PER_MEDIA_STRETCH: usize = 2;

#[derive(Clone, Default)]
pub struct Draft {
    body: Bytes,
    pub model: String,
    pub estimate: Usage,
    pub streams: bool,
    pub omits_usage: bool,
    pub is_deferred: bool,
    pub hides_calls: bool,
}

/// What the restrictions on a run change in its request.
#[derive(Default)]
pub struct Guidance {
    pub reroute: Option<String>,
    /// The client never sees a steer, so its history keeps none, and each request gets them anew.
    steers: Vec<String>,
}

impl Guidance {
    pub fn of(verdict: &CheckResponse, asked_model: &str) -> Self {
        let ordered =
            |measure| verdict.restrictions.iter().filter(move |it| it.measure() == measure);
        let reroute = ordered(Measure::Reroute).next().map(|order| order.model.clone());
        Self {
            reroute: reroute.filter(|model| !model.is_empty() && model != asked_model),
            steers: ordered(Measure::Steer)
                .map(|it| format!("Fleetward: {}", it.message))
                .collect(),
        }
    }
}

impl Draft {
    pub fn read<'a>(body: &'a Bytes, endpoint: &Endpoint) -> Result<(Self, Ask<'a>), Refusal> {
        let request = match parse(body) {
            // Each part takes a byte at least, so most bodies need no count.
            Ok(_) if body.len() > MOST_PARTS && parts::in_json(body) > MOST_PARTS => {
                let why = format!("the body has over {MOST_PARTS} objects and lists");
                return Err(Refusal::too_large(why));
            }
            Ok((_, request)) => request,
            Err(refusal) if endpoint.kind == Kind::Conversation => return Err(refusal),
            Err(_) => Object::default(),
        };
        // We might judge one of them, and the provider act on the other.
        if request.repeats_a_key() {
            return Err(Refusal::invalid("the body has the same key twice"));
        }
        let ask = endpoint.dialect.ask(&request);
        let model = match endpoint.model() {
            Some(model) => model.into(),
            None if request.len() == 0 => form_field(body, "model").unwrap_or_default().into(),
            None => request.get("model").string().into(),
        };
        let output_tokens = if endpoint.kind == Kind::Embedding { 1 } else { ask.most_output };
        let draft = Self {
            body: body.clone(),
            model,
            estimate: Usage { input_tokens: input_tokens(body), output_tokens, ..Usage::default() },
            streams: request.get("stream").is_true() || endpoint.streams(),
            omits_usage: ask.omits_usage,
            is_deferred: ask.is_deferred || endpoint.kind == Kind::Deferred,
            hides_calls: ask.hides_calls,
        };
        Ok((draft, ask))
    }

    /// The same bytes, unless something must change.
    pub fn body(&self, endpoint: &Endpoint, guidance: &Guidance, ask_for_usage: bool) -> Bytes {
        let reroute = guidance.reroute.as_ref().filter(|_| endpoint.model().is_none());
        let is_changed = reroute.is_some() || !guidance.steers.is_empty() || ask_for_usage;
        let Some(Ok((text, request))) = is_changed.then(|| parse(&self.body)) else {
            return self.body.clone();
        };
        let mut edits = Edits::of(text);
        if let Some(model) = reroute {
            edits.set(&request, "model", Json::string(model).text);
        }
        if !guidance.steers.is_empty() {
            let note = Json::string(&guidance.steers.join("\n\n"));
            endpoint.dialect.steer(&request, &note.text, &mut edits);
        }
        if ask_for_usage {
            endpoint.dialect.ask_for_usage(&request, &mut edits);
        }
        edits.apply().into()
    }

    /// A stream may stay open for minutes, and must not keep its conversation in memory.
    pub fn forget_body(&mut self) {
        self.body = Bytes::new();
    }
}

fn parse(body: &[u8]) -> Result<(&str, Object<'_>), Refusal> {
    let invalid = |at: String| {
        Refusal::invalid(format!("the body is not an uncompressed JSON object: see {at}"))
    };
    let text = str::from_utf8(body).map_err(|it| invalid(format!("byte {}", it.valid_up_to())))?;
    // The parser's own message may quote a secret.
    let request = Object::parse(text)
        .map_err(|it| invalid(format!("line {}, column {}", it.line(), it.column())))?;
    Ok((text, request))
}

fn input_tokens(body: &[u8]) -> u64 {
    let is_media = |it: &[u8]| {
        it.len() == MEDIA_STRETCH
            && memchr::memchr3(b' ', b',', b'\\', it).is_none()
            && it.is_ascii()
    };
    let tokens = |it: &[u8]| {
        if is_media(it) { TOKENS_PER_MEDIA_STRETCH } else { it.len().div_ceil(BYTES_PER_TOKEN) }
    };
    body.chunks(MEDIA_STRETCH).map(tokens).sum::<usize>() as u64
}

/// Of a `multipart/form-data` body, as audio and images are sent.
fn form_field<'a>(body: &'a [u8], name: &str) -> Option<&'a str> {
    let find = |text: &[u8], wanted: &str| memchr::memmem::find(text, wanted.as_bytes());
    let part = &body[find(body, &format!("; name=\"{name}\""))?..];
    let value = &part[find(part, "\r\n\r\n")? + 4..];
    str::from_utf8(&value[..find(value, "\r\n")?]).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_is_not_estimated_as_text() {
        assert_eq!(input_tokens("word ".repeat(4096).as_bytes()), 5120);
        assert_eq!(input_tokens("iVBORw0K".repeat(1 << 17).as_bytes()), 2048);
    }
}
