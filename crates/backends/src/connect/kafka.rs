use std::str::FromStr;
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaErrorCode as Code;
use rdkafka::{ClientConfig, ClientContext};

use super::TlsFiles;
use crate::{Cluster, Error, Result};

const GREETING_ROUNDS: u32 = 40;
const GREETING_ROUND: Duration = Duration::from_millis(250);
const SILENCE: &str = "no broker answered; one that speaks TLS needs --kafka-tls";

#[derive(Clone, Default)]
pub struct KafkaAccess {
    /// `None` is plain text. With no CA, the system's are trusted.
    pub tls: Option<TlsFiles>,
    pub sasl: Option<Sasl>,
}

#[derive(Clone)]
pub struct Sasl {
    pub mechanism: Mechanism,
    pub username: String,
    pub password: String,
}

#[derive(Clone, Copy, Debug)]
pub struct Mechanism(&'static str);

impl FromStr for Mechanism {
    type Err = &'static str;

    fn from_str(written: &str) -> Result<Self, Self::Err> {
        let mut known = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"].into_iter();
        let found = known.find(|name| name.eq_ignore_ascii_case(written.trim()));
        found.map(Self).ok_or("the mechanisms are plain, scram-sha-256 and scram-sha-512")
    }
}

/// What every client of the brokers starts from.
pub(crate) fn settings(cluster: &Cluster) -> Result<ClientConfig> {
    let KafkaAccess { tls, sasl } = &cluster.access.kafka;
    let protocol = match (tls, sasl) {
        (None, None) => "plaintext",
        (Some(_), None) => "ssl",
        (None, Some(_)) => "sasl_plaintext",
        (Some(_), Some(_)) => "sasl_ssl",
    };
    let mut settings = ClientConfig::new();
    settings.set("bootstrap.servers", &cluster.kafka).set("security.protocol", protocol);
    if let Some(tls) = tls {
        match tls.read_ca()? {
            Some(ca) => settings.set("ssl.ca.pem", ca),
            // OpenSSL is built in, and does not know where this system keeps its certificates.
            None => settings.set("ssl.ca.location", "probe"),
        };
        if let Some((cert, key)) = tls.read_identity()? {
            settings.set("ssl.certificate.pem", cert).set("ssl.key.pem", key);
        }
    }
    if let Some(Sasl { mechanism, username, password }) = sasl {
        // The library's own refusal would quote the password.
        if password.contains('\0') {
            return Err(Error::Setup("the Kafka password has a NUL character".into()));
        }
        settings
            .set("sasl.mechanism", mechanism.0)
            .set("sasl.username", username)
            .set("sasl.password", password);
    }
    Ok(settings)
}

/// Makes first contact. Clients retry a refused password or certificate for ever, and their calls
/// report no more than a timeout, so this is where the cause is learnt.
pub(crate) async fn greet(settings: &ClientConfig) -> Result<()> {
    let client: BaseConsumer<Complaint> = settings.create_with_context(Complaint::default())?;
    let greeting = move || {
        for _ in 0..GREETING_ROUNDS {
            if client.client().fetch_cluster_id(GREETING_ROUND).is_some() {
                return Ok(());
            }
            while client.poll(Duration::from_millis(10)).is_some() {}
            if let Some((Code::Authentication | Code::SSL, why)) = &*client.context().0.lock() {
                return Err(Error::Setup(format!("Kafka cannot be entered: {why}")));
            }
        }
        let why = client.context().0.lock().take().map(|(_, why)| why);
        Err(Error::Unreachable("Kafka", why.unwrap_or_else(|| SILENCE.into())))
    };
    tokio::task::spawn_blocking(greeting).await.map_err(|_| Error::Closed)?
}

/// The most telling error so far.
#[derive(Default)]
struct Complaint(Mutex<Option<(Code, String)>>);

impl ClientContext for Complaint {
    fn log(&self, _: RDKafkaLogLevel, _: &str, _: &str) {}

    fn error(&self, error: KafkaError, reason: &str) {
        // A broker that is going down also cuts handshakes short, and that will pass.
        let was_cut = ["Disconnected", "reset by peer", "eof"].iter().any(|it| reason.contains(it));
        match error.rdkafka_error_code() {
            None | Some(Code::AllBrokersDown) => {}
            Some(_) if was_cut => {
                self.0.lock().get_or_insert((Code::BrokerTransportFailure, reason.to_owned()));
            }
            Some(code) => *self.0.lock() = Some((code, reason.to_owned())),
        }
    }
}

impl ConsumerContext for Complaint {}
