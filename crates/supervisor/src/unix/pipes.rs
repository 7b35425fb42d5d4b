//! The service's ends of a job's pipes or terminal.

use std::io;
use std::os::fd::OwnedFd;
use std::task::{Context, Poll, ready};

use rustix::io::Errno;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::os;
use super::sys::watch;

const DEFAULT_PIPE_BYTES: usize = 64 << 10;

pub type StreamEnd = OwnedFd;

pub struct Source(AsyncFd<OwnedFd>);

impl Source {
    /// The largest pipe that a command can ask for without privileges.
    pub const MAX_BYTES: usize = 1 << 20;

    pub fn new(end: StreamEnd) -> io::Result<Self> {
        watch(end, Interest::READABLE).map(Self)
    }

    /// Reads what is there into the spare room of `buffer`, without waiting. 0 is the end of the stream.
    pub fn read(&self, buffer: &mut Vec<u8>) -> io::Result<usize> {
        let bytes = rustix::io::read(&self.0, rustix::buffer::spare_capacity(buffer))?;
        if bytes == DEFAULT_PIPE_BYTES {
            // The pipe was full: a larger one means fewer switches between the writer and us.
            os::enlarge_pipe(&self.0, Self::MAX_BYTES);
        }
        Ok(bytes)
    }

    pub fn poll_read(
        &mut self,
        context: &mut Context<'_>,
        buffer: &mut Vec<u8>,
    ) -> Poll<io::Result<usize>> {
        loop {
            let mut ready = ready!(self.0.poll_read_ready(context))?;
            if let Ok(read) = ready.try_io(|_| self.read(buffer)) {
                return Poll::Ready(read);
            }
        }
    }
}

pub struct Sink(AsyncFd<OwnedFd>);

impl Sink {
    pub fn new(end: StreamEnd) -> io::Result<Self> {
        watch(end, Interest::WRITABLE).map(Self)
    }

    pub fn poll_write(
        &mut self,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        loop {
            let mut ready = ready!(self.0.poll_write_ready(context))?;
            match rustix::io::write(&self.0, bytes) {
                Err(Errno::AGAIN) if !ready.ready().is_write_closed() => ready.clear_ready(),
                written => return Poll::Ready(Ok(written?)),
            }
        }
    }
}
