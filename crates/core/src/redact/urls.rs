//! The password in `scheme://user:password@host`.

use std::ops::Range;

use super::scan::{SIGHT, is_quote, leading, looks_random};
use super::values::is_placeholder;

/// `rest` is what follows `://`.
pub(super) fn userinfo(rest: &[u8]) -> Option<Range<usize>> {
    // It ends at a slash at the latest, so no other URL reads the same bytes.
    let authority = leading(rest, |byte| {
        !byte.is_ascii_whitespace() && !is_quote(byte) && !b"/\\<>".contains(&byte)
    });
    let Some(at) = memchr::memrchr(b'@', authority) else {
        return password_with_slash(rest, authority);
    };
    let userinfo = &authority[..at];
    if userinfo.split(|byte| *byte == b':').next()?.contains(&b'?') {
        return None;
    }
    match memchr::memchr(b':', userinfo) {
        Some(colon) if !looks_random(&userinfo[..colon]) => {
            (!is_placeholder(&userinfo[colon + 1..])).then_some(colon + 1..at)
        }
        // A token often stands in for the user.
        _ => looks_random(userinfo.split(|byte| *byte == b':').next()?).then_some(0..at),
    }
}

/// People paste base64 passwords without escaping them.
fn password_with_slash(rest: &[u8], authority: &[u8]) -> Option<Range<usize>> {
    let start = memchr::memchr(b':', authority)? + 1;
    let is_port = authority[start..].iter().all(u8::is_ascii_digit);
    let near = &rest[start..rest.len().min(start + SIGHT)];
    let password = leading(near, |byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
    let end = start + password.len();
    (!is_port && rest.get(end) == Some(&b'@')).then_some(start..end)
}
