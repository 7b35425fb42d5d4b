//! The standard library's Unix metadata, for systems where it lacks fields or cannot be had through a directory handle.

use std::io;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::FileType;

#[derive(Clone, Debug)]
pub struct Metadata {
    pub(super) numbers: Numbers,
    pub(super) accessed: SystemTime,
    pub(super) modified: SystemTime,
    pub(super) changed: SystemTime,
    pub(super) created: SystemTime,
}

#[expect(clippy::len_without_is_empty, reason = "as in the standard library")]
impl Metadata {
    pub fn is_dir(&self) -> bool {
        FileType::of(self) == FileType::Directory
    }

    pub fn is_file(&self) -> bool {
        FileType::of(self) == FileType::RegularFile
    }

    pub fn is_symlink(&self) -> bool {
        FileType::of(self) == FileType::Symlink
    }

    pub fn len(&self) -> u64 {
        self.numbers.size
    }

    pub fn accessed(&self) -> io::Result<SystemTime> {
        Ok(self.accessed)
    }

    pub fn modified(&self) -> io::Result<SystemTime> {
        Ok(self.modified)
    }

    pub fn created(&self) -> io::Result<SystemTime> {
        Ok(self.created)
    }
}

macro_rules! accessors {
    ($($number:ident: $type:ty),*; $($time:ident: $seconds:ident $nanoseconds:ident),*) => {
        #[derive(Clone, Debug, Default)]
        pub(super) struct Numbers {
            $(pub $number: $type,)*
        }

        pub trait MetadataExt {
            $(fn $number(&self) -> $type;)*
            $(fn $seconds(&self) -> i64; fn $nanoseconds(&self) -> i64;)*
        }

        impl MetadataExt for Metadata {
            $(fn $number(&self) -> $type { self.numbers.$number })*
            $(
                fn $seconds(&self) -> i64 { since_epoch(self.$time).div_euclid(SECOND) as i64 }
                fn $nanoseconds(&self) -> i64 { since_epoch(self.$time).rem_euclid(SECOND) as i64 }
            )*
        }
    };
}

accessors! {
    dev: u64, ino: u64, mode: u32, nlink: u64, uid: u32, gid: u32, rdev: u64, size: u64, blksize: u64, blocks: u64;
    accessed: atime atime_nsec, modified: mtime mtime_nsec, changed: ctime ctime_nsec
}

const SECOND: i128 = 1_000_000_000;

/// In nanoseconds.
fn since_epoch(time: SystemTime) -> i128 {
    match time.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_nanos() as i128,
        Err(before) => -(before.duration().as_nanos() as i128),
    }
}
