//! The style sheet, script and icon, which are part of the binary.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};

const STYLE: &str = concat!(
    include_str!("../assets/base.css"),
    include_str!("../assets/frame.css"),
    include_str!("../assets/parts.css"),
    include_str!("../assets/timeline.css"),
);
const ASSETS: [(&str, &str, &str); 3] = [
    ("console.css", "text/css; charset=utf-8", STYLE),
    ("console.js", "text/javascript; charset=utf-8", include_str!("../assets/console.js")),
    ("icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

/// Goes in each asset's address, so that browsers may keep them and still see an upgrade.
pub fn version() -> u64 {
    static VERSION: LazyLock<u64> =
        LazyLock::new(|| BuildHasherDefault::<DefaultHasher>::new().hash_one(ASSETS));
    *VERSION
}

pub async fn serve(Path(wanted): Path<String>) -> Response {
    match ASSETS.into_iter().find(|(name, ..)| *name == wanted) {
        Some((_, kind, text)) => {
            ([(CONTENT_TYPE, kind), (CACHE_CONTROL, "max-age=3600")], text).into_response()
        }
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
