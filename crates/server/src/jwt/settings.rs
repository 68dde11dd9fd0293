//! The file of issuers.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::http::HeaderName;
use fleetward_core::config::parse_yaml;
use serde::Deserialize;
use url::Url;

use super::keys::KeySet;
use super::rules::Rule;
use super::source::{Place, Source, is_safe};
use crate::StartError;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    issuers: Vec<Written>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    name: String,
    issuer: String,
    audience: String,
    subject: Option<String>,
    header: Option<String>,
    jwks_url: Option<Url>,
    jwks_file: Option<PathBuf>,
    ca_file: Option<PathBuf>,
    bearer_file: Option<PathBuf>,
    rules: Vec<Rule>,
}

pub(crate) struct Issuer {
    /// Starts the name of each of its callers.
    pub(crate) name: String,
    /// Its `iss` claim.
    pub(super) id: String,
    pub(super) audience: String,
    /// The claim that names a caller.
    pub(super) subject: String,
    /// Where a proxy puts its JWTs, if not in `Authorization`.
    pub(super) header: Option<HeaderName>,
    pub(super) rules: Vec<Rule>,
    pub(crate) keys: Arc<KeySet>,
}

/// Keys are taken over from `earlier`, so that an edit does not depend on an issuer being up.
pub(crate) fn read(file: &Path, earlier: &[Issuer]) -> Result<Vec<Issuer>, StartError> {
    let name = file.display().to_string();
    let yaml = std::fs::read_to_string(file)
        .map_err(|error| StartError::Setup(format!("{name} cannot be read: {error}")))?;
    let File { issuers: all } = parse_yaml(&name, &yaml)?;
    let mut issuers = Vec::<Issuer>::new();
    for written in all {
        let whose = format!("{name}: the issuer `{}`", written.name);
        if issuers.iter().any(|other| other.name == written.name || other.id == written.issuer) {
            return Err(StartError::Setup(format!("{whose} has another's `name` or `issuer`")));
        }
        let issuer = written.into_issuer(&file.with_file_name(""), earlier);
        issuers.push(issuer.map_err(|why| StartError::Setup(format!("{whose}: {why}")))?);
    }
    Ok(issuers)
}

impl Written {
    /// Relative paths start from `folder`.
    fn into_issuer(self, folder: &Path, earlier: &[Issuer]) -> Result<Issuer, String> {
        let required =
            [("name", &self.name), ("issuer", &self.issuer), ("audience", &self.audience)];
        if let Some((key, _)) = required.iter().find(|(_, value)| value.trim().is_empty()) {
            return Err(format!("`{key}` must not be empty"));
        }
        for (number, rule) in (1..).zip(&self.rules) {
            rule.validate().map_err(|why| format!("rule {number}: {why}"))?;
        }
        let place = match (self.jwks_url, self.jwks_file) {
            (Some(_), Some(_)) => return Err("give `jwks_url` or `jwks_file`, not both".into()),
            (None, Some(file)) => Place::File(folder.join(file)),
            (Some(url), None) => Place::Url(url),
            (None, None) => Place::discovery(&self.issuer)
                .ok_or("its `issuer` is no URL, so it needs `jwks_url` or `jwks_file`")?,
        };
        if place.url().is_some_and(|url| !is_safe(url)) {
            return Err("its keys must come over https, unless from this machine".into());
        }
        let [ca_file, bearer_file] =
            [self.ca_file, self.bearer_file].map(|file| Some(folder.join(file?)));
        let source = Source { place, ca_file, bearer_file };
        let kept = earlier.iter().map(|issuer| &issuer.keys).find(|keys| keys.source == source);
        let header = self.header.map(|header| header.parse()).transpose();
        Ok(Issuer {
            name: self.name,
            id: self.issuer,
            audience: self.audience,
            subject: self.subject.unwrap_or_else(|| "sub".into()),
            header: header.map_err(|_| "`header` is not the name of a header")?,
            rules: self.rules,
            keys: kept.cloned().unwrap_or_else(|| Arc::new(KeySet::new(source))),
        })
    }
}
