use std::time::Duration;

/// The limits of a [`Client`](crate::Client).
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The most events that wait to be sent. Later ones are dropped and reported as a gap.
    pub buffer_events: usize,
    /// The same bound, in encoded bytes.
    pub buffer_bytes: usize,
    /// How long `check` and `observe` wait for the plane before the outage rule answers.
    pub check_timeout: Duration,
    /// How long the plane's heartbeat may be missing before the connection is replaced.
    pub heartbeat_timeout: Duration,
    /// How long runs may go on without hearing the kill switch.
    pub silence_limit: Duration,
    /// How long dropping the last handle waits for unsent events.
    pub drop_timeout: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            buffer_events: 50_000,
            buffer_bytes: 64 << 20,
            check_timeout: Duration::from_secs(5),
            heartbeat_timeout: Duration::from_secs(5),
            silence_limit: Duration::from_mins(5),
            drop_timeout: Duration::from_secs(2),
        }
    }
}
