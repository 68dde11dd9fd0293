//! Finding the plane, and proving who is calling.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fmt, fs, io};

use fleetward_proto::DEFAULT_ADDRESS;
use fleetward_proto::gateway_client::GatewayClient;
use fleetward_proto::operator_client::OperatorClient;
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, Endpoint, Uri};
use tonic::{Request, Status};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const KEEPALIVE: Duration = Duration::from_secs(10);
/// A page of a timeline can be far larger than tonic's default of 4 MiB.
const MAX_RESPONSE_BYTES: usize = 1 << 30;

/// A client for what agents call.
pub type Gateway = GatewayClient<InterceptedService<Channel, Bearer>>;
/// A client for what people and their scripts call.
pub type Operator = OperatorClient<InterceptedService<Channel, Bearer>>;

/// Where the plane is, and as whom to call it.
///
/// With no token, one is read from the [data folder](data_folder), but only for a plane on this
/// machine: a token that was never given is never sent anywhere else.
#[derive(Clone)]
pub struct Connection {
    url: String,
    token: Option<String>,
    data_folder: Option<PathBuf>,
}

/// A client cannot be set up. An unreachable plane is never the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectionError {
    #[error("`{url}` is not an address such as http://{DEFAULT_ADDRESS}")]
    Url { url: String },
    #[error("`{url}` needs TLS, which this client does not speak; use http:// or a local proxy")]
    Tls { url: String },
    #[error("no token for {url}; set FLEETWARD_TOKEN")]
    NoToken { url: String },
    #[error(
        "cannot read a token from {}; start `fleetward serve`, or set FLEETWARD_DATA or FLEETWARD_TOKEN",
        path.display()
    )]
    TokenFile { path: PathBuf, source: io::Error },
    #[error("the token is empty or has characters that no token has")]
    Token,
    #[error("cannot start the client's thread")]
    Thread(#[source] io::Error),
}

impl Connection {
    /// Follows `FLEETWARD_URL` and `FLEETWARD_TOKEN`.
    pub fn from_env() -> Self {
        let url = variable("FLEETWARD_URL").unwrap_or_else(|| DEFAULT_ADDRESS.to_owned());
        Self { token: variable("FLEETWARD_TOKEN"), ..Self::new(url) }
    }

    /// `url` is `http://host:port`, or just `host:port`.
    pub fn new(url: impl fmt::Display) -> Self {
        let url = url.to_string();
        let url = if url.contains("://") { url } else { format!("http://{url}") };
        Self { url, token: None, data_folder: None }
    }

    #[must_use]
    pub fn with_url(self, url: impl fmt::Display) -> Self {
        Self { url: Self::new(url).url, ..self }
    }

    #[must_use]
    pub fn with_token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Looks for tokens here instead of in [`data_folder`].
    #[must_use]
    pub fn with_data_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { data_folder: Some(folder.into()), ..self }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Falls back on `agent.token`. The client connects on its first call, and its clones share
    /// that connection. Must be called within a tokio runtime.
    pub fn gateway(&self) -> Result<Gateway, ConnectionError> {
        let service = self.service("agent.token")?;
        Ok(GatewayClient::new(service).max_decoding_message_size(MAX_RESPONSE_BYTES))
    }

    /// As [`Self::gateway`], but falls back on `admin.token`.
    pub fn operator(&self) -> Result<Operator, ConnectionError> {
        let service = self.service("admin.token")?;
        Ok(OperatorClient::new(service).max_decoding_message_size(MAX_RESPONSE_BYTES))
    }

    fn service(
        &self,
        token_file: &str,
    ) -> Result<InterceptedService<Channel, Bearer>, ConnectionError> {
        let uri = self.uri()?;
        let bearer = Bearer::new(&self.token(&uri, token_file)?)?;
        let channel = Endpoint::from(uri)
            .tcp_nodelay(true)
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(KEEPALIVE)
            .keep_alive_timeout(KEEPALIVE)
            .connect_lazy();
        Ok(InterceptedService::new(channel, bearer))
    }

