//! The messages on a stream of server-sent events, and where to resume it.

use std::time::Duration;

use reqwest::Response;

use super::Cut;
use crate::mcp::MAX_MESSAGE_BYTES;
use crate::sse::Splitter;

const DEFAULT_RETRY: Duration = Duration::from_secs(1);
const RETRY_MILLIS: (u64, u64) = (50, 60_000);

pub struct Events {
    stream: Response,
    splitter: Splitter,
    pub last_id: Option<String>,
    /// How long to wait before resuming.
    pub retry: Duration,
}

impl Events {
    pub fn new(stream: Response) -> Self {
        Self { stream, splitter: Splitter::default(), last_id: None, retry: DEFAULT_RETRY }
    }

    pub fn continue_with(&mut self, stream: Response) {
        (self.stream, self.splitter) = (stream, Splitter::default());
    }

    /// `None` when the stream has ended or broken. An event that was cut short does not count.
    pub(super) async fn next(&mut self) -> Result<Option<String>, Cut> {
        loop {
            while let Some(frame) = self.splitter.next_frame() {
                if let Some(id) = frame.field("id") {
                    self.last_id = Some(id.into_owned()).filter(|id| !id.is_empty());
                }
                if let Some(millis) = frame.field("retry").and_then(|it| it.parse::<u64>().ok()) {
                    self.retry =
                        Duration::from_millis(millis.clamp(RETRY_MILLIS.0, RETRY_MILLIS.1));
                }
                let is_message =
                    frame.field("event").is_none_or(|it| it.is_empty() || it == "message");
                let data = frame.data();
                if is_message && !data.trim().is_empty() {
                    return Ok(Some(data.into_owned()));
                }
            }
            if self.splitter.buffered() > MAX_MESSAGE_BYTES {
                return Err(Cut::too_large());
            }
            let Ok(Some(chunk)) = self.stream.chunk().await else { return Ok(None) };
            self.splitter.push(&chunk);
        }
    }

    pub async fn drain(mut self) {
        while let Ok(Some(_)) = self.stream.chunk().await {}
    }
}
