use std::net::SocketAddr;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

/// A loopback relay to a service, which a test can cut without harming other tests.
pub struct Link {
    /// The service's URL, with the relay's address in it.
    pub url: String,
    up: watch::Sender<bool>,
    _relay: AbortOnDropHandle<()>,
}

impl Link {
    pub async fn to(url: &str) -> Self {
        let mut url = reqwest::Url::parse(url).unwrap();
        let service: SocketAddr = url.socket_addrs(|| None).unwrap()[0];
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        let (up, state) = watch::channel(true);
        let relay = tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                tokio::spawn(carry(near, service, state.clone()));
            }
        });
        Self { url: url.into(), up, _relay: AbortOnDropHandle::new(relay) }
    }

    pub fn set_up(&self, up: bool) {
        self.up.send_replace(up);
    }
}

async fn carry(mut near: TcpStream, service: SocketAddr, mut up: watch::Receiver<bool>) {
    let copy = async {
        let mut far = TcpStream::connect(service).await?;
        near.set_nodelay(true).and(far.set_nodelay(true))?;
        tokio::io::copy_bidirectional(&mut near, &mut far).await
    };
    tokio::select! {
        biased;
        _ = up.wait_for(|up| !up) => {}
        _ = copy => {}
    }
}
