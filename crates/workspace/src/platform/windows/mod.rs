//! Windows.

mod dir;
mod errno;
mod names;
mod streams;

use std::fs::File;
use std::io;
use std::time::UNIX_EPOCH;

pub(crate) use dir::Dir;
pub use errno::Errno;
pub use names::*;
pub use streams::*;
use winx::winapi_util::file::{information, typ};

use super::metadata::{Metadata, Numbers};
use crate::FileType;

pub(crate) const IGNORES_CASE: bool = true;

/// The mode is made up from the type and the read-only attribute.
pub fn metadata_of(file: &File) -> io::Result<Metadata> {
    let device = typ(file)?;
    if !device.is_disk() {
        let kind = if device.is_pipe() { FileType::Fifo } else { FileType::CharacterDevice };
        let numbers = Numbers { mode: kind.as_raw_mode() | 0o600, nlink: 1, ..Numbers::default() };
        let [accessed, modified, changed, created] = [UNIX_EPOCH; 4];
        return Ok(Metadata { numbers, accessed, modified, changed, created });
    }
    let (found, identity) = (file.metadata()?, information(file)?);
    let kind = file_type(found.file_type());
    let permissions = match kind {
        FileType::Symlink => 0o777,
        FileType::Directory => 0o755,
        _ if found.permissions().readonly() => 0o444,
        _ => 0o644,
    };
    let numbers = Numbers {
        dev: identity.volume_serial_number(),
        ino: identity.file_index(),
        mode: kind.as_raw_mode() | permissions,
        nlink: identity.number_of_links(),
        size: found.len(),
        blksize: 4096,
        blocks: found.len().div_ceil(4096) * 8,
        ..Numbers::default()
    };
    let (accessed, modified, created) = (found.accessed()?, found.modified()?, found.created()?);
    Ok(Metadata { numbers, accessed, modified, changed: modified, created })
}

/// Junctions, mount points and all else that stands for another name count as links.
fn file_type(kind: std::fs::FileType) -> FileType {
    match kind {
        _ if kind.is_symlink() => FileType::Symlink,
        _ if kind.is_dir() => FileType::Directory,
        _ => FileType::RegularFile,
    }
}

/// Only the owner's right to write has a counterpart, and only on a file.
pub(crate) fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    let found = file.metadata()?;
    let mut permissions = found.permissions();
    permissions.set_readonly(mode & 0o200 == 0);
    if found.is_dir() { Ok(()) } else { file.set_permissions(permissions) }
}

/// A new file takes the access list of its directory.
pub(crate) fn try_set_owner(_file: &File, _user: u32, _group: u32) {}
