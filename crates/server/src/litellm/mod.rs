//! LiteLLM's proxy: its generic guardrail asks, and its generic logger tells what was used.

mod guardrail;
mod usage;

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{FromRequest, Request};
use axum::routing::post;
use fleetward_core::{Refusal, admit};
use fleetward_proto::Event;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::api::{Failure, Outcome, authorization, read_body};
use crate::auth::Caller;
use crate::gateway::{Gateway, MAX_BULK_BYTES, limit_parts};

const DEFAULT_AGENT: &str = "litellm";

pub(crate) fn routes(gateway: &Arc<Gateway>) -> Router {
    Router::new()
        .route("/beta/litellm_basic_guardrail_api", post(guardrail::judge))
        .route("/v1/litellm/usage", post(usage::record))
        .with_state(Arc::clone(gateway))
}

/// An authenticated proxy and its message. A guardrail's `api_key` comes as `x-api-key`.
struct FromProxy<T>(Arc<Caller>, T);

impl<T: DeserializeOwned> FromRequest<Arc<Gateway>> for FromProxy<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, gateway: &Arc<Gateway>) -> Outcome<Self> {
        let (parts, body) = request.into_parts();
        let key = parts.headers.get("x-api-key").map(|key| [b"Bearer ", key.as_bytes()].concat());
        let credential = authorization(&parts.headers).or(key.as_deref());
        let caller = gateway.tokens.authenticate(credential).await?;
        let body = read_body(body, MAX_BULK_BYTES).await?;
        limit_parts(fleetward_proto::parts::in_json(&body))?;
        let message = fleetward_core::json::parse(&String::from_utf8_lossy(&body))
            .map_err(|error| admit::note(format!("the body cannot be read: {error}")))
            .map_err(Refusal::invalid)?;
        Ok(Self(caller, message))
    }
}

/// Whose call it is. The guardrail and the logger must agree, so this takes only what both are
/// told. Their trace ids differ unless the client has given one.
struct Origin<'a> {
    /// LiteLLM's `user_api_key_*` fields.
    key: &'a Value,
    headers: Option<&'a HashMap<String, String>>,
    call_id: &'a str,
}

impl Origin<'_> {
    /// An event with only the fields that say whose it is.
    fn event(&self) -> Event {
        let key = |field: &str| self.key[field].as_str().filter(|value| !value.is_empty());
        // A client cannot change its key's alias, so it cannot step out from under a kill on it.
        let agent = key("user_api_key_alias").or_else(|| self.header("x-fleetward-agent"));
        let run = self.header("x-litellm-trace-id").or_else(|| self.header("x-litellm-session-id"));
        let team = key("user_api_key_team_alias").map(|team| ("team".to_owned(), team.to_owned()));
        Event {
            agent: agent.unwrap_or(DEFAULT_AGENT).to_owned(),
            run: run.unwrap_or(self.call_id).to_owned(),
            labels: team.into_iter().collect(),
            end_user: key("user_api_key_end_user_id").unwrap_or_default().to_owned(),
            ..Event::default()
        }
    }

    fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers?.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        // It stands for the value of a header that is not among the guardrail's `extra_headers`.
        Some(&**value).filter(|value| !["", "[present]"].contains(value))
    }
}
