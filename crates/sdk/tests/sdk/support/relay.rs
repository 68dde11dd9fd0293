//! A network between the SDK and the plane that can be cut.

use std::net::SocketAddr;

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

#[derive(Clone, Copy)]
pub enum Route {
    To(SocketAddr),
    /// Connections are closed.
    Cut,
    /// Connections stay open, and nothing passes on them ever again.
    Hang,
}

/// It keeps its address when the plane restarts on another port.
pub struct Relay {
    pub address: SocketAddr,
    route: watch::Sender<Route>,
    _task: AbortOnDropHandle<()>,
}

impl Relay {
    pub async fn start(route: Route) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let (route, routes) = watch::channel(route);
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(carry(client, routes.clone()));
            }
        });
        Self { address, route, _task: AbortOnDropHandle::new(task) }
    }

    /// No connection made so far carries anything more.
    pub fn set(&self, route: Route) {
        self.route.send_replace(route);
    }
}

async fn carry(mut client: TcpStream, mut routes: watch::Receiver<Route>) {
    let route = *routes.borrow_and_update();
    if let Route::To(plane) = route {
        let Ok(mut plane) = TcpStream::connect(plane).await else { return };
        let _ = (client.set_nodelay(true), plane.set_nodelay(true));
        tokio::select! {
            biased;
            _ = routes.changed() => {}
            _ = copy_bidirectional(&mut client, &mut plane) => return,
        }
    }
    let hang = matches!(*routes.borrow(), Route::Hang);
    if hang {
        std::future::pending::<()>().await;
    }
}
