//! Counts the parts of a message without building them.
//!
//! An empty event or span is two bytes on the wire and hundreds in memory, so a limit on bytes
//! alone lets one small request take gigabytes.

use prost::encoding::{WireType, decode_key, decode_varint};

/// As deep as prost decodes.
pub const ANY_DEPTH: u32 = 100;
/// This many numbers or strings take about the memory of one object.
const SCALARS_PER_PART: usize = 8;

/// The messages inside an encoded one, down to `depth` levels. With no schema to go by, a string
/// that happens to decode counts too.
pub fn in_protobuf(message: &[u8], depth: u32) -> usize {
    let mut parts = 0;
    let _ = walk(message, depth, &mut parts);
    parts
}

/// `None` if it is no message. What came before the flaw stays counted, as a decoder builds that.
fn walk(mut message: &[u8], depth: u32, parts: &mut usize) -> Option<()> {
    while depth > 0 && !message.is_empty() {
        let (_, kind) = decode_key(&mut message).ok()?;
        let length = match kind {
            WireType::Varint => decode_varint(&mut message).ok().map(|_| 0)?,
            WireType::StartGroup | WireType::EndGroup => 0,
            WireType::ThirtyTwoBit => 4,
            WireType::SixtyFourBit => 8,
            WireType::LengthDelimited => decode_varint(&mut message).ok()?.try_into().ok()?,
        };
        let field = message.split_off(..length)?;
        if kind == WireType::LengthDelimited && walk(field, depth - 1, parts).is_some() {
            *parts += 1;
        }
    }
    Some(())
}

/// The objects and lists in JSON text, and one for every few of its other values.
pub fn in_json(text: &[u8]) -> usize {
    let (mut containers, mut commas, mut quoted, mut escaped) = (0, 0, false, false);
    for byte in text {
        match byte {
            _ if escaped => escaped = false,
            b'"' => quoted = !quoted,
            b'\\' => escaped = quoted,
            b'{' | b'[' if !quoted => containers += 1,
            b',' if !quoted => commas += 1,
            _ => {}
        }
    }
    containers + commas / SCALARS_PER_PART
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_group_or_a_flawed_end_hides_nothing() {
        let empty_fields = b"\x0a\x00".repeat(50);
        let hidden = [b"\x0a\x67\x7b\x7c", &empty_fields[..], b"\x07"].concat();
        assert_eq!(in_protobuf(&hidden, ANY_DEPTH), 50);
        assert_eq!(in_protobuf(&hidden, 1), 1);
    }

    #[test]
    fn brackets_in_strings_are_text() {
        assert_eq!(in_json(br#"[{"a": "[{\"[{\\"}, []]"#), 3);
    }
}
