//! W3C trace context, with ids that derive from their cause.
//!
//! So every role names a span alike without being told, and work done twice is one span.

use std::convert::Infallible;
use std::fmt;

use axum::extract::FromRequestParts;
use axum::http::HeaderMap;
use axum::http::request::Parts;
use fleetward_proto::Event;
use opentelemetry::trace::{SpanContext, SpanId, TraceFlags, TraceId, TraceState};
use xxhash_rust::xxh3::xxh3_128_with_seed;

pub(super) const TRACEPARENT: &str = "traceparent";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Context {
    pub(super) trace: TraceId,
    /// Invalid at the top of a trace that we start.
    pub(super) span: SpanId,
    pub(super) sampled: bool,
}

impl Context {
    /// As the standard says, a malformed `traceparent` counts as none.
    pub(super) fn parse(traceparent: &str) -> Option<Self> {
        let mut parts = traceparent.trim().split('-');
        let [version] = bytes(parts.next()?)?;
        let trace = TraceId::from_bytes(bytes(parts.next()?)?);
        let span = SpanId::from_bytes(bytes(parts.next()?)?);
        let [flags] = bytes(parts.next()?)?;
        // Later versions may add parts.
        let is_whole = version != 0xff && (version > 0 || parts.next().is_none());
        let sampled = TraceFlags::new(flags).is_sampled();
        (is_whole && trace != TraceId::INVALID && span != SpanId::INVALID).then_some(Self {
            trace,
            span,
            sampled,
        })
    }

    /// The sender's span, or else the top of a new trace that `cause` names.
    pub(super) fn above(traceparent: &str, cause: &[&str]) -> Self {
        Self::parse(traceparent).unwrap_or_else(|| Self {
            trace: hash(0, cause).into(),
            span: SpanId::INVALID,
            sampled: false,
        })
    }

    pub(super) fn child(self, cause: &[&str]) -> Self {
        let span = hash(u64::from_be_bytes(self.span.to_bytes()), cause) as u64;
        Self { span: span.max(1).into(), ..self }
    }

    pub(super) fn kept(self) -> Self {
        Self { sampled: true, ..self }
    }

    pub(super) fn to_otel(self, is_remote: bool) -> SpanContext {
        let flags = TraceFlags::default().with_sampled(self.sampled);
        SpanContext::new(self.trace, self.span, flags, is_remote, TraceState::NONE)
    }
}

impl fmt::Display for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "00-{}-{}-{:02x}", self.trace, self.span, u8::from(self.sampled))
    }
}

/// `traceparent` in its one standard form, or nothing.
pub(super) fn normalised(traceparent: &str) -> String {
    Context::parse(traceparent).map(|context| context.to_string()).unwrap_or_default()
}

fn bytes<const N: usize>(digits: &str) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    hex::decode_to_slice(digits, &mut bytes).ok().map(|()| bytes)
}

fn hash(seed: u64, parts: &[&str]) -> u128 {
    parts.iter().fold(seed.into(), |hash, part| xxh3_128_with_seed(part.as_bytes(), hash as u64))
}

/// The span that a request's `traceparent` header names.
pub(crate) struct CallerSpan(Option<Context>);

impl CallerSpan {
    pub(crate) fn of(headers: &HeaderMap) -> Self {
        Self(headers.get(TRACEPARENT).and_then(|value| Context::parse(value.to_str().ok()?)))
    }

    /// Becomes the parent of the events that name none themselves.
    pub(crate) fn adopt<'a>(&self, events: impl IntoIterator<Item = &'a mut Event>) {
        let Some(span) = self.0 else { return };
        for event in events.into_iter().filter(|event| event.traceparent.is_empty()) {
            event.traceparent = span.to_string();
        }
    }
}

impl<S: Sync> FromRequestParts<S> for CallerSpan {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::of(&parts.headers))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WRITTEN: &str = "00-0af7651916cd43dd8448eb211c80319c-00ad6b7169203331-01";

    #[test]
    fn every_spelling_of_a_context_is_stored_in_one_form() {
        let later_version = format!("{}-more", WRITTEN.replacen("00", "01", 1));
        let more_flags = WRITTEN.replace("-01", "-03");
        for written in [WRITTEN, &WRITTEN.to_uppercase(), &later_version, &more_flags] {
            assert_eq!(normalised(&format!(" {written}\r\n")), WRITTEN, "{written}");
        }
    }

    #[test]
    fn a_malformed_context_is_none() {
        for written in [
            "",
            "請求書",
            &WRITTEN.replacen("00", "ff", 1),
            &WRITTEN.replace("0af7", ""),
            &WRITTEN.replace("0af7651916cd43dd8448eb211c80319c", &"0".repeat(32)),
            &WRITTEN.replace("00ad6b7169203331", &"0".repeat(16)),
            &format!("{WRITTEN}-more"),
        ] {
            assert_eq!(Context::parse(written), None, "{written}");
        }
    }

    #[test]
    fn ids_depend_on_the_whole_cause_and_on_nothing_else() {
        let parent = Context::above(WRITTEN, &[]);
        assert_eq!(parent.child(&["ab", "c"]), parent.child(&["ab", "c"]));
        assert_ne!(parent.child(&["ab", "c"]), parent.child(&["a", "bc"]));
        assert_ne!(parent.child(&["a"]).child(&["x"]), parent.child(&["b"]).child(&["x"]));
        assert_ne!(Context::above("", &["r1"]).trace, Context::above("", &["r2"]).trace);
    }
}
