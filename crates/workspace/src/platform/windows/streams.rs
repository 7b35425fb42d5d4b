//! Calls on an open file, which may be a pipe.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::windows::fs::FileExt;
use std::os::windows::io::AsRawHandle;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use winx::winapi_util::file::typ;

use super::Errno;
use crate::{Direction, Watch};

pub const NULL_DEVICE: &str = "NUL";
/// For a new probe to notice what is in the pipe already.
const PROBE_START: Duration = Duration::from_millis(20);

/// Keep it from one wait to the next.
///
/// A pipe cannot be polled here. A thread probes it with a read of no bytes, which takes nothing and returns when there
/// are some or the writer has gone. Every other file, and every write, counts as ready.
#[derive(Default)]
pub struct Poller {
    /// By handle. Set once the probe has returned.
    probes: HashMap<usize, Arc<AtomicBool>>,
}

impl Poller {
    /// Returns when a file is ready, or after `limit`.
    pub fn wait(&mut self, watches: &mut [Watch<'_>], limit: Option<Duration>) -> io::Result<()> {
        let (began, mut limit) = (Instant::now(), limit.unwrap_or(Duration::MAX));
        let key = |watch: &Watch<'_>| watch.file.as_raw_handle() as usize;
        for watch in watches.iter().filter(|watch| watch.direction == Direction::Read) {
            // Asking for the type of a pipe could wait for its probe, so that comes second.
            if !self.probes.contains_key(&key(watch)) && typ(watch.file)?.is_pipe() {
                self.probes.insert(key(watch), probe(watch.file.try_clone()?)?);
                limit = limit.max(PROBE_START);
            }
        }
        loop {
            for watch in watches.iter_mut() {
                let probe = self.probes.get(&key(watch));
                watch.ready = probe.is_none_or(|returned| returned.load(Ordering::Acquire));
                if watch.ready {
                    self.probes.remove(&key(watch));
                }
            }
            let left = limit.saturating_sub(began.elapsed());
            if left.is_zero() || watches.iter().any(|watch| watch.ready) {
                return Ok(());
            }
            thread::park_timeout(left);
        }
    }
}

fn probe(mut pipe: File) -> io::Result<Arc<AtomicBool>> {
    let returned = Arc::new(AtomicBool::new(false));
    let (signal, waiter) = (returned.clone(), thread::current());
    thread::Builder::new().spawn(move || {
        let _ = pipe.read(&mut []);
        signal.store(true, Ordering::Release);
        waiter.unpark();
    })?;
    Ok(returned)
}

/// Leaves the cursor where it is.
pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    keeping_cursor(file, || file.seek_read(buffer, offset))
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
    keeping_cursor(file, || file.seek_write(bytes, offset))
}

fn keeping_cursor(mut file: &File, act: impl FnOnce() -> io::Result<usize>) -> io::Result<usize> {
    let cursor = seekable(file)?.stream_position()?;
    let outcome = act();
    file.seek(SeekFrom::Start(cursor))?;
    outcome
}

/// `ESPIPE` for a pipe, in which Windows would pretend to seek.
pub fn seekable(file: &File) -> io::Result<&File> {
    if typ(file)?.is_pipe() { Err(Errno::SPIPE.into()) } else { Ok(file) }
}

/// That is settled when a file is opened.
pub fn set_append(_file: &File, _append: bool) -> io::Result<()> {
    Err(Errno::NOTSUP.into())
}

pub fn waiting_bytes(_file: &File) -> Option<u64> {
    None
}

/// Jobs have no terminal here.
pub fn terminal_size(_file: &File) -> Option<[u16; 2]> {
    None
}
