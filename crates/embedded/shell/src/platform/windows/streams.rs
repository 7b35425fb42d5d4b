//! Streams that threads share.

use std::fs::File;
use std::io::{self, Write};
use std::os::windows::io::{AsHandle, OwnedHandle};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use runward_workspace::{OpenOptions, Root};

use super::pipe::PipeEnd;
use super::watched::Watched;
use crate::stream::Stream;

pub fn into_file(handle: impl Into<OwnedHandle>) -> File {
    handle.into().into()
}

pub fn duplicate(stream: impl AsHandle) -> io::Result<File> {
    stream.as_handle().try_clone_to_owned().map(File::from)
}

/// Not every file system, and not Wine, makes an append one step, so two at once could overwrite each other.
pub fn write_in_turn(mut file: &File, bytes: &[u8]) -> io::Result<usize> {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    file.write(bytes)
}

/// The job's stdin, as the first shell has it. A thread of its own does the reads that nothing can interrupt.
pub fn first_input(mut stdin: File) -> io::Result<Stream> {
    let (reader, mut writer) = pipe()?;
    std::thread::Builder::new().spawn(move || io::copy(&mut stdin, &mut writer))?;
    Ok(reader)
}

/// The end to read and the end to write.
pub fn pipe() -> io::Result<(Stream, Stream)> {
    let (reader, writer) = PipeEnd::pair(&[]);
    Ok((Stream::Pipe(reader.into()), Stream::Pipe(writer.into())))
}

/// A here-document.
pub fn holding(bytes: &[u8]) -> io::Result<Stream> {
    Ok(Stream::Pipe(PipeEnd::pair(bytes).0.into()))
}

/// False if a read would still block at the deadline.
pub fn is_readable_by(stream: &Stream, deadline: Instant) -> bool {
    if let Stream::Pipe(pipe) = stream { pipe.is_readable_by(deadline) } else { true }
}

pub fn has_lost_reader(pipe: &Stream) -> bool {
    matches!(pipe, Stream::Pipe(end) if end.has_lost_reader())
}

/// There are no FIFOs to wait for.
pub fn open(root: &Root, path: &Path, options: &OpenOptions) -> io::Result<File> {
    root.open_file(path, options)
}

/// Bytes that a process and all of its children add to.
#[derive(Clone)]
pub struct SharedLog(Arc<Watched<Vec<u8>>>);

impl SharedLog {
    pub fn new() -> io::Result<Self> {
        Ok(Self(Arc::default()))
    }

    pub fn append(&self, bytes: &[u8]) {
        self.0.change(|log| log.extend_from_slice(bytes));
    }

    pub fn length(&self) -> usize {
        self.0.change(|log| log.len())
    }

    pub fn read(&self) -> Vec<u8> {
        self.0.change(|log| log.clone())
    }
}
