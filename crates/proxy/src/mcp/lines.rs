//! One message a line.

use std::io;

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

use super::MAX_MESSAGE_BYTES;

pub enum Line {
    Whole(Vec<u8>),
    /// It has been skipped.
    TooLong,
}

/// The next line that is not blank, or `None` at the end.
pub async fn read(from: &mut (impl AsyncBufRead + Unpin)) -> Option<Line> {
    let (mut line, mut too_long) = (Vec::new(), false);
    loop {
        let mut bounded = (&mut *from).take(MAX_MESSAGE_BYTES as u64 + 1);
        let length = bounded.read_until(b'\n', &mut line).await.ok()?;
        if length > MAX_MESSAGE_BYTES && !line.ends_with(b"\n") {
            too_long = true;
        } else if too_long {
            return Some(Line::TooLong);
        } else if length == 0 {
            return None;
        } else if !line.trim_ascii().is_empty() {
            return Some(Line::Whole(line));
        }
        line.clear();
    }
}

/// Until there are no more, or nobody reads them.
pub async fn write(
    mut messages: mpsc::Receiver<String>,
    mut to: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    while let Some(mut message) = messages.recv().await {
        message.push('\n');
        to.write_all(message.as_bytes()).await?;
        to.flush().await?;
    }
    Ok(())
}
