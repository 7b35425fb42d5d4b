//! The steps that replacing a file is made of.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use runward_protocol::{Result, random_id};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use crate::failure::AtPath;
use crate::platform::{Dir, Extended, set_mode, try_set_owner};
use crate::root::{Place, Root};
use crate::workspace::open_regular;
use crate::{Metadata, MetadataExt, OpenOptions, metadata_of};

pub(crate) const MAX_FILE_BYTES: u64 = 64 << 20;

/// Held from the check that a file is as it was until it is replaced. There is one for the process, because sessions
/// can share a directory or nest theirs.
pub(crate) fn lock_renames() -> MutexGuard<'static, ()> {
    static RENAMES: Mutex<()> = Mutex::new(());
    RENAMES.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone, PartialEq)]
pub(crate) struct Attributes {
    pub mode: u32,
    user: u32,
    group: u32,
    extended: Extended,
    /// The file has other names, which a rename leaves with the old content.
    pub is_linked: bool,
}

impl Attributes {
    pub fn of(file: &File, found: &Metadata) -> Self {
        let (extended, is_linked) = (Extended::of(file), found.nlink() > 1);
        Self {
            mode: found.mode() & 0o7777,
            user: found.uid(),
            group: found.gid(),
            extended,
            is_linked,
        }
    }

    pub fn is_read_only(&self) -> bool {
        self.mode & 0o222 == 0
    }

    pub fn give_to(&self, file: &File) -> io::Result<()> {
        let made = metadata_of(file)?;
        try_set_owner(file, self.user, self.group);
        self.extended.give_to(file)?;
        // The set-id bits would let the new content run as somebody else.
        let is_own = (made.uid(), made.gid()) == (self.user, self.group);
        set_mode(file, if is_own { self.mode } else { self.mode & 0o777 })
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

/// The stamp of a file whose whole content has gone through `hasher`.
pub(crate) fn stamp_of_written(file: &Metadata, hasher: &Xxh3) -> String {
    if file.len() > MAX_FILE_BYTES {
        stamp_of_large(file)
    } else {
        format!("{:032x}", hasher.digest128())
    }
}

fn stamp_of_large(file: &Metadata) -> String {
    format!("{} bytes at {}.{:09}", file.len(), file.mtime(), file.mtime_nsec())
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
            let target = place.dir.read_link(&place.name).at(path)?;
            let stamp = format!("link {}", stamp(target.as_os_str().as_encoded_bytes()));
            return Ok(Some(Original { stamp, attributes: None, bytes: None }));
        }
        _ => {}
    }
    let file = open_regular(place, path)?;
    let found = metadata_of(&file).at(path)?;
    let attributes = Some(Attributes::of(&file, &found));
    let (stamp, bytes) = if found.len() > MAX_FILE_BYTES {
        (stamp_of_large(&found), None)
    } else {
        read(file, found.len()).at(path)?
    };
    Ok(Some(Original { stamp, attributes, bytes }))
}

/// A new name for a file that exists only while a write is under way.
pub(crate) fn spare_name() -> String {
    random_id(".runward-", 12)
}

pub(crate) fn create_staged(dir: &Dir, name: &OsStr, mode: u32) -> io::Result<File> {
    dir.open(name, &OpenOptions { write: true, create_new: true, mode, ..OpenOptions::default() })
}

/// Makes the directories that `place` lacks, and notes them in `made`.
pub(crate) fn make_parents(
    root: &Root,
    place: &mut Place,
    made: &mut Vec<PathBuf>,
) -> io::Result<()> {
    let mut path = place.dir_path().to_owned();
    for name in std::mem::take(&mut place.missing) {
        path.push(&name);
        root.check_content(&path)?;
        match place.dir.create_dir(&name, 0o777) {
            Ok(()) => made.push(path.clone()),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
        place.dir = Arc::new(place.dir.enter(&place.dir.stored_name(name)?)?);
    }
    Ok(())
}
