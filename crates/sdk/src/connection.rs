//! Finding the plane, and proving who is calling.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fmt, fs, io};

use fleetward_proto::DEFAULT_ADDRESS;
use fleetward_proto::gateway_client::GatewayClient;
use fleetward_proto::operator_client::OperatorClient;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity, Uri};

use crate::bearer::{Bearer, read};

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
    token: Option<Token>,
    data_folder: Option<PathBuf>,
    ca: Option<PathBuf>,
    /// With its key.
    client_cert: Option<(PathBuf, PathBuf)>,
}

#[derive(Clone)]
enum Token {
    Text(String),
    File(PathBuf),
}

/// In PEM.
#[derive(PartialEq)]
pub(crate) struct Certificates {
    ca: Option<String>,
    client: Option<(String, String)>,
}

/// A client cannot be set up. An unreachable plane is never the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectionError {
    #[error("`{url}` is not an address such as http://{DEFAULT_ADDRESS}")]
    Url { url: String },
    #[error("TLS cannot be set up for {url}: {why}")]
    Tls { url: String, why: String },
    #[error("cannot read {}", path.display())]
    File { path: PathBuf, source: io::Error },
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
    /// Follows `FLEETWARD_URL`, `FLEETWARD_TOKEN` or else `FLEETWARD_TOKEN_FILE`, `FLEETWARD_CA`,
    /// `FLEETWARD_CLIENT_CERT` and `FLEETWARD_CLIENT_KEY`.
    pub fn from_env() -> Self {
        let url = variable("FLEETWARD_URL").unwrap_or_else(|| DEFAULT_ADDRESS.to_owned());
        let token = variable("FLEETWARD_TOKEN").map(Token::Text);
        Self {
            token: token.or(path_in("FLEETWARD_TOKEN_FILE").map(Token::File)),
            ca: path_in("FLEETWARD_CA"),
            client_cert: path_in("FLEETWARD_CLIENT_CERT")
                .map(|cert| (cert.clone(), path_in("FLEETWARD_CLIENT_KEY").unwrap_or(cert))),
            ..Self::new(url)
        }
    }

    /// `url` is `https://host:port`, `http://host:port`, or just `host:port` for the latter.
    pub fn new(url: impl fmt::Display) -> Self {
        let url = url.to_string();
        let url = if url.contains("://") { url } else { format!("http://{url}") };
        Self { url, token: None, data_folder: None, ca: None, client_cert: None }
    }

    #[must_use]
    pub fn with_url(self, url: impl fmt::Display) -> Self {
        Self { url: Self::new(url).url, ..self }
    }

    #[must_use]
    pub fn with_token(self, token: impl Into<String>) -> Self {
        Self { token: Some(Token::Text(token.into())), ..self }
    }

    /// For a token that is renewed, such as a service account's. Each call reads the file.
    #[must_use]
    pub fn with_token_file(self, file: impl Into<PathBuf>) -> Self {
        Self { token: Some(Token::File(file.into())), ..self }
    }

    /// Trusts the certificates in this PEM file, in place of the system's.
    #[must_use]
    pub fn with_ca(self, file: impl Into<PathBuf>) -> Self {
        Self { ca: Some(file.into()), ..self }
    }

    /// For a plane that asks for a certificate. Both are PEM files, and may be the same one.
    #[must_use]
    pub fn with_client_cert(self, cert: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        Self { client_cert: Some((cert.into(), key.into())), ..self }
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
        let bearer = self.bearer(&uri, token_file)?;
        let channel = self
            .endpoint(uri)?
            .tcp_nodelay(true)
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(KEEPALIVE)
            .keep_alive_timeout(KEEPALIVE)
            .connect_lazy();
        Ok(InterceptedService::new(channel, bearer))
    }

    fn endpoint(&self, uri: Uri) -> Result<Endpoint, ConnectionError> {
        if uri.scheme_str() != Some("https") {
            // Whoever gives certificates counts on TLS, and the token must not go out without it.
            if self.ca.is_some() || self.client_cert.is_some() {
                return Err(self.no_tls("certificates are given, so it must start with https://"));
            }
            return Ok(uri.into());
        }
        let Certificates { ca, client } = self.certificates()?;
        let mut tls = match ca {
            Some(ca) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(ca)),
            None => ClientTlsConfig::new().with_native_roots(),
        };
        if let Some((cert, key)) = client {
            tls = tls.identity(Identity::from_pem(cert, key));
        }
        Endpoint::from(uri)
            .tls_config(tls)
            .map_err(|error| self.no_tls(std::error::Error::source(&error).unwrap_or(&error)))
    }

    /// As the files are now.
    pub(crate) fn certificates(&self) -> Result<Certificates, ConnectionError> {
        let pem = |file: &PathBuf, label: &str| match read(file)? {
            text if text.contains(&format!("{label}-----")) => Ok(text),
            _ => Err(self.no_tls(format_args!("{} holds no {label} in PEM", file.display()))),
        };
        let client = self.client_cert.as_ref().map(|(cert, key)| {
            Ok::<_, ConnectionError>((pem(cert, "CERTIFICATE")?, pem(key, "PRIVATE KEY")?))
        });
        let ca = self.ca.as_ref().map(|ca| pem(ca, "CERTIFICATE"));
        Ok(Certificates { ca: ca.transpose()?, client: client.transpose()? })
    }

    pub(crate) fn has_token_file(&self) -> bool {
        matches!(self.token, Some(Token::File(_)))
    }

    fn no_tls(&self, why: impl fmt::Display) -> ConnectionError {
        ConnectionError::Tls { url: self.url.clone(), why: why.to_string() }
    }

    fn uri(&self) -> Result<Uri, ConnectionError> {
        let uri = self.url.parse::<Uri>().ok().filter(|uri| uri.host() != Some(""));
        uri.filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")))
            .ok_or_else(|| ConnectionError::Url { url: self.url.clone() })
    }

    fn bearer(&self, uri: &Uri, file: &str) -> Result<Bearer, ConnectionError> {
        match &self.token {
            Some(Token::Text(token)) => Bearer::new(token),
            Some(Token::File(file)) => Bearer::following(file),
            None if is_loopback(uri) => {
                let path = self.data_folder.clone().unwrap_or_else(data_folder).join(file);
                let token = fs::read_to_string(&path);
                Bearer::new(&token.map_err(|source| ConnectionError::TokenFile { path, source })?)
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

/// Where a plane on this machine keeps its data and first tokens: `FLEETWARD_DATA`, or else
/// `fleetward` in the user's local data folder.
pub fn data_folder() -> PathBuf {
    path_in("FLEETWARD_DATA").unwrap_or_else(|| {
        let local = if cfg!(windows) {
            path_in("LOCALAPPDATA")
        } else if cfg!(target_os = "macos") {
            env::home_dir().map(|home| home.join("Library/Application Support"))
        } else {
            path_in("XDG_DATA_HOME").or_else(|| Some(env::home_dir()?.join(".local/share")))
        };
        local.unwrap_or_default().join("fleetward")
    })
}

fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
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
    use tonic::service::Interceptor;

    use super::*;

    fn sent_by(bearer: &mut Bearer) -> String {
        let request = bearer.call(tonic::Request::new(())).unwrap();
        request.metadata().get("authorization").unwrap().to_str().unwrap().replace("Bearer ", "")
    }

    fn token(connection: &Connection) -> Result<String, ConnectionError> {
        Ok(sent_by(&mut connection.bearer(&connection.uri()?, "agent.token")?))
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
    fn a_token_file_is_followed_and_its_last_token_outlasts_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "first").unwrap();
        let mut bearer = Bearer::following(file.path()).unwrap();
        fs::write(&file, "\u{feff}second\r\n").unwrap();
        assert_eq!(sent_by(&mut bearer), "second");
        fs::write(&file, "").unwrap();
        assert_eq!(sent_by(&mut bearer), "second");
    }

    #[test]
    fn an_unusable_address_is_an_error() {
        let plain = Connection::new("127.0.0.1:1").with_token("secret").with_ca("ca.pem");
        assert!(matches!(plain.gateway(), Err(ConnectionError::Tls { .. })));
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
