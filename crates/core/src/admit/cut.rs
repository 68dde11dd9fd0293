//! Cutting content to the size that is kept.

use fleetward_proto::Json;
use serde_json::Value;

/// What saying that something was cut may add to it.
pub const CUT_NOTICE_BYTES: usize = 32;
pub(crate) const CUT_NOTICE_END: &str = " bytes cut ...]";

/// A value that is too long is kept as a string of its two ends.
pub(super) fn keep(value: &Value, limit: usize) -> Json {
    let text = serde_json::to_string(value).unwrap_or_default();
    if text.len() <= limit {
        return Json { text };
    }
    let content = value.as_str().unwrap_or(&text);
    // Escaping makes text up to six times longer, and the limit is on what is stored.
    let mut room = limit;
    loop {
        let kept = Json::string(&cut(content, room));
        if kept.text.len() <= limit + CUT_NOTICE_BYTES || room == 0 {
            return kept;
        }
        room = room.min(content.len()) * limit / kept.text.len();
    }
}

pub(crate) fn cut(text: &str, limit: usize) -> std::borrow::Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let (head, _) = text.split_at(text.floor_char_boundary(limit / 2));
    let (_, tail) = text.split_at(text.ceil_char_boundary(text.len() - limit / 2));
    format!("{head}[... {}{CUT_NOTICE_END}{tail}", text.len() - head.len() - tail.len()).into()
}
