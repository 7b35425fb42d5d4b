//! Unix stream sockets as the carrier of frames. Descriptors can ride along.

use std::fs::File;
use std::future::poll_fn;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::pin::pin;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage, recvmsg,
    sendmsg,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::Interest;

use super::os;
use crate::channel::{Inbox, READ_BYTES, encode};

const MAX_DESCRIPTORS: usize = 8;

/// Where a socket is. Its path may be only about 100 bytes long, and its directory's can be longer.
pub struct Address {
    directory: File,
    path: PathBuf,
}

impl Address {
    pub fn new(directory: &Path, name: &str) -> io::Result<Self> {
        let directory = File::open(directory)?;
        Ok(Self { path: os::socket_path(&directory, name), directory })
    }

    pub async fn connect(&self) -> io::Result<Socket> {
        let mut connecting = pin!(tokio::net::UnixStream::connect(&self.path));
        poll_fn(|context| os::within(&self.directory, || connecting.as_mut().poll(context))?)
            .await
            .map(Socket)
    }

    pub(super) fn listen(&self) -> io::Result<UnixListener> {
        os::within(&self.directory, || {
            let _ = std::fs::remove_file(&self.path);
            UnixListener::bind(&self.path)
        })?
    }

    pub(super) fn listen_and_connect(&self) -> io::Result<(UnixListener, Socket)> {
        let listener = self.listen()?;
        let stream = os::within(&self.directory, || UnixStream::connect(&self.path))??;
        Ok((listener, Socket::new(stream)?))
    }
}

pub struct Listener(pub(super) tokio::net::UnixListener);

impl Listener {
    pub(super) fn new(listener: UnixListener) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        tokio::net::UnixListener::from_std(listener).map(Self)
    }

    /// Safe to cancel.
    pub async fn accept(&mut self) -> io::Result<Socket> {
        Ok(Socket(self.0.accept().await?.0))
    }
}

pub struct Socket(pub(super) tokio::net::UnixStream);

impl Socket {
    pub(super) fn new(socket: UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        tokio::net::UnixStream::from_std(socket).map(Self)
    }

    /// Waits for bytes and reads once. The end of the stream is an error.
    pub async fn receive(&self, inbox: &mut Inbox) -> io::Result<()> {
        self.0.async_io(Interest::READABLE, || inbox.fill(&self.0)).await
    }

    pub fn try_send(&self, bytes: &[u8]) -> io::Result<usize> {
        Ok(rustix::net::send(&self.0, bytes, os::SEND_FLAGS)?)
    }

    /// Calls `write` each time that there is room, until it no longer would block.
    pub async fn when_writable(&self, write: impl FnMut() -> io::Result<()>) -> io::Result<()> {
        self.0.async_io(Interest::WRITABLE, write).await
    }
}

/// Sends on a blocking socket, or a short message on any socket that has room for it.
pub fn send(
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
            sendmsg(&socket, &[IoSlice::new(rest)], &mut control, os::SEND_FLAGS)
        })?;
        rest = &rest[sent..];
        control.clear();
    }
    Ok(())
}

impl Inbox {
    /// Reads once. The end of the stream is an error.
    pub fn fill(&mut self, socket: impl AsFd) -> io::Result<()> {
        let mut chunk = [0; READ_BYTES];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let received = rustix::io::retry_on_intr(|| {
            recvmsg(&socket, &mut [IoSliceMut::new(&mut chunk)], &mut control, os::RECEIVE_FLAGS)
        })?;
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(descriptors) = message {
                self.descriptors.extend(descriptors.map(os::own_received));
            }
        }
        if received.bytes == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.bytes.extend(&chunk[..received.bytes]);
        Ok(())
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
