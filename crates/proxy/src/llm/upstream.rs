//! Where requests go, and the connections to there.

use std::sync::LazyLock;
use std::time::Duration;

use axum::body::Body;
use fleetward_core::text::root_cause;
use http::uri::Scheme;
use http::{HeaderValue, Request, Response, Uri};
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use miette::{Report, miette};

use super::halt::{Halt, Style};

const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
const KEEPALIVE: Duration = Duration::from_secs(30);
/// Under the five seconds after which uvicorn and Node close theirs, perhaps under a request.
const IDLE_CONNECTION: Duration = Duration::from_secs(4);

/// The name, the route, the default base URL and the style of each provider that is built in.
const PROVIDERS: [(&str, &str, &str, Style); 3] = [
    ("openai", "/openai/v1", "https://api.openai.com/v1", Style::OpenAi),
    ("anthropic", "/anthropic", "https://api.anthropic.com", Style::Anthropic),
    ("google", "/google", "https://generativelanguage.googleapis.com", Style::Google),
];

pub struct Upstream {
    pub(super) name: String,
    /// Ours. What follows it is put after `base`.
    pub(super) route: String,
    pub(super) base: String,
    pub(super) style: Style,
    /// For callers that bring none.
    pub(super) key: Option<String>,
}

impl Upstream {
    /// The providers that are built in, and the compatible servers in `more`, by name and base URL.
    /// `setting` gives the value of an environment variable.
    pub fn all<E: From<Report>>(
        more: &[(String, String)],
        setting: impl Fn(&str) -> Result<Option<String>, E>,
    ) -> Result<Vec<Self>, E> {
        let variable = |name: &str, what: &str| {
            format!("FLEETWARD_{}_{what}", name.to_uppercase().replace('-', "_"))
        };
        let mut built_in = Vec::new();
        for (name, route, base, style) in PROVIDERS {
            let base = setting(&variable(name, "URL"))?.unwrap_or_else(|| base.to_owned());
            built_in.push((name.to_owned(), route.to_owned(), base, style));
        }
        let added = more.iter().map(|(name, base)| {
            (name.clone(), format!("/upstreams/{name}/v1"), base.clone(), Style::OpenAi)
        });
        let mut all = Vec::<Self>::new();
        for (name, route, base, style) in built_in.into_iter().chain(added) {
            let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
            if name.is_empty()
                || !name.chars().all(is_plain)
                || all.iter().any(|it| it.name == name)
            {
                return Err(miette!(
                    "the upstream `{name}` needs a name of its own, of a-z, 0-9 and -"
                )
                .into());
            }
            let base = base.trim().trim_end_matches('/').to_owned();
            if !is_base_url(&base) {
                return Err(miette!("the URL of the upstream `{name}` must be like https://HOST/PATH, with no user or query").into());
            }
            let key_variable = variable(&name, "API_KEY");
            let key = setting(&key_variable)?;
            if key.as_deref().is_some_and(|key| HeaderValue::from_str(key).is_err()) {
                return Err(
                    miette!("{key_variable} has a character that no header can hold").into()
                );
            }
            all.push(Self { name, route, base, style, key });
        }
        Ok(all)
    }
}

fn is_base_url(base: &str) -> bool {
    let is_web = |uri: Uri| matches!(uri.scheme_str(), Some("http" | "https"));
    !base.contains(['@', '?', '#']) && base.parse().is_ok_and(is_web)
}

type SecureClient = Client<HttpsConnector<HttpConnector>, Body>;

/// HTTP/1.1 only: over HTTP/2, streams past a provider's limit for one connection would queue.
pub(super) struct Connections {
    plain: Client<HttpConnector, Body>,
    /// Made on first use, so a plane that proxies nothing needs no root certificates.
    secure: LazyLock<Result<SecureClient, String>>,
}

impl Default for Connections {
    fn default() -> Self {
        let secure = || {
            let roots = HttpsConnectorBuilder::new()
                .with_provider_and_platform_verifier(rustls::crypto::aws_lc_rs::default_provider());
            let tls = roots.map_err(|error| error.to_string())?.https_only().enable_http1();
            Ok(pooled(tls.wrap_connector(tcp())))
        };
        Self { plain: pooled(tcp()), secure: LazyLock::new(secure) }
    }
}

impl Connections {
    pub(super) async fn send(&self, request: Request<Body>) -> Result<Response<Incoming>, Halt> {
        let unreachable =
            |why: &str| Halt::upstream(format!("the provider cannot be reached: {why}"));
        let sent = if request.uri().scheme() == Some(&Scheme::HTTPS) {
            self.secure.as_ref().map_err(|why| unreachable(why))?.request(request)
        } else {
            self.plain.request(request)
        };
        let response = sent.await.map_err(|error| unreachable(&root_cause(&error)))?;
        // A client would follow it past the proxy, and take our token along.
        if response.status().is_redirection() && response.headers().contains_key("location") {
            return Err(Halt::upstream("the provider answered with a redirect; check its URL"));
        }
        Ok(response)
    }
}

fn tcp() -> HttpConnector {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_DEADLINE));
    tcp.set_keepalive(Some(KEEPALIVE));
    tcp
}

fn pooled<C: Connect + Clone>(connector: C) -> Client<C, Body> {
    Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE_CONNECTION)
        .build(connector)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_upstream_is_named_and_its_url_is_not_shown() {
        let error = |name: &str, url: &str| {
            Upstream::all(&[(name.into(), url.into())], |_| Ok(None))
                .err()
                .map(|error: Report| error.to_string())
        };
        assert_eq!(error("local", " http://127.0.0.1:8000/v1/ "), None);
        for url in ["127.0.0.1:8000", "http://me:secret@127.0.0.1", "http://127.0.0.1?key=secret"] {
            assert!(
                error("local", url)
                    .is_some_and(|it| it.contains("`local`") && !it.contains("secret"))
            );
        }
        for name in ["openai", "{any}", ""] {
            assert!(error(name, "http://127.0.0.1").is_some());
        }
    }
}
