//! Whole directory trees: reading one from a disk or a tar stream, and writing it to either.
//!
//! Each reader hands [`Entry`]s to a callback, and each writer takes them, so any pair can be joined. Images' layers,
//! snapshots and a directory's upload or download all go this way.

mod tar_stream;
mod unpack;
mod walk;

use std::ffi::OsStr;
use std::io::{self, Read};
use std::path::PathBuf;
use std::time::SystemTime;

pub use self::tar_stream::{Dialect, TarWriter, read_tar};
pub use self::unpack::{Removals, Unpacker};
pub use self::walk::{Origin, walk};
use crate::Dir;

/// What a file takes on most disks, however short it is.
const BLOCK_BYTES: u64 = 4096;
/// On a directory of an overlay's layer, it hides the same directory of the layers below.
const OPAQUE_ATTRIBUTE: &str = "user.overlay.opaque";

#[derive(Clone, Debug)]
pub struct Entry {
    /// From the top of the tree, with no dots in it.
    pub path: PathBuf,
    pub kind: Kind,
    pub mode: u32,
    pub modified: SystemTime,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Directory,
    /// A directory that replaces that of the layers below, and is not merged with it.
    OpaqueDirectory,
    /// With its size.
    File(u64),
    Symlink(PathBuf),
    /// To an earlier entry.
    HardLink(PathBuf),
    Fifo,
    /// What the layers below have at this path is gone.
    Whiteout,
    /// What the layers below have in this directory is gone.
    Emptied,
}

/// Where a file's bytes are.
pub enum Content<'a> {
    Stream(&'a mut dyn Read),
    Disk(&'a Dir, &'a OsStr, Origin),
}

impl Entry {
    pub fn disk_bytes(&self) -> u64 {
        match self.kind {
            Kind::File(size) => size.max(1).checked_next_multiple_of(BLOCK_BYTES).unwrap_or(size),
            _ => BLOCK_BYTES,
        }
    }

    /// Names the entry in an error.
    pub(crate) fn blame(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("{}: {error}", self.path.display()))
    }
}

impl Content<'_> {
    /// A file on a disk that has changed size since it was listed is cut or padded to `size`.
    pub fn read<T>(
        self,
        size: u64,
        read: impl FnOnce(&mut dyn Read) -> io::Result<T>,
    ) -> io::Result<T> {
        match self {
            Self::Stream(stream) => read(stream),
            Self::Disk(dir, name, origin) => {
                read(&mut walk::open(dir, name, origin)?.chain(io::repeat(0)).take(size))
            }
        }
    }
}

fn malformed(problem: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem.into())
}
