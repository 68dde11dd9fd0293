//! A server that runs as our child, and speaks on its standard streams.

use std::collections::HashMap;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use quick_cache::sync::Cache;
use tokio::io::BufReader;
use tokio::process::ChildStdout;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use uuid::Uuid;

use super::{CANCEL_DEADLINE, Cut};
use crate::mcp::lines::{self, Line};
use crate::mcp::message::{Message, Parcel};
use crate::mcp::peer::Peer;
use crate::mcp::{Error, reply};

const REMEMBERED_CANCELLATIONS: usize = 4096;
/// The wait after closing its input, and again after asking it to end.
const GRACE: Duration = Duration::from_secs(2);
const ENDED: &str = "the server has exited";

/// By the key of the id that the server knows. `None` once it can answer no more.
type Waiting = Mutex<Option<HashMap<String, oneshot::Sender<Result<Message, Cut>>>>>;

pub struct Child {
    input: mpsc::Sender<String>,
    waiting: Arc<Waiting>,
    /// Their responses may still come, and must not pass for those of later requests.
    cancelled: Cache<String, ()>,
}

pub struct Process {
    child: tokio::process::Child,
    writer: JoinHandle<std::io::Result<()>>,
    reader: JoinHandle<()>,
}

impl Child {
    pub fn start(command: Command, peer: Arc<Peer>) -> Result<(Self, Process), Error> {
        let program = command.get_program().to_string_lossy().into_owned();
        let mut command = tokio::process::Command::from(command);
        let started =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn();
        let mut child = started.map_err(|source| Error::Start { program, source })?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (stdin, stdout) = pipes.expect("both were asked for as pipes");

        // No longer, since a kill cannot take back a call that is queued.
        let (input, queued) = mpsc::channel(1);
        let waiting = Arc::new(Mutex::new(Some(HashMap::new())));
        let writer = tokio::spawn(lines::write(queued, stdin));
        let reader = tokio::spawn(read(stdout, Arc::clone(&waiting), peer));
        let cancelled = Cache::new(REMEMBERED_CANCELLATIONS);
        Ok((Self { input, waiting, cancelled }, Process { child, writer, reader }))
    }

    pub(super) async fn write(&self, text: String) -> Result<(), Cut> {
        self.input.send(text).await.map_err(|_| Cut::Failed(ENDED.into()))
    }

    pub(super) async fn request(
        &self,
        request: &Message,
        interrupted: impl Future<Output = Cut>,
    ) -> Result<Message, Cut> {
        let mut id = request.id().unwrap_or_default().to_owned();
        let mut key = request.key().unwrap_or_default();
        let (answer, response) = oneshot::channel();
        {
            let mut waiting = self.waiting.lock();
            let waiting = waiting.as_mut().ok_or_else(|| Cut::Failed(ENDED.into()))?;
            if waiting.contains_key(&key) || self.cancelled.get(&key).is_some() {
                key = Uuid::now_v7().to_string();
                id = format!("\"{key}\"");
            }
            waiting.insert(key.clone(), answer);
        }
        let mut was_sent = false;
        let exchange = async {
            self.write(request.under_id(&id)).await?;
            was_sent = true;
            response.await.map_err(|_| Cut::Failed(ENDED.into()))?
        };
        let cut = tokio::select! {
            biased;
            cut = interrupted => cut,
            response = exchange => match response {
                Ok(response) => return Ok(response),
                Err(cut) => cut,
            },
        };
        self.cancelled.insert(key.clone(), ());
        self.waiting.lock().as_mut().map(|waiting| waiting.remove(&key));
        if was_sent {
            let cancellation = reply::cancellation(request, &id, &cut.to_string());
            let _ = timeout(CANCEL_DEADLINE, self.write(cancellation)).await;
        }
        Err(cut)
    }
}

async fn read(stdout: ChildStdout, waiting: Arc<Waiting>, peer: Arc<Peer>) {
    let mut stdout = BufReader::with_capacity(64 << 10, stdout);
    while let Some(line) = lines::read(&mut stdout).await {
        let Line::Whole(line) = line else {
            // There is no telling whose response it was, and nobody may wait for ever.
            for (_, answer) in waiting.lock().iter_mut().flat_map(HashMap::drain) {
                let _ = answer.send(Err(Cut::too_large()));
            }
            continue;
        };
        for message in Parcel::from_server(&line) {
            if !message.is_response() {
                peer.relay(message).await;
                continue;
            }
            // A response that nobody waits for is dropped: it has not been recorded.
            let answer = message.key().and_then(|key| waiting.lock().as_mut()?.remove(&key));
            if let Some(answer) = answer {
                let _ = answer.send(Ok(message));
                // So that it reaches the client before what the server says next.
                tokio::task::yield_now().await;
            }
        }
    }
    waiting.lock().take();
}

impl Process {
    /// Ends once the server has no more to say.
    pub async fn finished(&mut self) {
        tokio::select! {
            _ = &mut self.reader => {}
            // A process that it started may hold its output open.
            _ = self.child.wait() => drop(timeout(GRACE, &mut self.reader).await),
        }
    }

    /// Closes its input, then asks it to end, then ends it. Gives its status if it left by itself.
    pub async fn stop(mut self) -> Option<ExitStatus> {
        // Lets a last cancellation out first.
        tokio::task::yield_now().await;
        self.writer.abort();
        let status = timeout(GRACE, self.child.wait()).await.ok().and_then(Result::ok);
        #[cfg(unix)]
        if let Some(pid) =
            self.child.id().and_then(|id| rustix::process::Pid::from_raw(id.cast_signed()))
        {
            let _ = rustix::process::kill_process(pid, rustix::process::Signal::TERM);
            let _ = timeout(GRACE, self.child.wait()).await;
        }
        let _ = self.child.kill().await;
        self.reader.abort();
        status
    }
}
