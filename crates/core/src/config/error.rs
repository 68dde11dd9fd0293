//! Errors written for the file's author.

use serde::de::DeserializeOwned;

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[error("{0}")]
pub struct ConfigError(String);

pub(crate) fn parse<T: DeserializeOwned>(name: &str, yaml: &str) -> Result<T, ConfigError> {
    serde_saphyr::from_str(yaml).map_err(|error| ConfigError(format!("{name}: {error}")))
}
