//! Calls on one name in an open directory. None follows a link.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::fs::{self, AtFlags, Mode, OFlags, RawMode, RenameFlags, Timespec, Timestamps};
use rustix::io::Errno;

use super::system::PASS_THROUGH;
use crate::{DirEntry, FileType, OpenOptions};

/// An open directory.
#[derive(Debug)]
pub struct Dir(pub(super) OwnedFd);

impl Dir {
    pub(super) fn open_with(&self, name: &OsStr, flags: OFlags, mode: u32) -> io::Result<OwnedFd> {
        Ok(fs::openat(&self.0, name, flags | OFlags::NOFOLLOW | OFlags::CLOEXEC, to_mode(mode))?)
    }

    /// `ENOTDIR` or `ELOOP` for a link.
    pub fn enter(&self, name: &OsStr) -> io::Result<Self> {
        self.open_with(name, PASS_THROUGH | OFlags::DIRECTORY, 0).map(Self)
    }

    /// As [`Self::enter`], and [`Self::entries`] works on the result.
    pub fn enter_to_list(&self, name: &OsStr) -> io::Result<Self> {
        self.open_with(name, OFlags::DIRECTORY, 0).map(Self)
    }

    pub fn open(&self, name: &OsStr, options: &OpenOptions) -> io::Result<File> {
        let mut flags = match (options.read, options.write || options.append) {
            (_, false) => OFlags::RDONLY,
            (false, true) => OFlags::WRONLY,
            (true, true) => OFlags::RDWR,
        };
        flags.set(OFlags::APPEND, options.append);
        flags.set(OFlags::TRUNC, options.truncate);
        flags.set(OFlags::CREATE, options.create || options.create_new);
        flags.set(OFlags::EXCL, options.create_new);
        Ok(self.open_with(name, flags | OFlags::NONBLOCK | OFlags::NOCTTY, options.mode)?.into())
    }

    pub fn entries(&self) -> io::Result<impl Iterator<Item = io::Result<DirEntry>>> {
        let describe = move |entry: fs::DirEntry| {
            let name = OsStr::from_bytes(entry.file_name().to_bytes()).to_owned();
            let file_type = match entry.file_type() {
                fs::FileType::Unknown => {
                    self.metadata(&name).map_or(FileType::Unknown, |found| FileType::of(&found))
                }
                known => FileType::from_raw_mode(known.as_raw_mode() as _),
            };
            DirEntry { name, file_type }
        };
        let all = fs::Dir::read_from(&self.0)?.map(move |entry| Ok(describe(entry?)));
        Ok(all.filter(
            |entry| !matches!(entry, Ok(DirEntry { name, .. }) if name == "." || name == ".."),
        ))
    }

    /// `EINVAL` for what is not a link.
    pub fn read_link(&self, name: &OsStr) -> io::Result<PathBuf> {
        Ok(OsString::from_vec(fs::readlinkat(&self.0, name, Vec::new())?.into_bytes()).into())
    }

    pub fn create_dir(&self, name: &OsStr, mode: u32) -> io::Result<()> {
        Ok(fs::mkdirat(&self.0, name, to_mode(mode))?)
    }

    pub fn remove_file(&self, name: &OsStr) -> io::Result<()> {
        match fs::unlinkat(&self.0, name, AtFlags::empty()) {
            // The answer of macOS.
            Err(Errno::PERM) if self.metadata(name).is_ok_and(|found| found.is_dir()) => {
                Err(Errno::ISDIR.into())
            }
            other => Ok(other?),
        }
    }

    pub fn remove_dir(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::unlinkat(&self.0, name, AtFlags::REMOVEDIR)?)
    }

    pub fn rename(&self, name: &OsStr, to: &Self, new_name: &OsStr) -> io::Result<()> {
        Ok(fs::renameat(&self.0, name, &to.0, new_name)?)
    }

    /// `EEXIST` if the new name is taken.
    pub fn rename_to_vacant(&self, name: &OsStr, to: &Self, new_name: &OsStr) -> io::Result<()> {
        match fs::renameat_with(&self.0, name, &to.0, new_name, RenameFlags::NOREPLACE) {
            // Some network file systems lack the flag.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => self.rename(name, to, new_name),
            other => Ok(other?),
        }
    }

    pub fn hard_link(&self, name: &OsStr, to: &Self, new_name: &OsStr) -> io::Result<()> {
        Ok(fs::linkat(&self.0, name, &to.0, new_name, AtFlags::empty())?)
    }

    pub fn symlink(&self, target: &Path, name: &OsStr) -> io::Result<()> {
        Ok(fs::symlinkat(target, &self.0, name)?)
    }

    pub fn set_times(
        &self,
        name: &OsStr,
        accessed: Option<SystemTime>,
        modified: Option<SystemTime>,
    ) -> io::Result<()> {
        let times =
            Timestamps { last_access: timespec(accessed)?, last_modification: timespec(modified)? };
        Ok(fs::utimensat(&self.0, name, &times, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    /// The change is made by now, so a file system that cannot sync a directory is no reason to fail.
    pub fn try_sync(&self) {
        let _ = self.enter_to_list(".".as_ref()).map(|dir| fs::fsync(dir.0));
    }
}

impl From<OwnedFd> for Dir {
    fn from(handle: OwnedFd) -> Self {
        Self(handle)
    }
}

impl AsFd for Dir {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub(super) fn to_mode(mode: u32) -> Mode {
    Mode::from_raw_mode(mode as RawMode)
}

fn timespec(time: Option<SystemTime>) -> io::Result<Timespec> {
    let converted = match time.map(|time| time.duration_since(UNIX_EPOCH)) {
        None => Ok(Timespec { tv_sec: 0, tv_nsec: fs::UTIME_OMIT }),
        Some(Ok(after)) => Timespec::try_from(after),
        Some(Err(before)) => Timespec::try_from(before.duration()).map(|span| -span),
    };
    converted.map_err(|_| Errno::INVAL.into())
}
