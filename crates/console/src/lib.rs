//! Fleetward's web console: pages rendered on the server, over the same calls as the API.
//!
//! [`guard`] lets in only people who are signed in, and hands each page their
//! [`Desk`](fleetward_server::desk::Desk). A page gives back its content, which [`frame`] wraps. A
//! form posts to its own page, and every page works without the script that keeps it fresh.

mod assets;
mod frame;
mod guard;
mod pages;
pub mod report;
mod show;
mod sign_in;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::{get, post};
use fleetward_server::{Operator, Outcome};

/// Far more than the longest note that is kept.
const MAX_FORM_BYTES: usize = 64 << 10;

pub fn routes(operator: &Operator) -> Router {
    pages::routes()
        .route_layer(from_fn_with_state(operator.clone(), guard::admit))
        .route(sign_in::PATH, get(sign_in::ask).post(sign_in::enter))
        .route("/sign-out", post(sign_in::leave))
        .route("/assets/{name}", get(assets::serve))
        .route_layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
        .route_layer(from_fn(guard::protect))
        .with_state(operator.clone())
}

/// An address under `url` that signs in as `token`, once and for a short while.
pub async fn sign_in_link(operator: &Operator, url: &str, token: &str) -> Outcome<String> {
    let secret = sign_in::desk_of_token(operator, token).await?.make_link().await?;
    Ok(format!("{url}{}?link={secret}", sign_in::PATH))
}
