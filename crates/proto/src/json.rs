use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};
use serde_json::value::RawValue;

/// One JSON value, kept as text so that nothing is parsed twice and no number loses digits.
#[derive(Clone, PartialEq, Eq, Hash, prost::Message)]
pub struct Json {
    #[prost(string, tag = "1")]
    pub text: String,
}

impl Json {
    /// A JSON string with this content.
    pub fn string(content: &str) -> Self {
        serde_json::Value::from(content).into()
    }
}

impl From<serde_json::Value> for Json {
    fn from(value: serde_json::Value) -> Self {
        Self { text: value.to_string() }
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(&self.text)
            .map_err(ser::Error::custom)?
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        Ok(Self { text: Box::<str>::from(raw).into() })
    }
}
