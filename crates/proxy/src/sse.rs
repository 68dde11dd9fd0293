//! Splits a stream of server-sent events, wherever its chunks were cut, and keeps every byte.

use std::borrow::Cow;

use bytes::{Bytes, BytesMut};

/// Call [`Self::push`] with each chunk, [`Self::next_frame`] until it has no more, and
/// [`Self::finish`] at the end. The caller bounds [`Self::buffered`].
#[derive(Default)]
pub struct Splitter {
    buffer: BytesMut,
    line_start: usize,
    /// No line ends between `line_start` and here, so a long event is scanned once.
    scanned: usize,
}

impl Splitter {
    pub fn push(&mut self, chunk: &[u8]) {
        self.buffer.extend_from_slice(chunk);
    }

    pub fn next_frame(&mut self) -> Option<Frame> {
        while let Some(found) = memchr::memchr2(b'\n', b'\r', &self.buffer[self.scanned..]) {
            let end = self.scanned + found;
            let next_line = match self.buffer[end..] {
                [b'\r', b'\n', ..] => end + 2,
                // It may be half of a CRLF.
                [b'\r'] => {
                    self.scanned = end;
                    return None;
                }
                _ => end + 1,
            };
            if end == self.line_start {
                (self.line_start, self.scanned) = (0, 0);
                return Some(Frame(self.buffer.split_to(next_line).freeze()));
            }
            (self.line_start, self.scanned) = (next_line, next_line);
        }
        self.scanned = self.buffer.len();
        None
    }

    /// What came after the last blank line. Some clients take it for an event.
    pub fn finish(&mut self) -> Option<Frame> {
        let rest = std::mem::take(self).buffer;
        (!rest.is_empty()).then(|| Frame(rest.freeze()))
    }

    /// The size of the event that is not complete yet.
    pub fn buffered(&self) -> usize {
        self.buffer.len()
    }
}

/// One event or comment as it was sent, with its blank line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame(pub Bytes);

impl Frame {
    /// Its `data` lines, joined. Empty if there are none.
    pub fn data(&self) -> Cow<'_, str> {
        let joined = self.values("data").reduce(|above, line| above + "\n" + line);
        joined.unwrap_or_default()
    }

    /// The value of `event`, `id` or `retry`.
    pub fn field(&self, name: &str) -> Option<Cow<'_, str>> {
        self.values(name).last()
    }

    fn values<'a>(&'a self, name: &str) -> impl Iterator<Item = Cow<'a, str>> {
        let text = self.0.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.0);
        text.split(|byte| matches!(byte, b'\n' | b'\r')).filter_map(move |line| {
            match line.strip_prefix(name.as_bytes())? {
                [b':', b' ', value @ ..] | [b':', value @ ..] | value @ [] => {
                    Some(String::from_utf8_lossy(value))
                }
                _ => None,
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Vec<Frame> {
        let (mut splitter, mut frames) = (Splitter::default(), Vec::new());
        for chunk in chunks {
            splitter.push(chunk);
            frames.extend(std::iter::from_fn(|| splitter.next_frame()));
        }
        frames.extend(splitter.finish());
        frames
    }

    #[test]
    fn any_cut_and_any_line_end_give_the_same_events() {
        let written =
            "\u{feff}event: a\ndata: é\ndata:  two\n\n: ping\n\ndatabase: no\ndata:x\n\ndata: end";
        for line_end in ["\n", "\r\n", "\r"] {
            let stream = written.replace('\n', line_end).into_bytes();
            let whole = split([&stream[..]]);
            let data: Vec<_> = whole.iter().map(Frame::data).collect();
            assert_eq!(data, ["é\n two", "", "x", "end"]);
            assert_eq!(whole[0].field("event").as_deref(), Some("a"));
            assert_eq!(whole.iter().flat_map(|it| it.0.to_vec()).collect::<Vec<_>>(), stream);

            assert_eq!(split(stream.chunks(1)), whole);
            for cut in 0..stream.len() {
                assert_eq!(split([&stream[..cut], &stream[cut..]]), whole);
            }
        }
    }
}
