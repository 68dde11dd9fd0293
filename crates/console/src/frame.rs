//! What surrounds every page: the way to the others, the kill switch, and the kills in force.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use fleetward_core::Refusal;
use fleetward_proto::Restriction;
use fleetward_server::Failure;
use fleetward_server::desk::Desk;

use crate::show::*;

/// More would push the page itself off a phone's screen.
const MOST_BANNERS: usize = 2;

pub type Shown<T = Page> = Result<T, Problem>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Fleet,
    Inbox,
    Budgets,
    Decisions,
    Detectors,
    Kill,
    Other,
}

/// Each with its address and its name, which is also its icon's.
const NAVIGATION: [(Section, &str, &str); 5] = [
    (Section::Fleet, "/", "Fleet"),
    (Section::Inbox, "/inbox", "Inbox"),
    (Section::Budgets, "/budgets", "Budgets"),
    (Section::Decisions, "/decisions", "Decisions"),
    (Section::Detectors, "/detectors", "Detectors"),
];

#[derive(Clone)]
pub struct Page {
    section: Section,
    title: String,
    content: String,
    status: StatusCode,
}

impl Page {
    pub fn of(section: Section, title: &str, content: &impl Template) -> Shown {
        let content = content.render().map_err(Problem::internal)?;
        Ok(Self { section, title: title.to_owned(), content, status: StatusCode::OK })
    }
}

/// It travels beside an empty response, for [`around`] to find.
impl IntoResponse for Page {
    fn into_response(self) -> Response {
        (self.status, axum::Extension(self)).into_response()
    }
}

#[derive(Template)]
#[template(path = "problem.html")]
pub struct Problem {
    status: StatusCode,
    reason: String,
}

impl Problem {
    pub fn internal(error: impl ToString) -> Self {
        Self { status: StatusCode::INTERNAL_SERVER_ERROR, reason: error.to_string() }
    }

    fn headline(&self) -> &'static str {
        match self.status {
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::FORBIDDEN => "Not allowed",
            StatusCode::CONFLICT => "That can no longer be done",
            status if status.is_server_error() => "The plane could not answer",
            _ => "That cannot be done",
        }
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        Self { status: failure.http_status(), reason: failure.0.reason }
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        Failure::from(refusal).into()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let (title, content) = (self.headline().to_owned(), self.render().unwrap_or_default());
        Page { section: Section::Other, title, content, status: self.status }.into_response()
    }
}

#[derive(Template)]
#[template(path = "frame.html")]
struct Frame<'a> {
    page: Page,
    desk: &'a Desk,
    has_session: bool,
    waiting: u64,
    stops: Vec<Restriction>,
}

impl Frame<'_> {
    fn navigation(&self) -> impl Iterator<Item = (&'static str, &'static str, bool)> {
        let current = self.page.section;
        NAVIGATION
            .into_iter()
            .map(move |(section, address, name)| (address, name, section == current))
    }

    fn banners(&self) -> &[Restriction] {
        // The kill switch's own pages list them.
        let shown = if self.page.section == Section::Kill { 0 } else { MOST_BANNERS };
        &self.stops[..self.stops.len().min(shown)]
    }

    fn more_stops(&self) -> usize {
        self.stops.len().saturating_sub(MOST_BANNERS) * usize::from(!self.banners().is_empty())
    }
}

/// Frames an answer that is a page. Redirects and downloads pass as they are.
pub async fn around(
    answer: impl Future<Output = Response>,
    desk: &Desk,
    has_session: bool,
) -> Response {
    let (mut response, waiting) = tokio::join!(answer, desk.waiting());
    let status = response.status();
    if status.is_client_error() && response.extensions().get::<Page>().is_none() {
        // An address or a form that could not be read.
        let said = axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap_or_default();
        response =
            Problem { status, reason: String::from_utf8_lossy(&said).into() }.into_response();
    }
    let Some(page) = response.extensions_mut().remove::<Page>() else { return response };
    let stops = desk.restrictions(|order| !order.automatic && order.stops());
    let waiting = waiting.into_iter().flatten().sum();
    html(status, &Frame { page, desk, has_session, waiting, stops })
}

pub fn html(status: StatusCode, document: &impl Template) -> Response {
    let rendered = document.render().or(Err(StatusCode::INTERNAL_SERVER_ERROR));
    rendered.map(|text| (status, Html(text))).into_response()
}
