//! Posts letters. What it says of a failure is stored and logged, so it quotes no URL and no answer.

use std::time::Duration;

use fleetward_core::text::root_cause;
use fleetward_proto::Timestamp;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Response, redirect};
use tokio::sync::OnceCell;

use super::Letter;

/// One wrong header must not mute a receiver for days.
const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(1);

#[derive(Default)]
pub(crate) struct Courier {
    /// Made on first use, since that reads the system's certificates.
    client: OnceCell<Client>,
}

pub(crate) struct Undelivered {
    pub(crate) why: String,
    /// The receiver has asked to be left alone until then.
    pub(crate) retry_at: Option<Timestamp>,
}

impl From<String> for Undelivered {
    fn from(why: String) -> Self {
        Self { why, retry_at: None }
    }
}

impl Courier {
    pub(crate) async fn send(&self, letter: Letter, deadline: Duration) -> Result<(), Undelivered> {
        let response = self.post(letter, deadline).await?;
        if response.status().is_success() {
            return Ok(());
        }
        let why = format!("it answered {}", response.status());
        Err(Undelivered { why, retry_at: asked_to_wait(&response) })
    }

    /// The response, whatever its status.
    pub(crate) async fn post(
        &self,
        letter: Letter,
        deadline: Duration,
    ) -> Result<Response, String> {
        let Letter { url, token, headers, body } = letter;
        let host = url.host_str().unwrap_or_default().to_owned();
        let failed = |error| explain(error, &host);
        // A redirect would take the secrets in the body to somewhere that nobody configured.
        let build = async || {
            let agent = concat!("fleetward/", env!("CARGO_PKG_VERSION"));
            Client::builder().redirect(redirect::Policy::none()).user_agent(agent).build()
        };
        let client = self.client.get_or_try_init(build).await.map_err(failed)?;

        let mut request =
            client.post(url).timeout(deadline).header(CONTENT_TYPE, "application/json");
        for (name, value) in headers {
            request = request.header(name, value);
        }
        if let Some(token) = token {
            request = request.bearer_auth(token);
        }
        request.body(body).send().await.map_err(failed)
    }
}

/// Until when. The providers of models also say it in milliseconds.
pub(crate) fn asked_to_wait(response: &Response) -> Option<Timestamp> {
    let (header, now) = (|name| response.headers().get(name)?.to_str().ok(), Timestamp::now());
    match header("retry-after-ms").and_then(|millis| millis.trim().parse().ok()) {
        Some(millis) => Some(now + Duration::from_millis(millis).min(LONGEST_RETRY_AFTER)),
        None => retry_at(header("retry-after")?, now),
    }
}

fn explain(error: reqwest::Error, host: &str) -> String {
    if error.is_timeout() {
        return "it did not answer in time".to_owned();
    }
    let cause = root_cause(&error.without_url());
    // Errors about certificates name the host, which for some services is the secret.
    format!("it cannot be reached: {}", cause.replace(host, "its host"))
}

/// `Retry-After` is a number of seconds or a date.
fn retry_at(header: &str, now: Timestamp) -> Option<Timestamp> {
    let wait = match header.trim().parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => {
            let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header).ok()?;
            Timestamp::from(date).since(now)
        }
    };
    Some(now + wait.min(LONGEST_RETRY_AFTER))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_read_in_both_forms_and_capped() {
        let now = Timestamp::from("2027-01-02T03:00:00Z".parse::<jiff::Timestamp>().unwrap());
        let wait = |header| retry_at(header, now).map(|at| at.since(now).as_secs());
        assert_eq!(wait("30"), Some(30));
        assert_eq!(wait("Sat, 02 Jan 2027 03:02:00 GMT"), Some(120));
        assert_eq!(wait("999999999"), Some(3600));
        assert_eq!(wait("soon"), None);
    }
}
