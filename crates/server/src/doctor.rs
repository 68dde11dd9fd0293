//! What `fleetward doctor` finds out about a replica's settings, without starting one.

use std::path::Path;
use std::time::Duration;

use fleetward_backends::doctor::{self, Examination};
pub use fleetward_backends::doctor::{Diagnosis, Health};
use fleetward_backends::keys::{self, KeySource};
use fleetward_proto::Timestamp;

use crate::{Location, Options, jwt, replica, tls};

const RENEW_BEFORE: Duration = Duration::from_hours(7 * 24);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn examine(options: &Options) -> Vec<Diagnosis> {
    let mut exam = Examination::of("plane");
    let config = replica::load_config(options);
    match &config {
        Ok(config) => exam.pass("configuration", format_args!("version {}", config.version)),
        Err(error) => exam.fail("configuration", error, "mend the file; see `config check`"),
    }
    examine_port(&mut exam, options);
    examine_ledger_key(&mut exam, options);
    if let Some(file) = &options.security.issuers {
        examine_issuers(&mut exam, file).await;
    }
    examine_remediators(&mut exam, options).await;
    let mut diagnoses = exam.diagnoses;
    if let Location::Cluster(cluster) = &options.location {
        let idle_run = config.unwrap_or_default().limits.idle_run.0;
        diagnoses.extend(doctor::examine(cluster, idle_run).await);
    }
    diagnoses
}

fn examine_port(exam: &mut Examination, options: &Options) {
    let files = &options.security.tls;
    let Some(own) = &files.identity else {
        if options.listen.ip().is_loopback() {
            return exam.pass("tls", "not needed on this machine");
        }
        let mend = "give --tls-cert and --tls-key, unless a mesh encrypts the connections";
        return exam.warn("tls", "tokens and events cross the network in plain text", mend);
    };
    if let Err(error) = tls::server(own, files.ca.as_deref()) {
        return exam.fail("tls", error, "give a certificate and its key, in PEM");
    }
    let (now, mend) = (Timestamp::now(), "replace the files; a running plane takes them up");
    match tls::expiry(&own.cert) {
        Some(end) if end <= now => {
            exam.fail("tls", format!("the certificate ended at {end}"), mend)
        }
        Some(end) if end < now + RENEW_BEFORE => {
            exam.warn("tls", format!("the certificate ends at {end}"), mend)
        }
        Some(end) => exam.pass("tls", format!("the certificate ends at {end}")),
        None => exam.warn("tls", "the certificate's end cannot be read", mend),
    }
}

fn examine_ledger_key(exam: &mut Examination, options: &Options) {
    let mend = "make one with `fleetward ledger keys create`, and give it to every replica";
    match (keys::read_given(&options.ledger_key), &options.location) {
        (Err(error), _) => exam.fail("ledger_key", error, mend),
        (Ok(Some(id)), _) => exam.pass("ledger_key", format_args!("it signs with {id}")),
        (Ok(None), Location::Embedded(_)) => exam.pass("ledger_key", "kept in the data folder"),
        (Ok(None), Location::Cluster(_)) => {
            let until = match options.ledger_key {
                KeySource::Vouched { .. } => "once FLEETWARD_ADMIN_TOKEN changes",
                _ => "unless the replicas share a data folder",
            };
            exam.warn(
                "ledger_key",
                format!("none is given, so `ledger verify` fails {until}"),
                mend,
            )
        }
    }
}

async fn examine_issuers(exam: &mut Examination, file: &Path) {
    let issuers = match jwt::settings::read(file, &[]) {
        Ok(issuers) => issuers,
        Err(error) => return exam.fail("issuers", error, "mend the file"),
    };
    let mend = "check its `issuer`, `jwks_url`, `ca_file` and `bearer_file`";
    for issuer in issuers {
        let name = &issuer.name;
        match issuer.keys.refresh().await {
            Ok(0) => exam.fail("issuers", format!("{name} has no public key for signatures"), mend),
            Ok(keys) => exam.pass("issuers", format!("keys of {name}: {keys}")),
            Err(why) => exam.fail("issuers", format!("{name}: {why}"), mend),
        }
    }
}

async fn examine_remediators(exam: &mut Examination, options: &Options) {
    let mend = "start it, or check --remediator and --remediator-ca";
    for (name, url) in &options.remediators {
        let endpoint = match tls::remediator(name, url, &options.security.remediator_tls) {
            Ok(endpoint) => endpoint,
            Err(error) => {
                exam.fail("remediators", error, mend);
                continue;
            }
        };
        match tokio::time::timeout(CONNECT_TIMEOUT, endpoint.connect()).await {
            Ok(Ok(_)) => exam.pass("remediators", format!("{name} takes connections")),
            Ok(Err(error)) => exam.fail(
                "remediators",
                format!("{name}: {}", fleetward_core::text::root_cause(&error)),
                mend,
            ),
            Err(_) => exam.fail("remediators", format!("{name} did not answer in time"), mend),
        }
    }
}
