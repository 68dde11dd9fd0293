//! A JSON Schema, compiled when the configuration is read. Nothing is fetched for a `$ref`.

use jsonschema::Validator;
use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct Schema(Validator);

impl TryFrom<Value> for Schema {
    type Error = String;

    fn try_from(schema: Value) -> Result<Self, String> {
        let compiled = jsonschema::options().should_validate_formats(true).build(&schema);
        compiled.map(Self).map_err(|error| format!("this is not a usable JSON Schema: {error}"))
    }
}

impl Schema {
    /// One that a tool declares for itself. Its `format`s only describe, as the standard has it.
    pub fn declared(schema: &Value) -> Option<Self> {
        jsonschema::options().should_validate_formats(false).build(schema).ok().map(Self)
    }

    /// The first thing wrong with `value`. It names the place, and never quotes what is there.
    pub fn violation(&self, value: &Value) -> Option<String> {
        let error = self.0.validate(value).err()?;
        let (place, what) = (error.instance_path().as_str(), error.masked_with("the value"));
        Some(if place.is_empty() { what.to_string() } else { format!("at `{place}`, {what}") })
    }
}
