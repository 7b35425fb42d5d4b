//! What only Linux has.

use std::ffi::OsStr;
use std::fs::File;
use std::io;

use super::{Dir, Errno};
use crate::FileStatus;

/// Makes the file hold at least this range.
pub fn allocate(file: &File, offset: u64, length: u64) -> io::Result<()> {
    let end = offset.checked_add(length).ok_or(Errno::FBIG)?;
    if file.metadata()?.len() < end { file.set_len(end) } else { Ok(()) }
}

impl Dir {
    pub fn status(&self, name: &OsStr) -> io::Result<FileStatus> {
        self.metadata(name).map(|found| FileStatus::of(&found))
    }

    pub fn create_fifo(&self, _name: &OsStr) -> io::Result<()> {
        Err(Errno::NOTSUP.into())
    }

    pub fn create_nameless(&self, _mode: u32) -> io::Result<File> {
        Err(Errno::NOTSUP.into())
    }

    pub fn give_name(&self, _nameless: &File, _name: &OsStr) -> io::Result<()> {
        Err(Errno::NOTSUP.into())
    }
}
