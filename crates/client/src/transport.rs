//! Connections to one server. They are made here, not by a general pool, so that each is checked before it carries a
//! token and a failure says whether anything was sent. No proxy is ever used.

use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use http::{HeaderValue, Request, Response, header};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use runward_protocol::person::with_causes;
use tokio::net::TcpStream;

use crate::{ClientError, LocalServer, Result};

const MAX_IDLE_CONNECTIONS: usize = 8;

pub(crate) type Connection = SendRequest<Full<Bytes>>;

pub(crate) struct Transport {
    pub(crate) server: LocalServer,
    idle: Mutex<Vec<Connection>>,
}

impl Transport {
    pub(crate) fn new(server: LocalServer) -> Self {
        Self { server, idle: Mutex::default() }
    }

    /// Give the connection back with [`Self::reuse`] once the body is read.
    pub(crate) async fn send(
        &self,
        mut request: Request<Full<Bytes>>,
    ) -> Result<(Response<Incoming>, Connection)> {
        let host = HeaderValue::from_str(self.authority()?).map_err(not_delivered)?;
        request.headers_mut().insert(header::HOST, host);
        let mut connection = self.connection().await?;
        match connection.try_send_request(request).await {
            Ok(response) => Ok((response, connection)),
            Err(mut error) => Err(match error.take_message() {
                Some(_unsent) => not_delivered(error.into_error()),
                None => ClientError::Broken(with_causes(&error.into_error())),
            }),
        }
    }

    pub(crate) fn reuse(&self, connection: Connection) {
        let mut idle = self.idle();
        if idle.len() < MAX_IDLE_CONNECTIONS {
            idle.push(connection);
        }
    }

    async fn connection(&self) -> Result<Connection> {
        loop {
            let Some(mut connection) = self.idle().pop() else { break };
            if connection.ready().await.is_ok() && self.server.is_listening() {
                return Ok(connection);
            }
        }
        self.check_listening()?;
        let socket = TcpStream::connect(self.authority()?).await.map_err(not_delivered)?;
        // Still listening after connecting: so the port had not passed to somebody else.
        self.check_listening()?;
        socket.set_nodelay(true).map_err(not_delivered)?;
        let (mut connection, driver) =
            handshake(TokioIo::new(socket)).await.map_err(not_delivered)?;
        tokio::spawn(driver);
        connection.ready().await.map_err(not_delivered)?;
        Ok(connection)
    }

    fn check_listening(&self) -> Result<()> {
        if self.server.is_listening() {
            return Ok(());
        }
        Err(ClientError::NotDelivered(format!("process {} no longer listens", self.server.pid)))
    }

    fn authority(&self) -> Result<&str> {
        let url = self.server.plain_url();
        let authority = url.strip_prefix("http://").map(|rest| rest.trim_end_matches('/'));
        authority.ok_or_else(|| ClientError::NotDelivered(format!("{url} is not an http address")))
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn not_delivered(error: impl std::error::Error) -> ClientError {
    ClientError::NotDelivered(with_causes(&error))
}
