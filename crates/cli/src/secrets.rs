//! Secrets have no flags, since any user of the machine can read a process's arguments.

use std::{env, fs};

use miette::{IntoDiagnostic, WrapErr, miette};

use crate::error::Result;

/// The value of `variable`, or the text of the file that `variable` with `_FILE` names.
pub fn read(variable: &str) -> Result<Option<String>> {
    or_file(env::var(variable).ok(), variable)
}

/// As [`read`], where a flag may have stood in for the variable.
pub fn or_file(given: Option<String>, variable: &str) -> Result<Option<String>> {
    let file = env::var_os(format!("{variable}_FILE")).filter(|file| !file.is_empty());
    match (given.as_deref().and_then(clean), file) {
        (given, None) => Ok(given),
        (Some(_), Some(_)) => {
            Err(miette!("give {variable} or {variable}_FILE, and not both").into())
        }
        (None, Some(file)) => {
            // Not named, since the secret itself may have been put in its place.
            let text = fs::read_to_string(file).into_diagnostic();
            let text = text.wrap_err_with(|| format!("cannot read the file in {variable}_FILE"))?;
            Ok(Some(clean(&text).ok_or_else(|| miette!("the file in {variable}_FILE is empty"))?))
        }
    }
}

fn clean(text: &str) -> Option<String> {
    Some(text.trim_start_matches('\u{feff}').trim().to_owned()).filter(|text| !text.is_empty())
}
