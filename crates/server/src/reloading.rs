//! A value that is made from files, and made again when they change.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::StartError;

const LOOK_EVERY: Duration = Duration::from_millis(500);

/// Is given the value that it replaces.
type Make<T> = Box<dyn Fn(Option<&T>) -> Result<T, StartError> + Send + Sync>;
/// Compared whole, since Kubernetes swaps a link and leaves no time of change to go by.
type Contents = Vec<Option<Vec<u8>>>;

pub(crate) struct Reloading<T> {
    files: Vec<PathBuf>,
    make: Make<T>,
    state: Mutex<State<T>>,
}

struct State<T> {
    value: Arc<T>,
    tried: Contents,
    looked_at: Instant,
}

impl<T> Reloading<T> {
    pub(crate) fn new(
        files: Vec<PathBuf>,
        make: impl Fn(Option<&T>) -> Result<T, StartError> + Send + Sync + 'static,
    ) -> Result<Self, StartError> {
        let tried = read(&files);
        let state = State { value: Arc::new(make(None)?), tried, looked_at: Instant::now() };
        Ok(Self { files, make: Box::new(make), state: Mutex::new(state) })
    }

    /// Files that cannot be used, such as a new key beside the old certificate, change nothing.
    pub(crate) fn current(&self) -> Arc<T> {
        let mut state = self.state.lock();
        if state.looked_at.elapsed() >= LOOK_EVERY {
            state.looked_at = Instant::now();
            let contents = read(&self.files);
            if contents != state.tried {
                state.tried = contents;
                match (self.make)(Some(&state.value)) {
                    Ok(value) => {
                        tracing::info!(files = ?self.files, "the changed files are in force");
                        state.value = Arc::new(value);
                    }
                    Err(error) => tracing::error!(%error, "what was read before stays in force"),
                }
            }
        }
        Arc::clone(&state.value)
    }
}

fn read(files: &[PathBuf]) -> Contents {
    files.iter().map(|file| std::fs::read(file).ok()).collect()
}
