//! TLS settings, from files: for our own port, and for calling remediators.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fleetward_backends::connect::{Identity, TlsFiles, read_pem};
use fleetward_proto::Timestamp;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::{CertificateError, RootCertStore, ServerConfig};
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};

use crate::StartError;

/// With a `client_ca`, only clients with a certificate from it get in.
pub(crate) fn server(own: &Identity, client_ca: Option<&Path>) -> Result<ServerConfig, StartError> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let clients = match client_ca {
        None => WebPkiClientVerifier::no_client_auth(),
        Some(file) => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(certificates(file)?);
            let verifier =
                WebPkiClientVerifier::builder_with_provider(Arc::new(roots), Arc::clone(&provider))
                    .build();
            verifier.map_err(|error| unusable(file, error))?
        }
    };
    let key = PrivateKeyDer::from_pem_slice(read_pem(&own.key, "PRIVATE KEY")?.as_bytes())
        // The parser's error may quote the file.
        .map_err(|_| unusable(&own.key, "its PEM is damaged"))?;
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| unusable(&own.cert, error))?
        .with_client_cert_verifier(clients)
        .with_single_cert(certificates(&own.cert)?, key)
        .map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => {
                unusable(&own.key, format_args!("it is not the key of {}", own.cert.display()))
            }
            other => unusable(&own.cert, other),
        })?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(config)
}

/// Where the remediator `name` is called. `files` are for an `https` address.
pub(crate) fn remediator(name: &str, url: &str, files: &TlsFiles) -> Result<Endpoint, StartError> {
    let refuse = |why: &str| StartError::Setup(format!("the remediator `{name}` {why}"));
    let endpoint = Endpoint::from_shared(url.to_owned()).ok();
    let endpoint = endpoint
        .filter(|endpoint| matches!(endpoint.uri().scheme_str(), Some("http" | "https")))
        .ok_or_else(|| refuse("needs an address such as http://host:port or https://host:port"))?;
    if endpoint.uri().scheme_str() == Some("http") {
        return Ok(endpoint);
    }
    let mut tls = match files.read_ca()? {
        Some(ca) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(ca)),
        None => ClientTlsConfig::new().with_native_roots(),
    };
    if let Some((cert, key)) = files.read_identity()? {
        tls = tls.identity(tonic::transport::Identity::from_pem(cert, key));
    }
    endpoint.tls_config(tls).map_err(|error| {
        refuse(&format!("has no TLS: {}", fleetward_core::text::root_cause(&error)))
    })
}

/// When the first certificate in a file ends.
pub(crate) fn expiry(file: &Path) -> Option<Timestamp> {
    let first = certificates(file).ok()?.into_iter().next()?;
    // rustls tells the date only in refusing a certificate, so it is asked about the year 20,000.
    let refusal = rustls::client::verify_server_cert_signed_by_trust_anchor(
        &ParsedCertificate::try_from(&first).ok()?,
        &RootCertStore::empty(),
        &[],
        UnixTime::since_unix_epoch(Duration::from_hours(18_030 * 365 * 24)),
        &[],
    );
    match refusal {
        Err(rustls::Error::InvalidCertificate(CertificateError::ExpiredContext {
            not_after,
            ..
        })) => Some(Timestamp::from_micros(0) + Duration::from_secs(not_after.as_secs())),
        _ => None,
    }
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, StartError> {
    let pem = read_pem(file, "CERTIFICATE")?;
    let all: Result<_, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    all.map_err(|_| unusable(file, "its PEM is damaged"))
}

fn unusable(file: &Path, why: impl std::fmt::Display) -> StartError {
    StartError::Setup(format!("{} cannot be used: {why}", file.display()))
}
