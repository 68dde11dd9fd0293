//! Agents write what they like, and a terminal obeys some characters instead of showing them.

use std::borrow::Cow;
use std::error::Error;

/// Spells out every character that could move the cursor, reorder a line or hide in it.
pub fn inert(text: &str) -> Cow<'_, str> {
    escape(text, |active, spelt| spelt.extend(active.escape_default()))
}

/// [`inert`] for JSON text, which keeps its value.
pub fn inert_json(json: &str) -> Cow<'_, str> {
    escape(json, |active, spelt| match active {
        // Within strings these are escaped already, so this one lies between values.
        '\n' | '\r' | '\t' => spelt.push(' '),
        _ => {
            for unit in active.encode_utf16(&mut [0; 2]) {
                spelt.push_str(&format!("\\u{unit:04x}"));
            }
        }
    })
}

/// [`inert`] for a spreadsheet, which runs a cell that starts like a formula unless an apostrophe
/// comes first.
pub fn inert_cell(text: &str) -> Cow<'_, str> {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{}", inert(text)).into() } else { inert(text) }
}

/// The first `length` characters, with a mark if there were more.
pub fn clip(text: &str, length: usize) -> Cow<'_, str> {
    match text.char_indices().nth(length) {
        Some((end, _)) => format!("{}…", text.split_at(end).0).into(),
        None => text.into(),
    }
}

/// As [`clip`], to at most this many bytes with the mark.
pub fn clip_bytes(mut text: String, bytes: usize) -> String {
    if text.len() > bytes {
        text.truncate(text.floor_char_boundary(bytes - '…'.len_utf8()));
        text.push('…');
    }
    text
}

/// The innermost error. Those around it say little more than "transport error".
pub fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

fn escape(text: &str, spell: impl Fn(char, &mut String)) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return text.into();
    }
    let mut spelt = String::with_capacity(text.len());
    for character in text.chars() {
        if is_active(character) { spell(character, &mut spelt) } else { spelt.push(character) }
    }
    spelt.into()
}

/// The zero-width joiners are let through, since Persian, Indic scripts and emoji need them.
fn is_active(character: char) -> bool {
    let bidi = matches!(
        character,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{206f}'
    );
    let invisible = matches!(
        character,
        '\u{200b}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}'
    );
    character.is_control() || matches!(character, '\u{2028}' | '\u{2029}') || bidi || invisible
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "a\x1b[2J\r\n\x7f\u{9b}\u{202e}\u{e0041}";

    #[test]
    fn active_characters_are_spelt_out() {
        assert_eq!(inert(HOSTILE), r"a\u{1b}[2J\r\n\u{7f}\u{9b}\u{202e}\u{e0041}");
    }

    #[test]
    fn ordinary_text_of_any_script_is_left_alone() {
        let text = "請求書 \"naïve\" C:\\dir می\u{200c}خواهم 👩\u{200d}💻";
        assert_eq!(inert(text), text);
    }

    #[test]
    fn a_cell_is_never_a_formula() {
        assert_eq!(["=1+1", " ＠a", "a=b\n"].map(inert_cell), ["'=1+1", "' ＠a", r"a=b\n"]);
    }

    #[test]
    fn json_keeps_its_value() {
        let json = serde_json::to_string_pretty(&[HOSTILE]).unwrap();
        let escaped = inert_json(&json);
        assert!(!escaped.contains(is_active));
        assert_eq!(serde_json::from_str::<[String; 1]>(&escaped).unwrap(), [HOSTILE]);
    }

    #[test]
    fn clipping_counts_characters() {
        assert_eq!(clip("日本語", 2), "日本…");
        assert_eq!(clip("日本語", 3), "日本語");
    }
}
