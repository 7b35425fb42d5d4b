//! Accept loops.

use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use tokio::io::AsyncBufReadExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::connection::{Connection, HEAD_TIME, within};
use crate::network::{Network, SystemNetwork};
use crate::route::Router;
use crate::{Gate, http, socks};

/// For each listener. Further clients wait in its backlog.
pub(crate) const MAX_CONNECTIONS: usize = 256;
const PAUSE_AFTER_ACCEPT_ERROR: Duration = Duration::from_millis(100);

/// Runs the proxy. Never returns; dropping the future ends its connections.
pub async fn serve(listener: TcpListener, gate: Rc<impl Gate>) {
    serve_on(listener, gate, Rc::new(SystemNetwork)).await;
}

pub(crate) async fn serve_on(
    listener: TcpListener,
    gate: Rc<impl Gate>,
    network: Rc<impl Network>,
) {
    accept_forever(listener, |mut connection, client| {
        let (gate, network) = (gate.clone(), network.clone());
        async move {
            let router = Router { gate: &*gate, network: &*network, client };
            match within(HEAD_TIME, connection.reader.fill_buf()).await?.first() {
                Some(&socks::VERSION) => socks::answer(&mut connection, &router).await?,
                Some(_) => http::answer(&mut connection, &router).await?,
                None => {}
            }
            connection.close().await;
            Ok(())
        }
    })
    .await;
}

/// Joins each client to a stream from `connect`. Never returns; dropping the future ends its
/// connections.
pub async fn relay<F>(listener: TcpListener, connect: impl Fn() -> F + 'static)
where
    F: Future<Output = io::Result<TcpStream>> + 'static,
{
    accept_forever(listener, |mut client, _| {
        let connecting = connect();
        async move { client.splice(&mut Connection::new(connecting.await?)).await }
    })
    .await;
}

async fn accept_forever<F>(listener: TcpListener, handle: impl Fn(Connection, SocketAddr) -> F)
where
    F: Future<Output = io::Result<()>> + 'static,
{
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            // A connection's error concerns only its client, who sees it close.
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, client)) => drop(connections.spawn_local(handle(Connection::new(stream), client))),
                Err(_) => sleep(PAUSE_AFTER_ACCEPT_ERROR).await,
            },
        }
    }
}
