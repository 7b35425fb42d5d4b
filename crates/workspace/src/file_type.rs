//! The kinds of file, by the bits that stand for them in a mode.

use std::ffi::OsString;
use std::io;

use crate::{Errno, Metadata, MetadataExt};

const TYPE_BITS: u32 = 0o170000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum FileType {
    Fifo = 0o010000,
    CharacterDevice = 0o020000,
    Directory = 0o040000,
    BlockDevice = 0o060000,
    RegularFile = 0o100000,
    Symlink = 0o120000,
    Socket = 0o140000,
    Unknown = TYPE_BITS,
}

impl FileType {
    pub fn of(found: &Metadata) -> Self {
        Self::from_raw_mode(found.mode())
    }

    pub fn from_raw_mode(mode: u32) -> Self {
        use FileType::*;
        [RegularFile, Directory, Symlink, Fifo, Socket, CharacterDevice, BlockDevice]
            .into_iter()
            .find(|kind| kind.as_raw_mode() == mode & TYPE_BITS)
            .unwrap_or(Unknown)
    }

    pub fn as_raw_mode(self) -> u32 {
        self as u32
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DirEntry {
    pub name: OsString,
    /// Of the entry itself: a link is not followed.
    pub file_type: FileType,
}

pub(crate) fn refuse_device(found: Metadata) -> io::Result<()> {
    match FileType::of(&found) {
        FileType::BlockDevice | FileType::CharacterDevice => Err(Errno::ACCESS.into()),
        _ => Ok(()),
    }
}
