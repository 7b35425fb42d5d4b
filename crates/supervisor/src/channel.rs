//! Frames on a Unix stream socket: two lengths, a JSON message, a raw payload. Descriptors can ride along.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::Interest;

const HEADER_BYTES: usize = 8;
const READ_BYTES: usize = 16 << 10;
const MAX_DESCRIPTORS: usize = 4;

fn encode(message: &impl Serialize, payload: &[u8], frames: &mut Vec<u8>) {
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

/// Sends on a blocking socket, or a short message on any socket that has room for it.
pub(crate) fn send(
    socket: impl AsFd,
    message: &impl Serialize,
    descriptors: &[BorrowedFd<'_>],
) -> io::Result<()> {
    let mut frame = Vec::new();
    encode(message, &[], &mut frame);
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !descriptors.is_empty() {
        control.push(SendAncillaryMessage::ScmRights(descriptors));
    }
    let mut rest = frame.as_slice();
    while !rest.is_empty() {
        let sent = rustix::io::retry_on_intr(|| {
            sendmsg(&socket, &[IoSlice::new(rest)], &mut control, SendFlags::NOSIGNAL)
        })?;
        rest = &rest[sent..];
        control.clear();
    }
    Ok(())
}

/// What has been received and not yet read as frames.
#[derive(Default)]
pub(crate) struct Inbox {
    bytes: Vec<u8>,
    descriptors: Vec<OwnedFd>,
}

impl Inbox {
    /// Reads once. The end of the stream is an error, since no peer ever ends a conversation politely.
    pub fn fill(&mut self, socket: impl AsFd) -> io::Result<()> {
        let mut chunk = [0; READ_BYTES];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let received = rustix::io::retry_on_intr(|| {
            recvmsg(
                &socket,
                &mut [IoSliceMut::new(&mut chunk)],
                &mut control,
                RecvFlags::CMSG_CLOEXEC,
            )
        })?;
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(descriptors) = message {
                self.descriptors.extend(descriptors);
            }
        }
        if received.bytes == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.bytes.extend(&chunk[..received.bytes]);
        Ok(())
    }

    /// The next whole frame, if one has arrived.
    pub fn take<T: DeserializeOwned>(&mut self) -> io::Result<Option<(T, Vec<u8>)>> {
        let Some((&[a, b, c, d, e, f, g, h], body)) =
            self.bytes.split_first_chunk::<HEADER_BYTES>()
        else {
            return Ok(None);
        };
        let message_bytes = u32::from_le_bytes([a, b, c, d]) as usize;
        let body_bytes = message_bytes + u32::from_le_bytes([e, f, g, h]) as usize;
        let Some(body) = body.get(..body_bytes) else { return Ok(None) };
        let frame =
            (serde_json::from_slice(&body[..message_bytes])?, body[message_bytes..].to_vec());
        self.bytes.drain(..HEADER_BYTES + body_bytes);
        self.bytes.shrink_to(2 * READ_BYTES);
        Ok(Some(frame))
    }

    pub fn take_descriptors(&mut self) -> Vec<OwnedFd> {
        std::mem::take(&mut self.descriptors)
    }

    pub fn receive_blocking<T: DeserializeOwned>(&mut self, socket: impl AsFd) -> io::Result<T> {
        loop {
            match self.take()? {
                Some((message, _)) => return Ok(message),
                None => self.fill(&socket)?,
            }
        }
    }
}

/// One end of a conversation, for async code. Sending never waits, so two peers cannot block each other.
pub(crate) struct Channel {
    socket: tokio::net::UnixStream,
    pub inbox: Inbox,
    outbox: Outbox,
}

impl Channel {
    pub fn new(socket: std::os::unix::net::UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        tokio::net::UnixStream::from_std(socket).map(Self::from)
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
                read = socket.async_io(Interest::READABLE, || inbox.fill(&*socket)) => read?,
                written = socket.async_io(Interest::WRITABLE, || outbox.flush(&*socket)), if must_write => {
                    return written.map(|()| None);
                }
            }
        }
    }

    /// Sends what it can without waiting, and then the end of the stream.
    pub fn finish(&mut self) {
        let _ = self.outbox.flush(&self.socket);
        let _ = rustix::net::shutdown(&self.socket, rustix::net::Shutdown::Write);
    }
}

impl From<tokio::net::UnixStream> for Channel {
    fn from(socket: tokio::net::UnixStream) -> Self {
        Self { socket, inbox: Inbox::default(), outbox: Outbox::default() }
    }
}

#[derive(Default)]
struct Outbox {
    bytes: Vec<u8>,
    sent: usize,
    backed_up: bool,
}

impl Outbox {
    fn flush(&mut self, socket: impl AsFd) -> io::Result<()> {
        self.backed_up = true;
        while self.sent < self.bytes.len() {
            self.sent += rustix::net::send(&socket, &self.bytes[self.sent..], SendFlags::NOSIGNAL)?;
        }
        self.bytes.clear();
        self.bytes.shrink_to(READ_BYTES);
        (self.sent, self.backed_up) = (0, false);
        Ok(())
    }
}
