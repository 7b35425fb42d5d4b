//! Windows.

mod dir;
mod errno;
mod names;
mod streams;

use std::fs::File;
use std::io;
use std::os::windows::io::AsRawHandle;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub use dir::Dir;
pub use errno::Errno;
pub use names::*;
pub use streams::*;
use windows_sys::Win32::Storage::FileSystem::{
    FILE_BASIC_INFO, FileBasicInfo, GetFileInformationByHandleEx,
};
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
    let changed = change_time(file).unwrap_or(modified);
    Ok(Metadata { numbers, accessed, modified, changed, created })
}

/// When anything about the file last changed. The standard library does not give it, and FAT does not keep it.
#[expect(unsafe_code)]
fn change_time(file: &File) -> Option<SystemTime> {
    /// Windows counts tenths of a microsecond from 1601.
    const UNIX_EPOCH_TICKS: i64 = 116_444_736_000_000_000;
    let mut info = FILE_BASIC_INFO::default();
    let (buffer, size) = ((&raw mut info).cast(), size_of::<FILE_BASIC_INFO>() as u32);
    // SAFETY: the handle is open, and the buffer has the type and the size that this class of information takes.
    let filled =
        unsafe { GetFileInformationByHandleEx(file.as_raw_handle(), FileBasicInfo, buffer, size) };
    let ticks = u64::try_from(info.ChangeTime.checked_sub(UNIX_EPOCH_TICKS)?)
        .ok()
        .filter(|_| filled != 0)?;
    UNIX_EPOCH.checked_add(Duration::from_nanos(ticks.checked_mul(100)?))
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
pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    let found = file.metadata()?;
    let mut permissions = found.permissions();
    permissions.set_readonly(mode & 0o200 == 0);
    if found.is_dir() { Ok(()) } else { file.set_permissions(permissions) }
}

/// None is kept here.
#[derive(Clone, PartialEq)]
pub struct Extended;

impl Extended {
    pub fn of(_file: &File) -> Self {
        Self
    }

    pub fn give_to(&self, _file: &File) -> std::io::Result<()> {
        Ok(())
    }
}

/// A new file takes the access list of its directory.
pub fn try_set_owner(_file: &File, _user: u32, _group: u32) {}
