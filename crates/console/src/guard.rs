//! Who gets in, and what a browser may do with a page.

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use fleetward_server::Operator;
use fleetward_server::desk::Desk;

use crate::show::address;
use crate::{frame, sign_in};

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; \
                      connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const HEADERS: [(HeaderName, &str); 5] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
];

/// Refuses forms from other sites, and tells the browser to load nothing from them.
pub async fn protect(request: Request, next: Next) -> Response {
    let mut response = if request.method().is_safe() || is_ours(request.headers(), request.uri()) {
        next.run(request).await
    } else {
        (StatusCode::FORBIDDEN, "This form did not come from the console.\n").into_response()
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// No page can set these headers. So this also protects those who have no session, because a proxy
/// signs them in. Browsers send `Sec-Fetch-Site` only over HTTPS and to loopback.
fn is_ours(headers: &HeaderMap, uri: &Uri) -> bool {
    if let Some(site) = text(headers, "sec-fetch-site") {
        return site == "same-origin";
    }
    let origin = text(headers, "origin").and_then(|origin| origin.split_once("://"));
    origin.is_some_and(|(_, from)| Some(from) == host(headers, uri))
}

/// Hands the page a desk and frames its answer, or sends the visitor to sign in first.
pub async fn admit(State(operator): State<Operator>, mut request: Request, next: Next) -> Response {
    let bearer = text(request.headers(), "authorization").filter(|value| {
        value.split_once(' ').is_some_and(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
    });
    let desk: Option<Desk> = match (bearer, sign_in::session(request.headers())) {
        (Some(bearer), _) => match operator.desk_of_bearer(bearer.as_bytes()).await {
            Ok(desk) => Some(desk),
            Err(failure) => return sign_in::refuse(failure, String::new()),
        },
        (None, Some(secret)) => operator.desk_of_session(&secret).await,
        (None, None) => None,
    };
    let Some(desk) = desk else {
        let wanted = request.uri().path_and_query().map_or("/", |wanted| wanted.as_str());
        return Redirect::to(&address(sign_in::PATH, &[("next", wanted)])).into_response();
    };
    let has_session = bearer.is_none();
    request.extensions_mut().insert(desk.clone());
    frame::around(next.run(request), &desk, has_session).await
}

/// As the browser knows it.
pub fn host<'a>(headers: &'a HeaderMap, uri: &'a Uri) -> Option<&'a str> {
    let direct = text(headers, "host").or(uri.authority().map(|authority| authority.as_str()));
    text(headers, "x-forwarded-host").or(direct)
}

pub fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
