//! Accepts connections, and closes them without losing a reply.

use std::convert::Infallible;
use std::time::Duration;

use axum::Router;
use futures_util::future::select_all;
use futures_util::{FutureExt, TryFutureExt};
use http::HeaderValue;
use http::header::CONNECTION;
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::Tls;
use crate::origins::Scheme;

/// Also how long an unused connection is kept.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
const LINGER: Duration = Duration::from_secs(5);
/// Accepting fails at once for as long as descriptors are short, which would spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// Linux would otherwise take up to 4 MB for a client that has stopped reading, and a stream would produce all of it.
/// Bytes in flight do not count, so a distant client loses no speed.
#[cfg(target_os = "linux")]
const MAX_UNSENT_BYTES: u32 = 64 << 10;

pub struct Listener {
    pub socket: TcpListener,
    pub tls: Option<Tls>,
}

pub struct Connections {
    router: Router,
    tasks: JoinSet<()>,
    draining: CancellationToken,
}

impl Connections {
    pub fn new(router: Router) -> Self {
        Self { router, tasks: JoinSet::new(), draining: CancellationToken::new() }
    }

    /// Dropping the future closes the listeners, and leaves open connections alone.
    pub async fn accept(&mut self, listeners: Vec<Listener>) -> Infallible {
        loop {
            let next =
                select_all(listeners.iter().map(|listener| listener.socket.accept().boxed()));
            tokio::select! {
                (accepted, index, _) = next => match accepted {
                    Ok((stream, _)) => self.start(stream, listeners[index].tls.clone()),
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        sleep(ACCEPT_PAUSE).await;
                    }
                },
                Some(_) = self.tasks.join_next() => {}
            }
        }
    }

    fn start(&mut self, stream: TcpStream, tls: Option<Tls>) {
        // Otherwise a reply written in two parts waits some 40 ms for the peer's delayed acknowledgement.
        let _ = stream.set_nodelay(true);
        #[cfg(target_os = "linux")]
        let _ = socket2::SockRef::from(&stream).set_tcp_notsent_lowat(MAX_UNSENT_BYTES);
        let (router, draining) = (self.router.clone(), self.draining.child_token());
        match tls {
            None => self.tasks.spawn(serve(stream, Scheme::Http, router, draining)),
            Some(tls) => self.tasks.spawn(async move {
                match draining.run_until_cancelled(tls.handshake(stream)).await {
                    Some(Ok(stream)) => serve(stream, Scheme::Https, router, draining).await,
                    Some(Err(error)) => tracing::debug!(%error, "TLS handshake failed"),
                    None => {}
                }
            }),
        };
    }

    /// Closes idle connections, and waits for the others to finish their present request.
    pub async fn drain(&mut self) {
        self.draining.cancel();
        while self.tasks.join_next().await.is_some() {}
    }

    pub async fn abort(&mut self) {
        self.tasks.shutdown().await;
    }
}

async fn serve(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    scheme: Scheme,
    router: Router,
    draining: CancellationToken,
) {
    let router = TowerToHyperService::new(router);
    let service = service_fn(|mut request: http::Request<Incoming>| {
        request.extensions_mut().insert(scheme);
        let has_body = !Body::is_end_stream(request.body());
        router.call(request).map_ok(move |mut response| {
            // A refused body may be unread, and then the connection ends. Unless told, a client would reuse it.
            if has_body && response.status().is_client_error() {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            response
        })
    });
    let mut connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades();
    let ended = tokio::select! {
        biased;
        ended = &mut connection => ended,
        () = draining.cancelled() => {
            std::pin::Pin::new(&mut connection).graceful_shutdown();
            (&mut connection).await
        }
    };
    if let Err(error) = ended {
        tracing::debug!(%error, "connection ended early");
    }
    // There is none if it has become a runner's WebSocket.
    let Some(stream) = connection.into_parts().map(|parts| parts.io.into_inner()) else { return };
    draining.run_until_cancelled(timeout(LINGER, discard_the_rest(stream))).await;
}

/// Closing with input unread resets the connection, and a client that is still sending a refused body would see that
/// in place of the refusal.
async fn discard_the_rest(mut stream: impl AsyncRead + AsyncWrite + Unpin) {
    let _ = stream.shutdown().await;
    let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
}
