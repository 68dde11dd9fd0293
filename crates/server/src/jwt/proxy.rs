//! Requests that come through a proxy which signs people in.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, header};
use axum::middleware::map_request_with_state;
use fleetward_proto::Code;

use super::Issuers;
use crate::api::{Failure, Outcome};

pub(crate) fn behind_proxy(routes: Router, issuers: Option<&Arc<Issuers>>) -> Router {
    match issuers {
        Some(issuers) => routes.layer(map_request_with_state(Arc::clone(issuers), receive)),
        None => routes,
    }
}

async fn receive(State(issuers): State<Arc<Issuers>>, mut request: Request) -> Outcome<Request> {
    // The proxy goes by a cookie, so it adds the JWT to what any other site has the browser send.
    if !request.method().is_safe() && is_from_another_site(&request) {
        return Err(Failure::new(Code::Forbidden, "a page of another site cannot call this plane"));
    }
    let headers = request.headers_mut();
    if !headers.contains_key(header::AUTHORIZATION)
        && let Some(bearer) = forwarded(&issuers, headers)
    {
        headers.insert(header::AUTHORIZATION, bearer);
    }
    Ok(request)
}

fn forwarded(issuers: &Issuers, headers: &HeaderMap) -> Option<HeaderValue> {
    let all = issuers.all.load();
    let value = all.iter().find_map(|issuer| headers.get(issuer.header.as_ref()?))?;
    let jwt = value.to_str().ok()?.split_whitespace().last()?;
    let mut bearer = HeaderValue::try_from(format!("Bearer {jwt}")).ok()?;
    bearer.set_sensitive(true);
    Some(bearer)
}

/// Browsers send one of these headers with every POST, and other clients neither.
fn is_from_another_site(request: &Request) -> bool {
    let text = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    match (text("sec-fetch-site"), text("origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            let host = text("host").or(request.uri().authority().map(|it| it.as_str()));
            origin.split_once("://").is_none_or(|(_, from)| Some(from) != host)
        }
        (None, None) => false,
    }
}
