//! A remediator that can be made to fail.

use std::collections::HashSet;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::Result;
use fleetward::proto::RemediateRequest;
use fleetward::{RemedyError, serve_remediator};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Mood {
    #[default]
    Works,
    Fails,
    Hangs,
}

#[derive(Default)]
pub struct Desk {
    pub mood: Mood,
    /// The idempotency keys of the remedies that it has carried out.
    pub done: HashSet<String>,
}

pub struct Remediator {
    pub address: SocketAddr,
    pub desk: Arc<Mutex<Desk>>,
    _task: AbortOnDropHandle<()>,
}

impl Remediator {
    pub async fn start() -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (address, desk) = (listener.local_addr()?, Arc::<Mutex<Desk>>::default());
        let shared = Arc::clone(&desk);
        let serving = serve_remediator(listener, move |it| remediate(Arc::clone(&shared), it));
        let task = tokio::spawn(async { drop(serving.await) });
        Ok(Self { address, desk, _task: AbortOnDropHandle::new(task) })
    }
}

async fn remediate(
    desk: Arc<Mutex<Desk>>,
    remedy: RemediateRequest,
) -> Result<String, RemedyError> {
    let mood = desk.lock().mood;
    match mood {
        Mood::Works => desk.lock().done.insert(remedy.idempotency_key),
        Mood::Fails => return Err("out of order".into()),
        Mood::Hangs => std::future::pending().await,
    };
    Ok("done".into())
}
