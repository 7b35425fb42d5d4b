//! The steps that replacing a file is made of.

use std::ffi::OsStr;
use std::fs::{File, Metadata, Permissions};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use runward_protocol::Result;
use rustix::fs::{Mode, OFlags, fsync, mkdirat, openat, readlinkat};
use rustix::io::Errno;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use crate::failure::AtPath;
use crate::root::{Place, Root, open_directory};
use crate::workspace::open_regular;

pub(crate) const MAX_FILE_BYTES: u64 = 64 << 20;

/// Held from the check that a file is as it was until it is replaced. There is one for the process, because sessions
/// can share a directory or nest theirs.
pub(crate) fn lock_renames() -> MutexGuard<'static, ()> {
    static RENAMES: Mutex<()> = Mutex::new(());
    RENAMES.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Attributes {
    pub mode: u32,
    user: u32,
    group: u32,
}

impl Attributes {
    pub fn of(found: &Metadata) -> Self {
        Self { mode: found.mode() & 0o777, user: found.uid(), group: found.gid() }
    }

    pub fn give_to(self, file: &File) -> io::Result<()> {
        // Only root may give a file away; others can often keep its group.
        let _ = fchown(file, Some(self.user), Some(self.group))
            .or_else(|_| fchown(file, None, Some(self.group)));
        file.set_permissions(Permissions::from_mode(self.mode))
    }
}

/// A file or link as it was found.
pub(crate) struct Original {
    pub stamp: String,
    /// `None` for a link.
    pub attributes: Option<Attributes>,
    /// `None` for a link, and for a file over the limit.
    pub bytes: Option<Vec<u8>>,
}

impl Original {
    pub fn load(place: &Place, path: &str) -> Result<Option<Self>> {
        inspect(place, path, |file, size| {
            let mut bytes = Vec::with_capacity(size as usize + 1);
            file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
            Ok((stamp(&bytes), Some(bytes)))
        })
    }
}

/// Tells one content from another.
pub(crate) fn stamp(bytes: &[u8]) -> String {
    format!("{:032x}", xxh3_128(bytes))
}

/// The stamp of what is there now, without holding it in memory.
pub(crate) fn current_stamp(place: &Place, path: &str) -> Result<Option<String>> {
    let found = inspect(place, path, |file, _| {
        let mut hasher = Xxh3::new();
        io::copy(
            &mut io::BufReader::with_capacity(64 << 10, file.take(MAX_FILE_BYTES + 1)),
            &mut hasher,
        )?;
        Ok((format!("{:032x}", hasher.digest128()), None))
    })?;
    Ok(found.map(|found| found.stamp))
}

fn inspect(
    place: &Place,
    path: &str,
    read: impl FnOnce(File, u64) -> io::Result<(String, Option<Vec<u8>>)>,
) -> Result<Option<Original>> {
    match place.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Ok(found) if found.is_symlink() => {
            let target = readlinkat(&place.dir, &place.name, Vec::new()).at(path)?;
            let stamp = format!("link {}", stamp(target.as_bytes()));
            return Ok(Some(Original { stamp, attributes: None, bytes: None }));
        }
        _ => {}
    }
    let file = open_regular(place, path)?;
    let found = file.metadata().at(path)?;
    let (stamp, bytes) = if found.len() > MAX_FILE_BYTES {
        (format!("{} bytes at {}.{:09}", found.len(), found.mtime(), found.mtime_nsec()), None)
    } else {
        read(file, found.len()).at(path)?
    };
    Ok(Some(Original { stamp, attributes: Some(Attributes::of(&found)), bytes }))
}

pub(crate) fn create_staged(dir: &OwnedFd, name: &OsStr, mode: u32) -> io::Result<File> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    Ok(openat(dir, name, flags, Mode::from_raw_mode(mode))?.into())
}

/// Makes the directories that `place` lacks, and notes them in `made`.
pub(crate) fn make_parents(
    root: &Root,
    place: &mut Place,
    made: &mut Vec<PathBuf>,
) -> io::Result<()> {
    let missing = std::mem::take(&mut place.missing);
    let mut path: PathBuf =
        place.path.ancestors().nth(missing.len() + 1).unwrap_or(&place.path).into();
    for name in missing {
        path.push(&name);
        root.check_content(&path)?;
        match mkdirat(&place.dir, &name, Mode::from_raw_mode(0o777)) {
            Ok(()) => made.push(path.clone()),
            Err(Errno::EXIST) => {}
            Err(error) => return Err(error.into()),
        }
        place.dir = Arc::new(open_directory(&place.dir, &name)?);
    }
    Ok(())
}

/// The change is made by now, so a file system that cannot sync a directory is no reason to fail.
pub(crate) fn sync_directory(dir: &OwnedFd) {
    let _ = openat(dir, ".", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).and_then(fsync);
}
