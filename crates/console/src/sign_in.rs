//! Signing in with a token or a link, and signing out.

use askama::Template;
use axum::Form;
use axum::extract::{Query, State};
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use cookie::{Cookie, CookieBuilder, SameSite};
use fleetward_server::desk::{Desk, SESSION_LASTS};
use fleetward_server::{Failure, Operator, Outcome};
use serde::Deserialize;

use crate::show::Text;
use crate::{frame, guard};

pub const PATH: &str = "/sign-in";
const COOKIE_NAME: &str = "fleetward_session";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Entry {
    token: String,
    link: String,
    /// The page that was asked for.
    next: String,
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn {
    link: String,
    next: String,
    problem: String,
}

/// Only the button uses a link up, since previews and scanners open links too.
pub async fn ask(Query(Entry { link, next, .. }): Query<Entry>) -> Response {
    frame::html(StatusCode::OK, &SignIn { link, next, problem: String::new() })
}

pub async fn enter(
    State(operator): State<Operator>,
    headers: HeaderMap,
    Form(Entry { token, link, next }): Form<Entry>,
) -> Response {
    let started = async {
        let desk = match link.as_str() {
            "" => desk_of_token(&operator, &token).await?,
            link => operator.desk_of_link(link).await?,
        };
        desk.start_session().await
    };
    match started.await {
        Ok(secret) => {
            let lasts = cookie::time::Duration::seconds(SESSION_LASTS.as_secs() as i64);
            let cookie = cookie(secret, &headers).max_age(lasts).to_string();
            ([(SET_COOKIE, cookie)], Redirect::to(here_only(&next))).into_response()
        }
        Err(failure) => refuse(failure, next),
    }
}

pub async fn leave(State(operator): State<Operator>, headers: HeaderMap) -> Response {
    if let Some(secret) = session(&headers) {
        // The browser forgets it even if the store cannot be told, which the failure has logged.
        let _ = operator.end_session(&secret).await;
    }
    let removal = cookie(String::new(), &headers).removal().to_string();
    ([(SET_COOKIE, removal)], Redirect::to(PATH)).into_response()
}

pub fn refuse(failure: Failure, next: String) -> Response {
    let problem = failure.0.reason.sentence();
    frame::html(failure.http_status(), &SignIn { link: String::new(), next, problem })
}

pub async fn desk_of_token(operator: &Operator, token: &str) -> Outcome<Desk> {
    operator.desk_of_bearer(format!("Bearer {}", token.trim()).as_bytes()).await
}

pub fn session(headers: &HeaderMap) -> Option<String> {
    let lines =
        headers.get_all(COOKIE).into_iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    let ours = lines.flat_map(Cookie::split_parse).flatten().find(|it| it.name() == COOKIE_NAME);
    ours.map(|cookie| cookie.value().to_owned())
}

/// `Lax`, so that a link in a notification opens its page. A form's `Origin` says whether the
/// browser is on HTTPS, whoever ends the TLS.
fn cookie(secret: String, headers: &HeaderMap) -> CookieBuilder<'static> {
    let is_https = guard::text(headers, "origin").is_some_and(|it| it.starts_with("https://"));
    Cookie::build((COOKIE_NAME, secret))
        .path("/")
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(is_https)
}

/// Browsers read `//host` and `/\host` as another site, and drop tabs and line ends first.
fn here_only(next: &str) -> &str {
    let is_plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && next.starts_with('/') && !next.starts_with("//") { next } else { "/" }
}

#[cfg(test)]
mod tests {
    #[test]
    fn signing_in_never_leads_to_another_site() {
        for next in ["", "https://a.test", "//a.test", "/\\a.test", "/\t/a.test", "a.test"] {
            assert_eq!(super::here_only(next), "/");
        }
        assert_eq!(super::here_only("/runs/a%2Fb?agent=c"), "/runs/a%2Fb?agent=c");
    }
}
