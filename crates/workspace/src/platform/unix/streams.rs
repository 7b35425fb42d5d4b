//! Calls on an open file, which may be a pipe or a terminal.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use rustix::io::{ioctl_fionread, retry_on_intr};

use crate::{Direction, Watch};

pub const NULL_DEVICE: &str = "/dev/null";

/// Keep it from one wait to the next.
#[derive(Default)]
pub struct Poller {}

impl Poller {
    /// Returns when a file is ready, or after `limit`.
    pub fn wait(&mut self, watches: &mut [Watch<'_>], limit: Option<Duration>) -> io::Result<()> {
        let began = Instant::now();
        let event = |direction| match direction {
            Direction::Read => PollFlags::IN,
            Direction::Write => PollFlags::OUT,
        };
        let mut polled: Vec<_> =
            watches.iter().map(|watch| PollFd::new(watch.file, event(watch.direction))).collect();
        retry_on_intr(|| {
            let left = limit.map(|span| span.saturating_sub(began.elapsed()));
            poll(&mut polled, left.and_then(|left| Timespec::try_from(left).ok()).as_ref())
        })?;
        for (watch, polled) in watches.iter_mut().zip(polled) {
            watch.ready = !polled.revents().is_empty();
            watch.hung_up = polled.revents().contains(PollFlags::HUP);
        }
        Ok(())
    }
}

/// Leaves the cursor where it is.
pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
    file.write_at(bytes, offset)
}

/// `ESPIPE` for a pipe, on systems that would pretend to seek in one.
pub fn seekable(file: &File) -> io::Result<&File> {
    Ok(file)
}

pub fn set_append(file: &File, append: bool) -> io::Result<()> {
    let mut flags = fcntl_getfl(file)?;
    flags.set(OFlags::APPEND, append);
    Ok(fcntl_setfl(file, flags)?)
}

/// How much can be read without waiting, where the system tells.
pub fn waiting_bytes(file: &File) -> Option<u64> {
    ioctl_fionread(file).ok()
}

/// Columns and rows.
pub fn terminal_size(file: &File) -> Option<[u16; 2]> {
    rustix::termios::tcgetwinsize(file).ok().map(|size| [size.ws_col, size.ws_row])
}
