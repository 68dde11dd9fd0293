//! A stretch of loopback network that can fail, and a load balancer if it has several targets.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Condition {
    #[default]
    Clear,
    /// Whatever is read waits this long, in each direction.
    Slow(Duration),
    /// Connections are closed.
    Cut,
    /// Connections are closed and new ones refused, as when a service has crashed.
    Refused,
    /// Connections stay open and nothing passes on them ever again, as after a failover.
    Hung,
}

#[derive(Default)]
struct Route {
    targets: Vec<SocketAddr>,
    condition: Condition,
}

/// It keeps its address when its target restarts on another port.
pub struct Relay {
    pub address: SocketAddr,
    route: watch::Sender<Route>,
    _task: AbortOnDropHandle<io::Result<()>>,
}

impl Relay {
    /// Until it has a target, it closes every connection.
    pub async fn start() -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let (route, routes) = watch::channel(Route::default());
        let task = tokio::spawn(accept(listener, routes));
        Ok(Self { address, route, _task: AbortOnDropHandle::new(task) })
    }

    /// A relay to the service at `url`, and the URL that leads through it.
    pub async fn before(url: &str) -> Result<(Self, String)> {
        let (relay, mut url) = (Self::start().await?, Url::parse(url)?);
        relay.lead_to(url.socket_addrs(|| None)?);
        url.set_port(Some(relay.address.port())).ok().context("the URL has no host")?;
        Ok((relay, url.into()))
    }

    /// New connections go to these in turn. Those that are open stay as they are.
    pub fn lead_to(&self, targets: impl IntoIterator<Item = SocketAddr>) {
        self.route.send_modify(|route| route.targets = targets.into_iter().collect());
    }

    pub fn set(&self, condition: Condition) {
        self.route.send_modify(|route| route.condition = condition);
    }
}

async fn accept(mut listener: TcpListener, mut route: watch::Receiver<Route>) -> io::Result<()> {
    let (address, mut connections) = (listener.local_addr()?, JoinSet::new());
    let is_refused = |route: &Route| route.condition == Condition::Refused;
    for turn in 0.. {
        let accepted = tokio::select! {
            biased;
            _ = route.wait_for(is_refused) => None,
            accepted = listener.accept() => Some(accepted?.0),
        };
        if let Some(near) = accepted {
            connections.spawn(carry(near, turn, route.clone()));
            while connections.try_join_next().is_some() {}
        } else {
            // A socket that is bound and does not listen keeps the port ours.
            drop(listener);
            let socket = TcpSocket::new_v4()?;
            socket.set_reuseaddr(true).and_then(|()| socket.bind(address))?;
            let _ = route.wait_for(|route| !is_refused(route)).await;
            listener = socket.listen(1024)?;
        }
    }
    Ok(())
}

async fn carry(mut near: TcpStream, turn: usize, route: watch::Receiver<Route>) -> io::Result<()> {
    let target = {
        let targets = &route.borrow().targets;
        turn.checked_rem(targets.len()).map(|index| targets[index])
    };
    let mut far = None;
    let pass = async {
        let far = far.insert(TcpStream::connect(target.ok_or(io::ErrorKind::NotFound)?).await?);
        near.set_nodelay(true).and(far.set_nodelay(true))?;
        let ((near_in, near_out), (far_in, far_out)) = (near.split(), far.split());
        tokio::try_join!(pump(near_in, far_out, &route), pump(far_in, near_out, &route)).map(drop)
    };
    let mut changes = route.clone();
    let is_broken = |route: &Route| {
        matches!(route.condition, Condition::Cut | Condition::Refused | Condition::Hung)
    };
    let is_hung = tokio::select! {
        biased;
        broken = changes.wait_for(is_broken) => broken.is_ok_and(|it| it.condition == Condition::Hung),
        outcome = pass => return outcome,
    };
    if is_hung {
        tokio::io::copy(&mut near, &mut tokio::io::sink()).await?;
    }
    Ok(())
}

async fn pump(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    route: &watch::Receiver<Route>,
) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(64 << 10);
    while from.read_buf(&mut buffer).await? > 0 {
        let condition = route.borrow().condition;
        if let Condition::Slow(delay) = condition {
            tokio::time::sleep(delay).await;
        }
        to.write_all(&buffer).await?;
        buffer.clear();
    }
    to.shutdown().await
}
