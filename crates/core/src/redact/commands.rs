//! Programs that take a password under a flag whose name does not say so.

use std::ops::Range;

use memchr::memmem;

use super::scan::{SIGHT, is_quote, leading};
use super::values::is_placeholder;

pub(super) struct Program {
    name: &'static str,
    /// With a space at the end where the value is the next argument.
    flags: &'static [&'static str],
}

pub(super) const CURL: Program = Program { name: "curl", flags: &[" -u ", " --user "] };
pub(super) const DOCKER: Program = Program { name: "docker login", flags: &[" -p "] };
pub(super) const MYSQL: Program = Program { name: "mysql", flags: &[" -p"] };
pub(super) const REDIS: Program = Program { name: "redis-cli", flags: &[" -a "] };
pub(super) const SSHPASS: Program = Program { name: "sshpass", flags: &[" -p "] };

impl Program {
    pub(super) fn of_argv(first: &str, second: &str) -> Option<Self> {
        let command = first.rsplit('/').next()?;
        [CURL, DOCKER, MYSQL, REDIS, SSHPASS].into_iter().find(|program| {
            match program.name.split_once(' ') {
                Some(words) => words == (command, second),
                None => command.starts_with(program.name),
            }
        })
    }

    /// Where the password starts in an `argument` that comes after `previous`.
    pub(super) fn password_in_argument(&self, previous: &str, argument: &str) -> Option<usize> {
        self.flags.iter().find_map(|flag| match flag.trim_start().strip_suffix(' ') {
            Some(flag) => (previous == flag).then_some(0),
            None => argument.starts_with(flag.trim_start()).then_some(flag.trim_start().len()),
        })
    }

    /// `rest` is what follows the program's name.
    pub(super) fn password_in_line(&self, rest: &[u8]) -> Option<Range<usize>> {
        let rest = &rest[..rest.len().min(4 * SIGHT)];
        let line_end = memchr::memchr3_iter(b'\n', b'|', b';', rest)
            .find(|end| !rest[..*end].ends_with(b"\\"))
            .unwrap_or(rest.len());
        let start = self.flags.iter().find_map(|flag| {
            Some(memmem::find(&rest[..line_end], flag.as_bytes())? + flag.len())
        })?;
        let quote = rest.get(start).copied().filter(|byte| is_quote(*byte));
        let start = start + usize::from(quote.is_some());
        let password = leading(&rest[start..], |byte| match quote {
            Some(quote) => byte != quote,
            None => !byte.is_ascii_whitespace() && !is_quote(byte) && byte != b'\\',
        });
        let last_part = password.rsplit(|byte| *byte == b':').find(|part| !part.is_empty())?;
        (!is_placeholder(last_part)).then_some(start..start + password.len())
    }
}
