//! What Linux does its own way.

use std::ffi::{OsStr, OsString};
use std::fs::File;
pub use std::fs::Metadata;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
pub use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{self, AtFlags, CWD, FallocateFlags, Mode, OFlags};
use rustix::io::Errno;

use super::dir::{Dir, to_mode};
use crate::file_type::refuse_device;
use crate::status::nanoseconds;
use crate::{FileStatus, OpenOptions};

pub(crate) const IGNORES_CASE: bool = false;
/// Opens a directory that may be searched but not read.
pub(super) const PASS_THROUGH: OFlags = OFlags::PATH;

pub fn metadata_of(file: &File) -> io::Result<Metadata> {
    file.metadata()
}

/// Makes the file hold at least this range.
pub fn allocate(file: &File, offset: u64, length: u64) -> io::Result<()> {
    Ok(fs::fallocate(file, FallocateFlags::empty(), offset, length)?)
}

impl Dir {
    /// Fails if the absolute `path` holds a link.
    pub fn open_top(path: &Path) -> io::Result<Self> {
        let top = Self(fs::open("/", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?);
        path.iter().skip(1).try_fold(top, |dir, name| dir.enter(name))
    }

    /// The name as it is stored, where a file answers to several.
    pub fn stored_name(&self, name: OsString) -> io::Result<OsString> {
        Ok(name)
    }

    pub fn metadata(&self, name: &OsStr) -> io::Result<Metadata> {
        File::from(self.open_with(name, OFlags::PATH, 0)?).metadata()
    }

    /// One call, where [`Self::metadata`] takes three.
    pub fn status(&self, name: &OsStr) -> io::Result<FileStatus> {
        let found = fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)?;
        Ok(FileStatus {
            mode: found.st_mode,
            owner: (found.st_uid, found.st_gid),
            inode: found.st_ino,
            links: found.st_nlink as _,
            size: found.st_size as _,
            modified_ns: nanoseconds(found.st_mtime, found.st_mtime_nsec as _),
            changed_ns: nanoseconds(found.st_ctime, found.st_ctime_nsec as _),
        })
    }

    pub fn set_mode(&self, name: &OsStr, mode: u32) -> io::Result<()> {
        let handle = File::from(self.open_with(name, OFlags::PATH, 0)?);
        let found = handle.metadata()?;
        if found.is_symlink() {
            return Err(Errno::LOOP.into());
        }
        refuse_device(found)?;
        // `fchmodat` would follow a link that was swapped in, and `fchmod` needs a file that can be opened.
        match self.open(name, &OpenOptions::default()) {
            Ok(file) => Ok(fs::fchmod(file, to_mode(mode))?),
            Err(_) => Ok(fs::chmod(path_of(&handle), to_mode(mode))?),
        }
    }

    pub fn create_fifo(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::mkfifoat(&self.0, name, to_mode(0o666))?)
    }

    /// A file that vanishes unless it gets a name.
    pub fn create_nameless(&self, mode: u32) -> io::Result<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let opened: OwnedFd = fs::openat(&self.0, ".", flags, to_mode(mode))?;
        Ok(opened.into())
    }

    pub fn give_name(&self, nameless: &File, name: &OsStr) -> io::Result<()> {
        Ok(fs::linkat(CWD, path_of(nameless), &self.0, name, AtFlags::SYMLINK_FOLLOW)?)
    }
}

fn path_of(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}