    fn uri(&self) -> Result<Uri, ConnectionError> {
        let url = self.url.clone();
        match self.url.parse::<Uri>() {
            Ok(uri) if uri.scheme_str() == Some("https") => Err(ConnectionError::Tls { url }),
            Ok(uri) if uri.scheme_str() == Some("http") && uri.host() != Some("") => Ok(uri),
            _ => Err(ConnectionError::Url { url }),
        }
    }

    fn token(&self, uri: &Uri, file: &str) -> Result<String, ConnectionError> {
        match &self.token {
            Some(token) => Ok(token.clone()),
            None if is_loopback(uri) => {
                let path = self.data_folder.clone().unwrap_or_else(data_folder).join(file);
                fs::read_to_string(&path)
                    .map_err(|source| ConnectionError::TokenFile { path, source })
            }
            None => Err(ConnectionError::NoToken { url: self.url.clone() }),
        }
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").field("url", &self.url).finish_non_exhaustive()
    }
}

/// Adds the token to every call.
#[derive(Clone, Debug)]
pub struct Bearer(AsciiMetadataValue);

impl Bearer {
    fn new(token: &str) -> Result<Self, ConnectionError> {
        let token = token.trim();
        if token.is_empty() || !token.is_ascii() {
            return Err(ConnectionError::Token);
        }
        let mut value: AsciiMetadataValue =
            format!("Bearer {token}").parse().map_err(|_| ConnectionError::Token)?;
        value.set_sensitive(true);
        Ok(Self(value))
    }
}

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert("authorization", self.0.clone());
        Ok(request)
    }
}

/// Where a plane on this machine keeps its data and first tokens: `FLEETWARD_DATA`, or else
/// `fleetward` in the user's local data folder.
pub fn data_folder() -> PathBuf {
    let folder = |name| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
    folder("FLEETWARD_DATA").unwrap_or_else(|| {
        let local = if cfg!(windows) {
            folder("LOCALAPPDATA")
        } else if cfg!(target_os = "macos") {
            env::home_dir().map(|home| home.join("Library/Application Support"))
        } else {
            folder("XDG_DATA_HOME").or_else(|| Some(env::home_dir()?.join(".local/share")))
        };
        local.unwrap_or_default().join("fleetward")
    })
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_loopback(uri: &Uri) -> bool {
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn token(connection: &Connection) -> Result<String, ConnectionError> {
        connection.token(&connection.uri()?, "agent.token")
    }

    #[test]
    fn a_stored_token_goes_only_to_this_machine() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("agent.token"), "stored").unwrap();
        let to = |url| Connection::new(url).with_data_folder(folder.path());

        for url in ["127.0.0.1:1", "http://localhost:1", "[::1]:1"] {
            assert_eq!(token(&to(url)).unwrap(), "stored");
        }
        for url in ["plane.example:1", "127.0.0.1.example:1", "http://localhost@plane.example"] {
            assert!(matches!(token(&to(url)), Err(ConnectionError::NoToken { .. })), "{url}");
        }
        assert_eq!(token(&to("127.0.0.1:1").with_token("given")).unwrap(), "given");
    }

    #[test]
    fn an_unusable_address_is_an_error() {
        assert!(matches!(Connection::new("https://a").uri(), Err(ConnectionError::Tls { .. })));
        for url in ["", "ftp://a", "two words", ":7420"] {
            assert!(
                matches!(Connection::new(url).uri(), Err(ConnectionError::Url { .. })),
                "{url}"
            );
        }
    }

    #[test]
    fn the_token_is_never_printed() {
        let connection = Connection::new("a:1").with_token("secret");
        assert!(!format!("{connection:?} {:?}", Bearer::new("secret")).contains("secret"));
    }
}
