//! Looks at each service for settings that would break the plane's promises. It changes nothing.

mod kafka;
mod postgres;
mod redis;

use std::fmt::Display;
use std::net::IpAddr;
use std::time::Duration;

use serde::Serialize;

use crate::{Cluster, Error, Result};

/// For all the questions to one service.
const PATIENCE: Duration = Duration::from_secs(45);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Ok,
    /// It works today, and a fault or an intruder could make it fail.
    Warning,
    /// It does not work, or can lose what was acknowledged.
    Failure,
}

#[derive(Debug, Serialize)]
pub struct Diagnosis {
    pub subject: &'static str,
    pub check: &'static str,
    pub health: Health,
    pub found: String,
    /// Empty if all is well.
    pub mend: String,
}

/// What has been found about one subject.
pub struct Examination {
    subject: &'static str,
    pub diagnoses: Vec<Diagnosis>,
}

impl Examination {
    pub fn of(subject: &'static str) -> Self {
        Self { subject, diagnoses: Vec::new() }
    }

    pub fn pass(&mut self, check: &'static str, found: impl Display) {
        self.note(check, Health::Ok, found, "");
    }

    pub fn warn(&mut self, check: &'static str, found: impl Display, mend: impl Display) {
        self.note(check, Health::Warning, found, mend);
    }

    pub fn fail(&mut self, check: &'static str, found: impl Display, mend: impl Display) {
        self.note(check, Health::Failure, found, mend);
    }

    fn note(
        &mut self,
        check: &'static str,
        health: Health,
        found: impl Display,
        mend: impl Display,
    ) {
        let (found, mend) = (found.to_string(), mend.to_string());
        self.diagnoses.push(Diagnosis { subject: self.subject, check, health, found, mend });
    }

    /// What was found before a failure is kept.
    async fn run(
        subject: &'static str,
        examine: impl AsyncFnOnce(&mut Self) -> Result<()>,
    ) -> Vec<Diagnosis> {
        let mut exam = Self::of(subject);
        let outcome = tokio::time::timeout(PATIENCE, examine(&mut exam)).await;
        if let Err(error) = outcome.unwrap_or(Err(Error::Timeout(subject))) {
            let mend = format!("check that it is up, and the --{subject}* flags and the password");
            exam.fail("connection", error, mend);
        }
        exam.diagnoses
    }

    fn encryption<'a>(
        &mut self,
        is_verified: bool,
        mut hosts: impl Iterator<Item = &'a str>,
        mend: &str,
    ) {
        if is_verified {
            self.pass("tls", "encrypted, and the server's certificate is checked");
        } else if hosts.all(is_local) {
            self.pass("tls", "not needed on this machine");
        } else {
            self.warn("tls", "others on the network could read or change what is sent", mend);
        }
    }
}

/// `rebuilt_from` is how far back detectors read the log when Redis has lost their windows.
pub async fn examine(cluster: &Cluster, rebuilt_from: Duration) -> Vec<Diagnosis> {
    let (kafka, redis, postgres) = tokio::join!(
        Examination::run("kafka", async |exam| kafka::examine(exam, cluster, rebuilt_from).await),
        Examination::run("redis", async |exam| redis::examine(exam, cluster).await),
        Examination::run("postgres", async |exam| postgres::examine(exam, cluster).await),
    );
    [kafka, redis, postgres].into_iter().flatten().collect()
}

/// Whether a host, or the folder of a socket, is on this machine.
pub fn is_local(host: &str) -> bool {
    let host = host.trim_matches(['[', ']']);
    host.starts_with('/')
        || host.eq_ignore_ascii_case("localhost")
        || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[cfg(test)]
impl Examination {
    /// Each check that did not pass, as `check:health`.
    fn troubles(&self) -> Vec<String> {
        let troubles = self.diagnoses.iter().filter(|it| it.health != Health::Ok);
        troubles.map(|it| format!("{}:{:?}", it.check, it.health)).collect()
    }
}
