//! The service's handle on the sandbox: init, and what only a process inside can make.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use tokio::io::Interest;
use tokio::net::TcpSocket;

use crate::channel::{self, Channel, Inbox};
use crate::init::{Errand, Ready};
use crate::tree::ProcFs;

pub struct Inside {
    init: tokio::net::UnixStream,
    /// The sandbox's `/proc` and the path that leads to it, or why there is no sandbox.
    proc: Result<(OwnedFd, PathBuf), String>,
}

impl Inside {
    /// Waits for init to build the sandbox. Also returns the Landlock level's requests for sockets.
    pub fn new(init: UnixStream) -> io::Result<(Self, Option<OwnedFd>)> {
        let mut inbox = Inbox::default();
        let ready: Ready = inbox.receive_blocking(&init)?;
        let mut handles = inbox.take_descriptors().into_iter();
        let proc =
            ready.and_then(|()| handles.next().ok_or_else(|| "too many files are open".to_owned()));
        let proc = proc.map(|handle| {
            let path = format!("/proc/self/fd/{}", handle.as_raw_fd());
            (handle, path.into())
        });
        init.set_nonblocking(true)?;
        Ok((Self { init: tokio::net::UnixStream::from_std(init)?, proc }, handles.next()))
    }

    pub fn proc(&self) -> Option<ProcFs<'_>> {
        self.proc.as_ref().ok().map(|(_, path)| ProcFs(path))
    }

    pub async fn new_reaper(&self) -> io::Result<Channel> {
        self.ask(&Errand::Reaper).await
    }

    pub async fn tcp_socket(&self, ipv6: bool) -> io::Result<TcpSocket> {
        let mut answer = self.ask(&Errand::TcpSocket { ipv6 }).await?;
        answer.receive::<()>().await?;
        let socket = std::net::TcpStream::from(
            answer.inbox.take_descriptors().pop().ok_or(io::ErrorKind::NotFound)?,
        );
        socket.set_nonblocking(true)?;
        Ok(TcpSocket::from_std_stream(socket))
    }

    async fn ask(&self, errand: &Errand) -> io::Result<Channel> {
        if let Err(reason) = &self.proc {
            return Err(io::Error::other(reason.clone()));
        }
        let (ours, theirs) = UnixStream::pair()?;
        self.init
            .async_io(Interest::WRITABLE, || channel::send(&self.init, errand, &[theirs.as_fd()]))
            .await?;
        Channel::new(ours)
    }

    /// Init writes nothing more, so its socket becomes readable only when it is gone.
    pub async fn gone(&self) {
        let _ = self
            .init
            .async_io(Interest::READABLE, || Ok(rustix::io::read(&self.init, &mut [0])?))
            .await;
    }
}
