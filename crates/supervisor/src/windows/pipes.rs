//! The service's ends of a job's pipes.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::os::windows::io::AsRawHandle;
use std::pin::Pin;
use std::ptr::{null, null_mut};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::AsyncWrite;
use tokio::time::{Instant, Sleep, sleep};
use windows_sys::Win32::System::Pipes::{CreatePipe, PeekNamedPipe};

use super::sys::{checked, owned};

const SHORTEST_REST: Duration = Duration::from_millis(1);
const LONGEST_REST: Duration = Duration::from_millis(32);

pub type StreamEnd = File;

/// The end to read and the end to write.
pub fn pipe(capacity: usize) -> io::Result<(File, File)> {
    let (mut reader, mut writer) = (null_mut(), null_mut());
    // SAFETY: both handles are new.
    unsafe {
        checked(CreatePipe(&mut reader, &mut writer, null(), capacity as u32))?;
        Ok((owned(reader)?.into(), owned(writer)?.into()))
    }
}

/// Looks into the pipe at intervals. A read that waited on another thread could be holding the command's last bytes at
/// the moment when its exit is reported.
pub struct Source {
    pipe: File,
    rest: Duration,
    next_look: Pin<Box<Sleep>>,
}

impl Source {
    /// What a command's output pipes hold.
    pub const MAX_BYTES: usize = 1 << 20;

    pub fn new(pipe: StreamEnd) -> io::Result<Self> {
        Ok(Self { pipe, rest: SHORTEST_REST, next_look: Box::pin(sleep(Duration::ZERO)) })
    }

    /// Reads what is there into the spare room of `buffer`, without waiting. An error of another kind than
    /// `WouldBlock` is the end of the stream.
    pub fn read(&self, buffer: &mut Vec<u8>) -> io::Result<usize> {
        let (handle, mut waiting) = (self.pipe.as_raw_handle(), 0);
        // SAFETY: the handle is open, and only the count is asked for.
        checked(unsafe {
            PeekNamedPipe(handle, null_mut(), 0, null_mut(), &mut waiting, null_mut())
        })?;
        if waiting == 0 {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let room = buffer.capacity() - buffer.len();
        (&self.pipe).take(u64::from(waiting).min(room as u64)).read_to_end(buffer)
    }

    pub fn poll_read(
        &mut self,
        context: &mut Context<'_>,
        buffer: &mut Vec<u8>,
    ) -> Poll<io::Result<usize>> {
        loop {
            ready!(self.next_look.as_mut().poll(context));
            match self.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.next_look.as_mut().reset(Instant::now() + self.rest);
                    self.rest = LONGEST_REST.min(2 * self.rest);
                }
                read => {
                    self.rest = SHORTEST_REST;
                    return Poll::Ready(read);
                }
            }
        }
    }
}

pub struct Sink {
    pipe: tokio::fs::File,
    /// How many bytes another thread is writing.
    in_flight: Option<usize>,
}

impl Sink {
    pub fn new(pipe: StreamEnd) -> io::Result<Self> {
        Ok(Self { pipe: pipe.into(), in_flight: None })
    }

    /// Until it is ready, it has to be called with the same bytes.
    pub fn poll_write(
        &mut self,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let mut pipe = Pin::new(&mut self.pipe);
        let count = match self.in_flight {
            Some(count) => count,
            None => *self.in_flight.insert(ready!(pipe.as_mut().poll_write(context, bytes))?),
        };
        let written = ready!(pipe.poll_flush(context));
        self.in_flight = None;
        Poll::Ready(written.map(|()| count))
    }
}
