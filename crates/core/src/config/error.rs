//! Errors written for the file's author: where, what, and what was probably meant.

use miette::{NamedSource, SourceSpan};
use serde::de::DeserializeOwned;
use serde_saphyr::{Error, Location, UserMessageFormatter};

/// Shown plainly it is one line, fit for a log. Through miette it also underlines the place.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[error("{summary}")]
pub struct ConfigError {
    summary: String,
    #[source_code]
    file: std::sync::Arc<NamedSource<String>>,
    #[label]
    place: Option<SourceSpan>,
}

pub fn parse<T: DeserializeOwned>(name: &str, yaml: &str) -> Result<T, ConfigError> {
    let yaml = yaml.trim_start_matches('\u{feff}');
    let options = serde_saphyr::options! {
        // Lets a section be left empty.
        null_as_string: true,
        // Templates quote everything, numbers too.
        coerce_quoted_scalars: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(yaml, options).map_err(|error| {
        let location = error.locations().map(|both| both.defined_location).or(error.location());
        ConfigError::new(name, yaml, location, &explain(error.original_error()))
    })
}

impl ConfigError {
    pub(super) fn new(name: &str, yaml: &str, location: Option<Location>, message: &str) -> Self {
        let location = location.filter(|location| location.line() > 0);
        Self {
            summary: match location {
                Some(at) => format!("{name}:{}:{}: {message}", at.line(), at.column()),
                None => format!("{name}: {message}"),
            },
            file: NamedSource::new(name, yaml.to_owned()).into(),
            place: location.and_then(byte_range).map(SourceSpan::from),
        }
    }
}

pub(super) fn byte_range(location: Location) -> Option<std::ops::Range<usize>> {
    let start = usize::try_from(location.span().byte_offset()?).ok()?;
    Some(start..start + usize::try_from(location.span().byte_len()?).ok()?)
}

fn explain(error: &Error) -> String {
    match error {
        Error::SerdeUnknownField { field, expected, .. } => unknown("key", field, expected),
        Error::SerdeUnknownVariant { variant, expected, .. } => unknown("value", variant, expected),
        Error::SerdeMissingField { field, .. } => format!("the key `{field}` is missing"),
        Error::DuplicateMappingKey { key: Some(key), .. } => format!("`{key}` is given twice"),
        Error::NullIntoString { .. } => "a value is missing".to_owned(),
        Error::MultipleDocuments { .. } => "the file may hold only one YAML document".to_owned(),
        Error::ExternallyTaggedEnumExpectedScalarOrMapping { .. } => expected("string"),
        Error::InvalidScalar { ty: kind, .. } | Error::Unexpected { expected: kind, .. } => {
            expected(kind)
        }
        Error::SerdeInvalidType { expected: kind, .. }
        | Error::SerdeInvalidValue { expected: kind, .. } => expected(kind),
        Error::Message { msg, .. } => match unknown_name(msg) {
            Some((given, choices)) => unknown("value", given, &choices),
            None => msg.replace("`` is", "an empty value is"),
        },
        other => {
            let message =
                serde_saphyr::MessageFormatter::format_message(&UserMessageFormatter, other);
            if message.contains("tab") {
                "indent with spaces, not tabs".to_owned()
            } else {
                message.into_owned()
            }
        }
    }
}

/// The parser and serde say what they wanted in Rust's words.
fn expected(kind: &str) -> String {
    let wanted = match kind {
        "boolean" => "`true` or `false`",
        "floating point" => "a number",
        "u8" => "a whole number from 0 to 255",
        "u16" => "a whole number from 0 to 65535",
        "u32" => "a whole number from 0 to 4294967295",
        "u64" | "usize" => "a whole number, 0 or more",
        "i8" | "i16" | "i32" | "i64" | "isize" => "a whole number",
        _ if kind.contains("nonzero") => "a whole number, 1 or more",
        _ if kind.contains("sequence") => "a list, such as `[a, b]` or lines that start with `- `",
        _ if kind.contains("map") || kind.contains("struct") => "`key: value` pairs",
        _ if kind.contains("string") => "a single value",
        _ => kind,
    };
    format!("expected {wanted}")
}

/// Takes apart the text of a [`fleetward_proto::UnknownName`].
fn unknown_name(message: &str) -> Option<(&str, Vec<&str>)> {
    let (given, choices) =
        message.strip_prefix("unknown variant `")?.rsplit_once("`, expected one of ")?;
    Some((given, choices.split(", ").collect()))
}

fn unknown(what: &str, given: &str, choices: &[&str]) -> String {
    let listed = choices.iter().map(|choice| format!("`{choice}`")).collect::<Vec<_>>().join(", ");
    match nearest(given, choices) {
        _ if matches!(given, "" | "~") => format!("a {what} is missing; expected one of {listed}"),
        Some(meant) => format!("unknown {what} `{given}`; did you mean `{meant}`?"),
        None if choices.is_empty() => format!("unknown {what} `{given}`"),
        None => format!("unknown {what} `{given}`; expected one of {listed}"),
    }
}

fn nearest<'a>(given: &str, choices: &[&'a str]) -> Option<&'a str> {
    let given = given.to_lowercase();
    let scored = choices.iter().map(|choice| (strsim::jaro_winkler(&given, choice), *choice));
    let (likeness, choice) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (likeness > 0.8).then_some(choice)
}
