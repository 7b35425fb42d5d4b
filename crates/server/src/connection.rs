//! Accepts connections, and closes them without losing a reply.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

/// Also how long an unused connection is kept.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
const LINGER: Duration = Duration::from_secs(5);
/// Accepting fails at once for as long as descriptors are short, which would spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub struct Connections {
    router: Router,
    tasks: JoinSet<()>,
    draining: CancellationToken,
}

impl Connections {
    pub fn new(router: Router) -> Self {
        Self { router, tasks: JoinSet::new(), draining: CancellationToken::new() }
    }

    /// Dropping the future closes the listener, and leaves open connections alone.
    pub async fn accept(&mut self, listener: TcpListener) -> Infallible {
        loop {
            tokio::select! {
                accepted = listener.accept() => match accepted {
                    Ok((stream, _)) => {
                        self.tasks.spawn(serve(stream, self.router.clone(), self.draining.child_token()));
                    }
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        sleep(ACCEPT_PAUSE).await;
                    }
                },
                Some(_) = self.tasks.join_next() => {}
            }
        }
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

async fn serve(mut stream: TcpStream, router: Router, draining: CancellationToken) {
    // Otherwise a reply written in two parts waits some 40 ms for the peer's delayed acknowledgement.
    let _ = stream.set_nodelay(true);
    let ended = {
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(HEADER_TIMEOUT)
                .serve_connection(TokioIo::new(&mut stream), TowerToHyperService::new(router))
        );
        tokio::select! {
            biased;
            ended = connection.as_mut() => ended,
            () = draining.cancelled() => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        }
    };
    if let Err(error) = ended {
        tracing::debug!(%error, "connection ended early");
    }
    draining.run_until_cancelled(timeout(LINGER, discard_the_rest(stream))).await;
}

/// Closing with input unread resets the connection, and a client that is still sending a refused body would see that
/// in place of the refusal.
async fn discard_the_rest(mut stream: TcpStream) {
    let _ = stream.shutdown().await;
    let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
}
