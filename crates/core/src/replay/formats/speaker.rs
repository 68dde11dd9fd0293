//! Who says a message. One that is not known is an error, or its steps would be lost unseen.

use serde::Deserialize;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(super) enum Speaker {
    System,
    User,
    Agent,
    Tool,
}

impl TryFrom<String> for Speaker {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match name.trim().to_lowercase().as_str() {
            "system" | "developer" => Ok(Self::System),
            "user" => Ok(Self::User),
            "assistant" | "agent" => Ok(Self::Agent),
            "tool" | "function" => Ok(Self::Tool),
            _ => Err(format!(
                "a message is from {:?}; expected system, user, assistant, agent or tool",
                crate::text::clip(&name, 20)
            )),
        }
    }
}
