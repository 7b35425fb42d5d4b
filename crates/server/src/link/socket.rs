//! A link over a WebSocket.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::{SinkExt, Stream, StreamExt};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use runward_engine::LinkEnd;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha1::{Digest, Sha1};
use tokio_websockets::{ClientBuilder, Limits, Message, ServerBuilder, WebSocketStream};

use super::{mailboxes, within};

/// Each link's buffers grow to about this.
const MAX_MESSAGE_BYTES: usize = 64 << 10;

pub struct Socket(WebSocketStream<TokioIo<Upgraded>>);

impl Socket {
    pub fn of_server(upgraded: Upgraded) -> Self {
        Self(ServerBuilder::new().limits(limits()).serve(TokioIo::new(upgraded)))
    }

    pub fn of_runner(upgraded: Upgraded) -> Self {
        Self(ClientBuilder::new().limits(limits()).take_over(TokioIo::new(upgraded)))
    }

    pub async fn say(&mut self, greeting: &(impl Serialize + Sync)) -> io::Result<()> {
        let message = Message::binary(serde_json::to_vec(greeting)?);
        self.0.send(message).await.map_err(io::Error::other)
    }

    pub async fn hear<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        Ok(serde_json::from_slice(&next_message(&mut self.0).await?)?)
    }

    /// Carries frames both ways until the link is lost.
    pub async fn carry(self, end: LinkEnd, silence_limit: Duration) -> io::Result<Infallible> {
        let (mut outbox, mut inbox) = mailboxes(end, silence_limit);
        let (mut sink, mut stream) = self.0.split();
        let send = async {
            loop {
                let batch = outbox.next(MAX_MESSAGE_BYTES).await?;
                sink.send(Message::binary(batch)).await.map_err(io::Error::other)?;
            }
        };
        let receive = async {
            loop {
                inbox.take(within(silence_limit, next_message(&mut stream)).await?)?;
            }
        };
        tokio::select! {
            lost = send => lost,
            lost = receive => lost,
        }
    }
}

fn limits() -> Limits {
    Limits::default().max_payload_len(Some(MAX_MESSAGE_BYTES))
}

/// Passes over pings, which a proxy may send while the other end is dead.
async fn next_message(
    stream: &mut (impl Stream<Item = Result<Message, tokio_websockets::Error>> + Unpin),
) -> io::Result<Bytes> {
    while let Some(message) = stream.next().await.transpose().map_err(io::Error::other)? {
        if message.is_binary() {
            return Ok(message.into_payload().into());
        }
    }
    Err(io::Error::other("the other side closed the link"))
}

/// A value for `Sec-WebSocket-Key`.
pub fn new_key() -> String {
    BASE64_STANDARD.encode(runward_protocol::random_id("", 16))
}

/// The `Sec-WebSocket-Accept` that RFC 6455 asks for.
pub fn accept_key(key: &str) -> String {
    BASE64_STANDARD.encode(Sha1::digest(format!("{key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11")))
}
