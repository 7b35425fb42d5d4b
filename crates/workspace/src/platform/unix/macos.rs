//! What macOS does its own way.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::fs::{self, AtFlags, Mode, OFlags, Stat};

use super::dir::{Dir, to_mode};
use super::guest_path;
use crate::OpenOptions;
use crate::file_type::refuse_device;
use crate::platform::may_be_same_name;
use crate::platform::metadata::{Metadata, Numbers};

pub(crate) const IGNORES_CASE: bool = true;
pub(super) const PASS_THROUGH: OFlags = OFlags::RDONLY;
/// `O_NOFOLLOW_ANY`, from macOS 11 on.
const NO_LINK_ON_THE_WAY: OFlags = OFlags::from_bits_retain(0x2000_0000);

pub fn metadata_of(file: &File) -> io::Result<Metadata> {
    Ok(describe(fs::fstat(file)?))
}

impl Dir {
    /// In one step, since a sandbox may not let the directories above be opened.
    pub fn open_top(path: &Path) -> io::Result<Self> {
        let flags = OFlags::DIRECTORY | OFlags::CLOEXEC | NO_LINK_ON_THE_WAY;
        Ok(Self(fs::open(path, flags, Mode::empty())?))
    }

    pub fn stored_name(&self, name: OsString) -> io::Result<OsString> {
        let stored = || {
            // Merely opening a FIFO or device can act on it.
            let found = self.metadata(&name).ok().filter(|it| it.is_file() || it.is_dir())?;
            let path = fs::getpath(self.open(&name, &OpenOptions::default()).ok()?).ok()?;
            let stored = guest_path(path.as_bytes()).file_name()?.to_owned();
            // The answer for a file may be another of its hard links.
            (found.is_dir() || may_be_same_name(&stored, &name)).then_some(stored)
        };
        Ok(stored().unwrap_or(name))
    }

    pub fn metadata(&self, name: &OsStr) -> io::Result<Metadata> {
        Ok(describe(fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)?))
    }

    pub fn set_mode(&self, name: &OsStr, mode: u32) -> io::Result<()> {
        refuse_device(self.metadata(name)?)?;
        Ok(fs::chmodat(&self.0, name, to_mode(mode), AtFlags::SYMLINK_NOFOLLOW)?)
    }
}

fn describe(stat: Stat) -> Metadata {
    Metadata {
        numbers: Numbers {
            dev: stat.st_dev as u64,
            ino: stat.st_ino,
            mode: stat.st_mode.into(),
            nlink: stat.st_nlink.into(),
            uid: stat.st_uid,
            gid: stat.st_gid,
            rdev: stat.st_rdev as u64,
            size: stat.st_size as u64,
            blksize: stat.st_blksize as u64,
            blocks: stat.st_blocks as u64,
        },
        accessed: time(stat.st_atime, stat.st_atime_nsec),
        modified: time(stat.st_mtime, stat.st_mtime_nsec),
        changed: time(stat.st_ctime, stat.st_ctime_nsec),
        created: time(stat.st_birthtime, stat.st_birthtime_nsec),
    }
}

fn time(seconds: i64, nanoseconds: i64) -> SystemTime {
    let whole = Duration::from_secs(seconds.unsigned_abs());
    let second = if seconds < 0 { UNIX_EPOCH - whole } else { UNIX_EPOCH + whole };
    second + Duration::from_nanos(nanoseconds.max(0) as u64)
}
