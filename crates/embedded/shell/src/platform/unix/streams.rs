//! Pipes, FIFOs and files that forks share.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use runward_os::nameless_file;
use runward_workspace::{OpenOptions, Root};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use rustix::io::retry_on_intr;

use super::heed_signals;
use crate::shell::Shell;
use crate::stream::Stream;

pub fn into_file(descriptor: impl Into<OwnedFd>) -> File {
    descriptor.into().into()
}

pub fn duplicate(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

/// The job's stdin, as the first shell has it.
pub fn first_input(stdin: File) -> io::Result<Stream> {
    Ok(stdin.into())
}

/// The end to read and the end to write.
pub fn pipe() -> io::Result<(Stream, Stream)> {
    let (reader, writer) = io::pipe()?;
    Ok((into_file(reader).into(), into_file(writer).into()))
}

/// A here-document.
pub fn holding(bytes: &[u8]) -> io::Result<Stream> {
    let mut file = nameless_file()?;
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file.into())
}

/// False if a read would still block at the deadline.
pub fn is_readable_by(stream: &Stream, deadline: Instant) -> bool {
    let Some(file) = stream.file() else { return true };
    let left = Timespec::try_from(deadline.saturating_duration_since(Instant::now())).ok();
    poll(&mut [PollFd::new(file, PollFlags::IN)], left.as_ref()) != Ok(0)
}

pub fn has_lost_reader(pipe: &Stream) -> bool {
    pipe.file().is_some_and(|file| {
        let mut watched = [PollFd::new(file, PollFlags::OUT)];
        poll(&mut watched, Some(&Timespec::default())).is_ok()
            && watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
    })
}

/// Waits for the other end of a FIFO, which the workspace does not.
pub fn open(root: &Root, path: &Path, options: &OpenOptions) -> io::Result<File> {
    let file = runward_utilities::open_awaiting_reader(root, path, options, heed_signals)?;
    if !file.metadata()?.is_file() {
        if !options.write {
            let pause = Timespec { tv_sec: 0, tv_nsec: 2_000_000 };
            while retry_on_intr(|| poll(&mut [PollFd::new(&file, PollFlags::IN)], Some(&pause)))?
                == 0
                && !has_silent_writer(&file)?
            {
                heed_signals();
            }
        }
        fcntl_setfl(&file, fcntl_getfl(&file)? - OFlags::NONBLOCK)?;
    }
    Ok(file)
}

/// `poll` tells nothing of a writer before it writes. `tee` does, and takes no byte out.
#[cfg(target_os = "linux")]
fn has_silent_writer(fifo: &File) -> io::Result<bool> {
    let (_reader, spare) = io::pipe()?;
    Ok(rustix::pipe::tee(fifo, spare, 1, rustix::pipe::SpliceFlags::NONBLOCK)
        == Err(rustix::io::Errno::AGAIN))
}

#[cfg(not(target_os = "linux"))]
fn has_silent_writer(_: &File) -> io::Result<bool> {
    Ok(false)
}

/// Runs `node` or `wasm` with the shell's first three descriptors.
pub fn run_guest<T: Send + 'static>(
    shell: &Shell,
    guest: impl FnOnce([File; 3]) -> T + Send + 'static,
) -> io::Result<T> {
    let [stdin, stdout, stderr] = [0, 1, 2].map(|number| shell.stream(number).to_file(number == 0));
    Ok(guest([stdin?, stdout?, stderr?]))
}

/// Bytes that a process and all of its children add to.
#[derive(Clone)]
pub struct SharedLog(Arc<File>);

impl SharedLog {
    pub fn new() -> io::Result<Self> {
        let file = nameless_file()?;
        fcntl_setfl(&file, OFlags::APPEND)?;
        Ok(Self(file.into()))
    }

    pub fn append(&self, bytes: &[u8]) {
        (&*self.0).write_all(bytes).ok();
    }

    pub fn length(&self) -> usize {
        self.0.metadata().map_or(0, |found| found.len() as usize)
    }

    pub fn read(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.length()];
        self.0.read_exact_at(&mut bytes, 0).ok();
        bytes
    }
}
