//! An issuer of JWTs that serves its keys as the Kubernetes API server does: over HTTPS with a
//! private CA, and only to the bearer of a token.

use std::sync::Arc;

use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use parking_lot::Mutex;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::*;

pub const BEARER: &str = "the-token-of-the-plane";

pub struct Key {
    header: Header,
    private: EncodingKey,
}

impl Key {
    pub fn new(id: &str, algorithm: Algorithm) -> Self {
        let kind = match algorithm {
            Algorithm::RS256 => ["RSA", "-pkeyopt", "rsa_keygen_bits:2048"],
            _ => ["EC", "-pkeyopt", "ec_paramgen_curve:P-256"],
        };
        let mut openssl = std::process::Command::new("openssl");
        let pem = openssl.args(["genpkey", "-algorithm"]).args(kind).output().unwrap().stdout;
        let private = match algorithm {
            Algorithm::RS256 => EncodingKey::from_rsa_pem(&pem),
            _ => EncodingKey::from_ec_pem(&pem),
        };
        let mut header = Header::new(algorithm);
        header.kid = Some(id.into());
        Self { header, private: private.unwrap() }
    }

    pub fn public(&self) -> Value {
        let key = Jwk::from_encoding_key(&self.private, self.header.alg).unwrap();
        with(&json!(key), json!({ "kid": self.header.kid, "use": "sig" }))
    }

    pub fn sign(&self, claims: &Value) -> String {
        jsonwebtoken::encode(&self.header, claims, &self.private).unwrap()
    }
}

#[derive(Default)]
pub struct State {
    pub keys: Vec<Value>,
    pub is_down: bool,
    pub fetches: usize,
}

#[derive(Clone)]
pub struct Issuer {
    pub url: String,
    pub state: Arc<Mutex<State>>,
}

impl Issuer {
    pub async fn start(certificates: &Path, key: &Key) -> Self {
        let cert = CertificateDer::from_pem_file(certificates.join("server.pem")).unwrap();
        let private = PrivateKeyDer::from_pem_file(certificates.join("server.key")).unwrap();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = rustls::ServerConfig::builder_with_provider(provider);
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let tls =
            TlsAcceptor::from(Arc::new(config.with_single_cert(vec![cert], private).unwrap()));

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let keys = vec![json!({ "kty": "of a later day" }), key.public()];
        let issuer = Self {
            url: format!("https://{}", listener.local_addr().unwrap()),
            state: Arc::new(Mutex::new(State { keys, ..State::default() })),
        };
        let served = issuer.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(served.clone().answer(tls.clone(), socket));
            }
        });
        issuer
    }

    async fn answer(self, tls: TlsAcceptor, socket: TcpStream) -> std::io::Result<()> {
        let (mut stream, mut head) = (BufReader::new(tls.accept(socket).await?), String::new());
        while stream.read_line(&mut head).await? > 2 {}
        let (status, body) = self.reply(&head);
        let reply = format!("HTTP/1.1 {status} \r\nconnection: close\r\n\r\n{body}");
        stream.write_all(reply.as_bytes()).await?;
        stream.shutdown().await
    }

    fn reply(&self, head: &str) -> (u16, Value) {
        let mut state = self.state.lock();
        match head.split(' ').nth(1) {
            _ if state.is_down => (503, json!({})),
            _ if !head.contains(&format!("Bearer {BEARER}\r\n")) => (401, json!({})),
            Some("/.well-known/openid-configuration") => (
                200,
                json!({ "issuer": self.url, "jwks_uri": format!("{}/openid/v1/jwks", self.url) }),
            ),
            Some("/openid/v1/jwks") => {
                state.fetches += 1;
                (200, json!({ "keys": state.keys }))
            }
            _ => (404, json!({})),
        }
    }
}
