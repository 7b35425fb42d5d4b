//! The part of a file's metadata that shows whether the file has changed.

use crate::{FileType, Metadata, MetadataExt};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileStatus {
    /// With the bits of the file's type.
    pub mode: u32,
    /// The user and the group.
    pub owner: (u32, u32),
    pub inode: u64,
    pub links: u64,
    pub size: u64,
    /// Since the Unix epoch.
    pub modified_ns: i64,
    /// Unlike `modified_ns`, no program can set it.
    pub changed_ns: i64,
}

impl FileStatus {
    pub fn of(found: &Metadata) -> Self {
        Self {
            mode: found.mode(),
            owner: (found.uid(), found.gid()),
            inode: found.ino(),
            links: found.nlink(),
            size: found.len(),
            modified_ns: nanoseconds(found.mtime(), found.mtime_nsec()),
            changed_ns: nanoseconds(found.ctime(), found.ctime_nsec()),
        }
    }

    pub fn file_type(&self) -> FileType {
        FileType::from_raw_mode(self.mode)
    }
}

pub(crate) fn nanoseconds(seconds: i64, fraction: i64) -> i64 {
    seconds.saturating_mul(1_000_000_000).saturating_add(fraction)
}
