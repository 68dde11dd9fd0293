use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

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

/// What a client sends in place of content that it must leave out. None of that is kept, since a
/// secret cut in two would get past redaction. The hash keeps different values from looking like a
/// loop, and is in letters because detectors pass over hex.
pub fn stand_in(content: &str) -> String {
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(content);
    let letter = |nibble: u32| char::from(b'k' + (hash >> (nibble * 4) & 0xf) as u8);
    format!("[{} bytes not sent, hash {}]", content.len(), String::from_iter((0..16).map(letter)))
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
