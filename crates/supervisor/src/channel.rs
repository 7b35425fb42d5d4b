//! Frames on a local stream: two lengths, a JSON message, a raw payload.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::platform::Socket;

const HEADER_BYTES: usize = 8;
pub const READ_BYTES: usize = 16 << 10;

pub fn encode(message: &impl Serialize, payload: &[u8], frames: &mut Vec<u8>) {
    let start = frames.len();
    frames.extend([0; HEADER_BYTES]);
    serde_json::to_writer(&mut *frames, message).expect("messages are plain data with UTF-8 paths");
    let lengths = [frames.len() - start - HEADER_BYTES, payload.len()];
    for (field, length) in frames[start..].chunks_mut(4).zip(lengths) {
        field.copy_from_slice(
            &u32::try_from(length).expect("request bodies are limited").to_le_bytes(),
        );
    }
    frames.extend(payload);
}

/// What has been received and not yet read as frames.
#[derive(Default)]
pub(crate) struct Inbox {
    pub bytes: Vec<u8>,
    #[cfg(unix)]
    pub descriptors: Vec<std::os::fd::OwnedFd>,
}

impl Inbox {
    /// The next whole frame, if one has arrived.
    pub fn take<T: DeserializeOwned>(&mut self) -> io::Result<Option<(T, Vec<u8>)>> {
        let Some((&[a, b, c, d, e, f, g, h], body)) =
            self.bytes.split_first_chunk::<HEADER_BYTES>()
        else {
            return Ok(None);
        };
        let message_bytes = u32::from_le_bytes([a, b, c, d]) as usize;
        if message_bytes == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let body_bytes = message_bytes + u32::from_le_bytes([e, f, g, h]) as usize;
        let Some(body) = body.get(..body_bytes) else { return Ok(None) };
        let frame =
            (serde_json::from_slice(&body[..message_bytes])?, body[message_bytes..].to_vec());
        self.bytes.drain(..HEADER_BYTES + body_bytes);
        self.bytes.shrink_to(2 * READ_BYTES);
        Ok(Some(frame))
    }
}

/// One end of a conversation, for async code. Sending never waits, so two peers cannot block each other.
pub(crate) struct Channel {
    socket: Socket,
    pub inbox: Inbox,
    outbox: Outbox,
}

impl Channel {
    pub fn new(socket: Socket) -> Self {
        Self { socket, inbox: Inbox::default(), outbox: Outbox::default() }
    }

    /// What the socket has no room for goes out during later calls to [`Self::receive`], which also reports a peer
    /// that has gone.
    pub fn send(&mut self, message: &impl Serialize, payload: &[u8]) {
        self.send_later(message, payload);
        let _ = self.outbox.flush(&self.socket);
    }

    /// Like [`Self::send`], but saves waking the peer: the message goes out with the next one.
    pub fn send_later(&mut self, message: &impl Serialize, payload: &[u8]) {
        encode(message, payload, &mut self.outbox.bytes);
    }

    pub fn is_backed_up(&self) -> bool {
        self.outbox.backed_up
    }

    /// Safe to cancel.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<(T, Vec<u8>)> {
        loop {
            if let Some(frame) = self.receive_or_drain().await? {
                return Ok(frame);
            }
        }
    }

    /// Like [`Self::receive`], but gives `None` when a backlog of messages has just gone out.
    pub async fn receive_or_drain<T: DeserializeOwned>(
        &mut self,
    ) -> io::Result<Option<(T, Vec<u8>)>> {
        loop {
            if let Some(frame) = self.inbox.take()? {
                return Ok(Some(frame));
            }
            let Self { socket, inbox, outbox } = self;
            let must_write = outbox.backed_up;
            tokio::select! {
                biased;
                read = socket.receive(inbox) => read?,
                written = socket.when_writable(|| outbox.flush(socket)), if must_write => {
                    return written.map(|()| None);
                }
            }
        }
    }

    /// Sends a frame with no message, which ends the stream. A named pipe cannot be closed in one direction.
    pub fn finish(&mut self) {
        self.outbox.bytes.extend([0; HEADER_BYTES]);
        let _ = self.outbox.flush(&self.socket);
    }
}

#[derive(Default)]
struct Outbox {
    bytes: Vec<u8>,
    sent: usize,
    backed_up: bool,
}

impl Outbox {
    fn flush(&mut self, socket: &Socket) -> io::Result<()> {
        self.backed_up = true;
        while self.sent < self.bytes.len() {
            self.sent += socket.try_send(&self.bytes[self.sent..])?;
        }
        self.bytes.clear();
        self.bytes.shrink_to(READ_BYTES);
        (self.sent, self.backed_up) = (0, false);
        Ok(())
    }
}
