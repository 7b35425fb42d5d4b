//! A pipe in memory. A thread that waits on one of the host's could be neither killed nor timed out.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::Instant;

use runward_workspace::Errno;

use super::process::{PIPE, own_pid, send};
use super::watched::Watched;

const CAPACITY: usize = 64 << 10;
/// A write of up to this size is never mixed with another.
const WHOLE_WRITE_BYTES: usize = 4096;

struct Pipe {
    bytes: VecDeque<u8>,
    has_reader: bool,
    has_writer: bool,
}

impl Pipe {
    fn is_readable(&self) -> bool {
        !self.bytes.is_empty() || !self.has_writer
    }
}

/// Closed when it is dropped.
pub struct PipeEnd {
    pipe: Arc<Watched<Pipe>>,
    is_reader: bool,
}

impl PipeEnd {
    /// The end to read and the end to write. `content` may be more than fits.
    pub(super) fn pair(content: &[u8]) -> (Self, Self) {
        let pipe = Pipe { bytes: content.to_vec().into(), has_reader: true, has_writer: true };
        let pipe = Arc::new(Watched::new(pipe));
        (Self { pipe: pipe.clone(), is_reader: true }, Self { pipe, is_reader: false })
    }

    pub(super) fn is_readable_by(&self, deadline: Instant) -> bool {
        self.pipe.wait(Some(deadline), |pipe| pipe.is_readable().then_some(())).is_some()
    }

    pub(super) fn has_lost_reader(&self) -> bool {
        self.pipe.change(|pipe| !pipe.has_reader)
    }

    /// Returns bytes that were read and not used.
    pub(super) fn put_back(&self, unused: Vec<u8>) {
        self.pipe.change(|pipe| {
            let mut later = std::mem::replace(&mut pipe.bytes, unused.into());
            pipe.bytes.append(&mut later);
        });
    }

    pub fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.is_reader {
            return Err(Errno::BADF.into());
        }
        let take = |pipe: &mut Pipe| pipe.is_readable().then(|| pipe.bytes.read(buffer));
        self.pipe.wait(None, take).unwrap_or(Ok(0))
    }

    pub fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        if self.is_reader {
            return Err(Errno::BADF.into());
        }
        let put = |pipe: &mut Pipe| {
            if !pipe.has_reader {
                return Some(None);
            }
            let count = bytes.len().min(CAPACITY.saturating_sub(pipe.bytes.len()));
            (count >= bytes.len().min(WHOLE_WRITE_BYTES)).then(|| {
                pipe.bytes.extend(&bytes[..count]);
                Some(count)
            })
        };
        self.pipe.wait(None, put).flatten().ok_or_else(|| {
            send(own_pid(), Some(PIPE));
            Errno::PIPE.into()
        })
    }
}

impl Drop for PipeEnd {
    fn drop(&mut self) {
        self.pipe.change(|pipe| match self.is_reader {
            true => pipe.has_reader = false,
            false => pipe.has_writer = false,
        });
    }
}
