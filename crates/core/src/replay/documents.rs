//! Splits a stream into JSON documents: one a line, or indented over many.

use std::io::{self, BufRead};

use super::ReadError;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub(super) struct Document {
    /// Where it starts, counted from 1.
    pub(super) line: u64,
    pub(super) text: String,
}

pub(super) struct Documents<R> {
    input: R,
    lines_read: u64,
    broken: bool,
}

impl<R: BufRead> Documents<R> {
    pub(super) fn new(input: R) -> Self {
        Self { input, lines_read: 0, broken: false }
    }

    /// The next document's first line and its bytes, which are empty at the end.
    fn read(&mut self) -> io::Result<(u64, Vec<u8>)> {
        let mut bytes = Vec::new();
        while bytes.trim_ascii().is_empty() {
            bytes.clear();
            if !self.read_line(&mut bytes)? {
                return Ok((self.lines_read, bytes));
            }
            if bytes.starts_with(BYTE_ORDER_MARK) {
                bytes.drain(..BYTE_ORDER_MARK.len());
            }
        }
        let line = self.lines_read;
        // A line that was merely cut short must not swallow the good ones after it.
        let spans_lines = matches!(bytes.trim_ascii(), b"{" | b"[")
            || matches!(self.input.fill_buf()?.first(), Some(b' ' | b'\t'));
        let mut depth = if spans_lines { opened(&bytes) } else { 0 };
        while depth > 0 {
            let start = bytes.len();
            if !self.read_line(&mut bytes)? {
                break;
            }
            depth += opened(&bytes[start..]);
        }
        Ok((line, bytes))
    }

    fn read_line(&mut self, bytes: &mut Vec<u8>) -> io::Result<bool> {
        let any = self.input.read_until(b'\n', bytes)? > 0;
        self.lines_read += u64::from(any);
        Ok(any)
    }
}

impl<R: BufRead> Iterator for Documents<R> {
    type Item = Result<Document, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.broken {
            return None;
        }
        match self.read() {
            Ok((_, bytes)) if bytes.is_empty() => None,
            Ok((line, bytes)) => Some(match String::from_utf8(bytes) {
                Ok(text) => Ok(Document { line, text }),
                Err(_) => Err(ReadError { line, cause: "it is not UTF-8 text".into() }),
            }),
            Err(error) => {
                self.broken = true;
                Some(Err(ReadError { line: self.lines_read + 1, cause: error.to_string() }))
            }
        }
    }
}

/// How many more brackets a line of JSON opens than it closes.
fn opened(line: &[u8]) -> i64 {
    let (mut depth, mut quoted, mut escaped) = (0, false, false);
    for byte in line {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => quoted = !quoted,
            b'{' | b'[' if !quoted => depth += 1,
            b'}' | b']' if !quoted => depth -= 1,
            _ => {}
        }
    }
    depth
}
