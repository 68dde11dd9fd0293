//! A request's headers and query: who sends it, and what of them goes on to the provider.

use std::sync::Arc;

use axum::body::Body;
use bytes::Bytes;
use fleetward_core::{Refusal, redact};
use fleetward_proto::{Code, Event};
use fleetward_server::{Caller, Gateway};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, header};

use super::halt::{Halt, Style};
use super::upstream::Upstream;

const TOKEN: &str = "x-fleetward-token";
/// Starts every token that we make.
const TOKEN_PREFIX: &str = "fw_";
const KEY_HEADERS: [&str; 4] = ["authorization", "x-api-key", "x-goog-api-key", "api-key"];
const AGENT_HEADERS: [&str; 2] = ["x-fleetward-agent", "x-litellm-agent-id"];
const RUN_HEADERS: [&str; 2] = ["x-fleetward-run", "x-litellm-session-id"];
const HOP_HEADERS: [&str; 9] = [
    "connection",
    "expect",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];
/// Anything shorter is a placeholder, and may well occur in a message by chance.
const SHORTEST_KEY: usize = 8;

pub struct Envelope {
    pub caller: Arc<Caller>,
    /// Only the fields that say whose it is. `run` is empty unless it was named.
    pub sender: Event,
    /// Ours, as the client knows it.
    pub host: String,
    method: Method,
    headers: HeaderMap,
    query: String,
}

impl Envelope {
    pub async fn open(
        parts: Parts,
        upstream: &Upstream,
        style: Style,
        gateway: &Gateway,
    ) -> Result<Self, Halt> {
        let Parts { method, uri, mut headers, .. } = parts;
        let query = uri.query().unwrap_or_default();
        let (caller, token) = authenticate(&headers, query, gateway).await?;
        if headers
            .get(header::UPGRADE)
            .is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket"))
        {
            return Err(Refusal::invalid("WebSockets are not proxied; use HTTP").into());
        }
        // Google would act on another method than the one that was judged.
        if headers.contains_key("x-http-method-override") || query.contains("httpMethod=") {
            return Err(Refusal::invalid("a request cannot override its method").into());
        }
        let sender = sender(&headers, &caller)?;

        let is_ours = |key: &str| key == token || key.starts_with(TOKEN_PREFIX);
        let pairs = query.split('&').filter(|pair| !key_in_query(pair).is_some_and(is_ours));
        let query = pairs.collect::<Vec<_>>().join("&");
        let private = headers.iter().filter(|(name, value)| {
            let holds_token = key_in_header(value).is_some_and(|key| {
                key == token || (KEY_HEADERS.contains(&name.as_str()) && is_ours(key))
            });
            holds_token || name.as_str().starts_with("x-fleetward-")
        });
        for name in private.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            headers.remove(name);
        }
        remove_hop_headers(&mut headers);
        // Our console's session is a cookie of this same origin.
        headers.remove(header::COOKIE);
        let host = headers.remove(header::HOST).and_then(|it| Some(it.to_str().ok()?.to_owned()));
        set(&mut headers, "accept-encoding", "identity");
        if let Some(key) = upstream.key.as_ref().filter(|_| keys(&headers, &query).next().is_none())
        {
            let (name, value) = match (upstream.style, style) {
                (Style::Anthropic, Style::Anthropic) => ("x-api-key", key.clone()),
                (Style::Google, Style::Google) => ("x-goog-api-key", key.clone()),
                _ => ("authorization", format!("Bearer {key}")),
            };
            set(&mut headers, name, &value);
        }
        // Each value is a slice of the buffer that it was read into, and a stream would keep that.
        for value in headers.values_mut() {
            *value = HeaderValue::from_bytes(value.as_bytes()).unwrap_or_else(|_| value.clone());
        }
        Ok(Self { caller, sender, host: host.unwrap_or_default(), method, headers, query })
    }

    pub fn request(
        &self,
        upstream: &Upstream,
        path: &str,
        body: Body,
    ) -> Result<Request<Body>, Halt> {
        let mark = if self.query.is_empty() { "" } else { "?" };
        let uri = format!("{}{path}{mark}{}", upstream.base, self.query);
        let mut request = Request::new(body);
        *request.uri_mut() = uri.parse().map_err(|_| Refusal::invalid("the path is too long"))?;
        *request.method_mut() = self.method.clone();
        *request.headers_mut() = self.headers.clone();
        Ok(request)
    }

    /// A provider's error may quote the key.
    pub fn without_keys(&self, error: Bytes) -> Bytes {
        let Ok(text) = str::from_utf8(&error) else { return error };
        let keys = keys(&self.headers, &self.query).filter(|key| key.len() >= SHORTEST_KEY);
        keys.fold(text.to_owned(), |text, key| text.replace(key, redact::MARKER)).into()
    }
}

