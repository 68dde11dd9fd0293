//! The console over plain HTTP, for what depends on the back end. `tests/console` has a browser.

use reqwest::header::{CONTENT_TYPE, COOKIE, LOCATION, SET_COOKIE};
use reqwest::{Client, Method, RequestBuilder, redirect};

use super::Plane;

/// One person's session, which goes to each gateway in turn.
pub struct Console<'a> {
    plane: &'a Plane,
    http: Client,
    cookie: String,
}

impl<'a> Console<'a> {
    pub async fn sign_in(plane: &'a Plane, token: &str) -> Self {
        let http = Client::builder().no_proxy().redirect(redirect::Policy::none()).build().unwrap();
        let mut console = Self { plane, http, cookie: String::new() };
        let request = console.request(Method::POST, "/sign-in").body(format!("token={token}"));
        let response = request.send().await.unwrap();
        console.cookie =
            response.headers()[SET_COOKIE].to_str().unwrap().split(';').take(1).collect();
        console
    }

    /// The status, and where it leads or else what it says.
    pub async fn get(&self, path: &str) -> (u16, String) {
        answer(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, form: impl Into<reqwest::Body>) -> (u16, String) {
        answer(self.request(Method::POST, path).body(form)).await
    }

    /// The words of a page that must open.
    pub async fn page(&self, path: &str) -> String {
        let (status, html) = self.get(path).await;
        let between_tags = html.split('<').filter_map(|part| Some(part.split_once('>')?.1));
        let words = between_tags.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
        assert_eq!(status, 200, "{path}: {words}");
        words
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http
            .request(method, format!("{}{path}", self.plane.url()))
            .header("sec-fetch-site", "same-origin")
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .header(COOKIE, &self.cookie)
    }
}

async fn answer(request: RequestBuilder) -> (u16, String) {
    let response = request.send().await.unwrap();
    let status = response.status().as_u16();
    match response.headers().get(LOCATION) {
        Some(location) => (status, location.to_str().unwrap().to_owned()),
        None => (status, response.text().await.unwrap()),
    }
}
