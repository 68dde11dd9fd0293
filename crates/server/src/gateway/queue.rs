//! Work that is cheaper in batches. Whatever queued up during one batch goes into the next, so
//! nobody lingers.

use tokio::sync::{Mutex, mpsc};
use tokio_util::sync::CancellationToken;

/// When it is full, senders wait.
const ROOM: usize = 4096;

pub(super) struct Queue<T> {
    pub(super) jobs: mpsc::Sender<T>,
    waiting: Mutex<mpsc::Receiver<T>>,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        let (jobs, waiting) = mpsc::channel(ROOM);
        Self { jobs, waiting: Mutex::new(waiting) }
    }
}

impl<T> Queue<T> {
    /// Hands `work` up to `most` jobs at a time. Those left when `stop` fires are dropped.
    pub(super) async fn serve<F: Future<Output = ()>>(
        &self,
        stop: &CancellationToken,
        most: usize,
        work: impl Fn(Vec<T>) -> F,
    ) {
        let (mut waiting, mut batch) = (self.waiting.lock().await, Vec::new());
        while stop.run_until_cancelled(waiting.recv_many(&mut batch, most)).await.is_some() {
            work(std::mem::take(&mut batch)).await;
        }
        waiting.close();
        while waiting.try_recv().is_ok() {}
    }
}