async fn authenticate(
    headers: &HeaderMap,
    query: &str,
    gateway: &Gateway,
) -> Result<(Arc<Caller>, String), Refusal> {
    let mut candidates: Vec<_> = match headers.get(TOKEN).and_then(key_in_header) {
        Some(token) => vec![token],
        None => keys(headers, query).take(KEY_HEADERS.len()).collect(),
    };
    // An unknown one costs a look at the store.
    candidates.sort_by_key(|key| !key.starts_with(TOKEN_PREFIX));
    let advice = format!("send a valid Fleetward token as the API key, or in `{TOKEN}`");
    let mut refusal = Refusal::new(Code::Unauthenticated, advice);
    for token in candidates {
        match gateway.caller_with(token).await {
            Ok(caller) => return Ok((caller, token.to_owned())),
            // The token may be good, so the client must not give up.
            Err(outage) if outage.code == Code::Unavailable => refusal = outage,
            Err(_) => {}
        }
    }
    Err(refusal)
}

fn keys<'a>(headers: &'a HeaderMap, query: &'a str) -> impl Iterator<Item = &'a str> + Send {
    let in_headers = KEY_HEADERS.iter().filter_map(|name| key_in_header(headers.get(*name)?));
    in_headers.chain(query.split('&').filter_map(key_in_query)).collect::<Vec<_>>().into_iter()
}

fn key_in_header(value: &HeaderValue) -> Option<&str> {
    value.to_str().ok()?.split_ascii_whitespace().next_back()
}

fn key_in_query(pair: &str) -> Option<&str> {
    pair.strip_prefix("key=")
}

fn sender(headers: &HeaderMap, caller: &Caller) -> Result<Event, Refusal> {
    let first = |names: &[&str]| {
        let values = names.iter().filter_map(|name| headers.get(*name));
        let mut texts =
            values.map(|value| String::from_utf8_lossy(value.as_bytes()).trim().to_owned());
        texts.find(|text| !text.is_empty())
    };
    let text = |name| first(&[name]).unwrap_or_default();
    let labels = text("x-fleetward-labels");
    let labels = labels.split(',').filter(|pair| !pair.trim().is_empty()).map(|pair| {
        let (key, value) = pair.split_once('=')?;
        Some((key.trim().to_owned(), value.trim().to_owned()))
    });
    Ok(Event {
        agent: first(&AGENT_HEADERS).unwrap_or_else(|| caller.default_agent().to_owned()),
        run: first(&RUN_HEADERS).unwrap_or_default(),
        parent: text("x-fleetward-parent"),
        version: text("x-fleetward-version"),
        end_user: text("x-fleetward-end-user"),
        traceparent: text("traceparent"),
        labels: labels.collect::<Option<_>>().ok_or_else(|| {
            Refusal::invalid("`x-fleetward-labels` must be like `team=payments,env=prod`")
        })?,
        ..Event::default()
    })
}

/// Takes out what concerns only one connection.
pub fn remove_hop_headers(headers: &mut HeaderMap) {
    let listed = headers.get_all(header::CONNECTION).iter().filter_map(|it| it.to_str().ok());
    let listed: Vec<HeaderName> =
        listed.flat_map(|it| it.split(',')).filter_map(|it| it.trim().parse().ok()).collect();
    for name in listed.iter().map(HeaderName::as_str).chain(HOP_HEADERS) {
        headers.remove(name);
    }
}

/// Leaves out a value that is empty, or that no header can hold.
pub fn set(headers: &mut HeaderMap, name: &'static str, value: &str) {
    if let Some(value) = HeaderValue::from_str(value).ok().filter(|it| !it.is_empty()) {
        headers.insert(name, value);
    }
}
