//! Accepting connections, in plain text or with TLS.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::Router;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use rustls::ServerConfig;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;
use tonic::transport::server::{Connected, TcpConnectInfo, TcpIncoming};

use crate::reloading::Reloading;
use crate::{Options, StartError, tls};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// A handshake is given up once this many newer ones have begun, so stalled ones keep nobody out.
const MOST_HANDSHAKES: usize = 8192;

pub(crate) struct Listener {
    socket: TcpListener,
    tls: Option<Reloading<ServerConfig>>,
    probes: Option<TcpListener>,
    pub(crate) address: SocketAddr,
}

impl Listener {
    pub(crate) async fn bind(options: &Options) -> Result<Self, StartError> {
        let files = options.security.tls.clone();
        let tls = files.identity.clone().map(|own| {
            Reloading::new(files.paths(), move |_| tls::server(&own, files.ca.as_deref()))
        });
        let tls = tls.transpose()?;
        let (socket, address) = bind(options.listen).await?;
        let mut probes = None;
        if let Some(wanted) = options.security.probe_listen {
            let (socket, address) = bind(wanted).await.map_err(|error| {
                StartError::Setup(format!("--probe-listen cannot be used: {error}"))
            })?;
            tracing::info!("probes and metrics are at http://{address}");
            probes = Some(socket);
        }
        Ok(Self { socket, tls, probes, address })
    }

    /// Serves `routes` on the port for probes, if there is one, for as long as it is polled.
    pub(crate) fn serve_probes(&mut self, routes: Router) -> impl Future<Output = ()> + use<> {
        let socket = self.probes.take();
        async move {
            if let Some(socket) = socket {
                // It never ends: it waits out a failure to accept.
                let _ = axum::serve(socket, routes).await;
            }
            std::future::pending().await
        }
    }

    pub(crate) fn incoming(self) -> BoxStream<'static, io::Result<Connection>> {
        let mut sockets = TcpIncoming::from(self.socket).with_nodelay(Some(true));
        let Some(config) = self.tls else {
            return sockets.map_ok(|socket| Connection(Either::Left(socket))).boxed();
        };
        Box::pin(async_stream::stream! {
            let (mut handshakes, mut oldest_first) = (JoinSet::new(), VecDeque::new());
            loop {
                tokio::select! {
                    biased;
                    Some(done) = handshakes.join_next() => if let Ok(Some(connection)) = done {
                        yield Ok(connection);
                    },
                    Some(accepted) = sockets.next() => match accepted {
                        Ok(socket) => {
                            let acceptor = TlsAcceptor::from(config.current());
                            oldest_first.push_back(handshakes.spawn(shake_hands(acceptor, socket)));
                            if oldest_first.len() > MOST_HANDSHAKES
                                && let Some(oldest) = oldest_first.pop_front()
                            {
                                oldest.abort();
                            }
                        }
                        Err(error) => yield Err(error),
                    },
                }
            }
        })
    }
}

async fn bind(wanted: SocketAddr) -> Result<(TcpListener, SocketAddr), StartError> {
    let unusable = |error| StartError::Listen(wanted, error);
    let socket = TcpListener::bind(wanted).await.map_err(unusable)?;
    let address = socket.local_addr().map_err(unusable)?;
    Ok((socket, address))
}

async fn shake_hands(acceptor: TlsAcceptor, socket: TcpStream) -> Option<Connection> {
    let peer = socket.peer_addr().ok()?;
    let done = tokio::time::timeout(HANDSHAKE_TIMEOUT, acceptor.accept(socket)).await;
    match done.unwrap_or_else(|late| Err(late.into())) {
        Ok(stream) => Some(Connection(Either::Right(Box::new(stream)))),
        Err(error) => {
            tracing::debug!(%peer, %error, "a TLS handshake failed");
            None
        }
    }
}

pub(crate) struct Connection(Either<TcpStream, Box<TlsStream<TcpStream>>>);

impl Connected for Connection {
    type ConnectInfo = TcpConnectInfo;

    fn connect_info(&self) -> TcpConnectInfo {
        match &self.0 {
            Either::Left(socket) => socket.connect_info(),
            Either::Right(stream) => stream.get_ref().0.connect_info(),
        }
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.0.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}
