//! The plain file system calls, with their usual errors.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, Timespec, Timestamps};
use rustix::io::Errno;

use super::{Edge, Last, Place, Root};

/// Without set-user-id and set-group-id, which would lend the server's identity to whoever runs the file.
const PERMISSION_BITS: u32 = 0o1777;

/// As [`std::fs::OpenOptions`]. The default opens for reading.
#[derive(Clone, Copy, Debug)]
pub struct OpenOptions {
    pub read: bool,
    pub write: bool,
    pub append: bool,
    pub truncate: bool,
    pub create: bool,
    pub create_new: bool,
    /// Fail with `ELOOP` if the last name is a link.
    pub no_follow: bool,
    /// For a new file, less the umask.
    pub mode: u32,
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self {
            read: false,
            write: false,
            append: false,
            truncate: false,
            create: false,
            create_new: false,
            no_follow: false,
            mode: 0o666,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DirEntry {
    pub name: OsString,
    /// Of the entry itself: a link is not followed.
    pub file_type: FileType,
}

impl Root {
    fn target(&self, path: impl AsRef<Path>) -> io::Result<Place> {
        self.walk(path.as_ref(), Last::Follow, Edge::Stay)
    }

    fn entry(&self, path: impl AsRef<Path>) -> io::Result<Place> {
        self.walk(path.as_ref(), Last::Keep, Edge::Stay)
    }

    fn changeable_entry(&self, path: impl AsRef<Path>) -> io::Result<Place> {
        let place = self.entry(path)?;
        self.check_entry(&place.path)?;
        Ok(place)
    }

    /// The file is non-blocking, which matters only for a FIFO. A device is `EACCES`.
    pub fn open_file(&self, path: impl AsRef<Path>, options: &OpenOptions) -> io::Result<File> {
        let OpenOptions { read, write, append, truncate, create, create_new, no_follow, mode } =
            *options;
        let place = if create_new || no_follow { self.entry(path) } else { self.target(path) }?;
        let mut flags = match (read, write || append) {
            (_, false) => OFlags::RDONLY,
            (false, true) => OFlags::WRONLY,
            (true, true) => OFlags::RDWR,
        };
        flags.set(OFlags::APPEND, append);
        flags.set(OFlags::TRUNC, truncate);
        flags.set(OFlags::CREATE, create || create_new);
        flags.set(OFlags::EXCL, create_new);
        if flags != OFlags::RDONLY {
            if place.wants_directory {
                return Err(Errno::ISDIR.into());
            }
            self.check_entry(&place.path)?;
        }
        // Before, because merely opening a device can act on it; after, because the name may have been swapped.
        place.metadata().map_or(Ok(()), refuse_device)?;
        let file = place.open(flags, mode & PERMISSION_BITS)?;
        refuse_device(file.metadata()?)?;
        Ok(file)
    }

    pub fn metadata(&self, path: impl AsRef<Path>) -> io::Result<Metadata> {
        self.target(path)?.metadata()
    }

    pub fn symlink_metadata(&self, path: impl AsRef<Path>) -> io::Result<Metadata> {
        let names_directory = path.as_ref().as_os_str().as_bytes().ends_with(b"/");
        if names_directory { self.target(path) } else { self.entry(path) }?.metadata()
    }

    /// In no particular order, without `.` and `..`.
    pub fn read_dir(&self, path: impl AsRef<Path>) -> io::Result<Vec<DirEntry>> {
        entries(&self.target(path)?.open(OFlags::DIRECTORY, 0)?)?.collect()
    }

    pub fn create_dir(&self, path: impl AsRef<Path>, mode: u32) -> io::Result<()> {
        let place = self.entry(path)?;
        if place.metadata().is_ok() {
            return Err(Errno::EXIST.into());
        }
        self.check_content(&place.path)?;
        Ok(fs::mkdirat(place.parent()?, &place.name, Mode::from_raw_mode(mode & PERMISSION_BITS))?)
    }

    pub fn remove_file(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let place = self.changeable_entry(path)?;
        Ok(fs::unlinkat(place.parent()?, &place.name, AtFlags::empty())?)
    }

    pub fn remove_dir(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let place = self.changeable_entry(path)?;
        Ok(fs::unlinkat(place.parent()?, &place.name, AtFlags::REMOVEDIR)?)
    }

    pub fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
        let (from, to) = (self.changeable_entry(from)?, self.changeable_entry(to)?);
        if to.wants_directory && !from.metadata()?.is_dir() {
            return Err(Errno::NOTDIR.into());
        }
        Ok(fs::renameat(from.parent()?, &from.name, to.parent()?, &to.name)?)
    }

    /// `target` is stored as it is given.
    pub fn symlink(&self, target: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
        let link = self.changeable_entry(link)?;
        Ok(fs::symlinkat(target.as_ref(), link.parent()?, &link.name)?)
    }

    pub fn hard_link(&self, original: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
        let (from, to) = (self.changeable_entry(original)?, self.changeable_entry(link)?);
        Ok(fs::linkat(from.parent()?, &from.name, to.parent()?, &to.name, AtFlags::empty())?)
    }

    pub fn read_link(&self, path: impl AsRef<Path>) -> io::Result<PathBuf> {
        let place = self.entry(path)?;
        let target = fs::readlinkat(place.parent()?, &place.name, Vec::new())?;
        Ok(OsString::from_vec(target.into_bytes()).into())
    }

    /// Begins with `/`, which is the workspace.
    pub fn canonicalize(&self, path: impl AsRef<Path>) -> io::Result<PathBuf> {
        let place = self.target(path)?;
        place.metadata()?;
        Ok(Path::new("/").join(place.path))
    }

    pub fn set_permissions(&self, path: impl AsRef<Path>, mode: u32) -> io::Result<()> {
        let place = self.target(path)?;
        self.check_content(&place.path)?;
        let mode = Mode::from_raw_mode(mode & PERMISSION_BITS);
        let handle = place.open(OFlags::PATH, 0)?;
        let found = handle.metadata()?;
        if found.is_symlink() {
            return Err(Errno::LOOP.into());
        }
        refuse_device(found)?;
        // `fchmodat` would follow a link that was swapped in, and `fchmod` needs a file that can be opened.
        match place.open(OFlags::RDONLY, 0) {
            Ok(file) => Ok(fs::fchmod(file, mode)?),
            Err(_) => Ok(fs::chmod(format!("/proc/self/fd/{}", handle.as_raw_fd()), mode)?),
        }
    }

    /// `None` leaves that time as it is.
    pub fn set_times(
        &self,
        path: impl AsRef<Path>,
        accessed: Option<SystemTime>,
        modified: Option<SystemTime>,
    ) -> io::Result<()> {
        let place = self.target(path)?;
        self.check_content(&place.path)?;
        let times =
            Timestamps { last_access: timespec(accessed)?, last_modification: timespec(modified)? };
        Ok(fs::utimensat(place.parent()?, &place.name, &times, AtFlags::SYMLINK_NOFOLLOW)?)
    }
}

pub(crate) fn entries(dir: &impl AsFd) -> io::Result<impl Iterator<Item = io::Result<DirEntry>>> {
    let describe = move |entry: fs::DirEntry| {
        let name = OsStr::from_bytes(entry.file_name().to_bytes()).to_owned();
        let file_type = match entry.file_type() {
            FileType::Unknown => fs::statat(dir, &name, AtFlags::SYMLINK_NOFOLLOW)
                .map_or(FileType::Unknown, |stat| FileType::from_raw_mode(stat.st_mode)),
            known => known,
        };
        DirEntry { name, file_type }
    };
    let all = fs::Dir::read_from(dir)?.map(move |entry| Ok(describe(entry?)));
    Ok(all
        .filter(|entry| !matches!(entry, Ok(DirEntry { name, .. }) if name == "." || name == "..")))
}

fn refuse_device(found: Metadata) -> io::Result<()> {
    let is_device = found.file_type().is_block_device() || found.file_type().is_char_device();
    if is_device { Err(Errno::ACCESS.into()) } else { Ok(()) }
}

fn timespec(time: Option<SystemTime>) -> io::Result<Timespec> {
    let converted = match time.map(|time| time.duration_since(UNIX_EPOCH)) {
        None => Ok(Timespec { tv_sec: 0, tv_nsec: fs::UTIME_OMIT }),
        Some(Ok(after)) => Timespec::try_from(after),
        Some(Err(before)) => Timespec::try_from(before.duration()).map(|span| -span),
    };
    converted.map_err(|_| Errno::INVAL.into())
}
