//! Writes entries into a directory. Paths are resolved by a [`Root`], so no link or name in them leads out of it.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::{Content, Entry, Kind, malformed};
use crate::paths::same_path;
use crate::root::{Edge, Last, PERMISSION_BITS, Place};
use crate::{Dir, Errno, OpenOptions, Root, guest_join};

/// What becomes of an entry that removes or replaces a directory.
pub enum Removals {
    /// It is an error, and so is a path through a link. For a directory that others can write to.
    Refused,
    /// It is carried out.
    Applied,
    /// It is also marked, so that the result can be an overlay's layer. With the tree that will lie below, only what
    /// that tree has is marked, since overlayfs shows any other mark as a file.
    Marked(Option<Root>),
}

pub struct Unpacker {
    root: Root,
    removals: Removals,
    max_bytes: u64,
    bytes: u64,
    /// Whether a file on a disk gets another name, in place of a copy. Then neither may ever change.
    pub links_files: bool,
    /// The mode and time of each, which are set last: writing inside needs the one, and changes the other.
    directories: BTreeMap<PathBuf, (u32, SystemTime)>,
    /// What the present layer has made, which its own removals leave alone.
    in_layer: HashSet<PathBuf>,
    opaque: HashSet<PathBuf>,
}

impl Unpacker {
    /// Past `max_bytes` of entries, it fails with [`io::ErrorKind::QuotaExceeded`].
    pub fn new(root: Root, removals: Removals, max_bytes: u64) -> Self {
        let (directories, in_layer, opaque) = Default::default();
        Self {
            root,
            removals,
            max_bytes,
            bytes: 0,
            links_files: false,
            directories,
            in_layer,
            opaque,
        }
    }

    /// What has been added so far lies below the entries that follow.
    pub fn begin_layer(&mut self) {
        self.in_layer.clear();
    }

    pub fn add(&mut self, entry: &Entry, content: Content<'_>) -> io::Result<()> {
        self.bytes = self.bytes.saturating_add(entry.disk_bytes());
        if self.bytes > self.max_bytes {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        self.write(entry, content).map_err(|error| entry.blame(error))
    }

    /// Returns the bytes of all the entries.
    pub fn finish(self) -> io::Result<u64> {
        for (path, (mode, modified)) in self.directories.iter().rev() {
            // A later layer may have removed it.
            if let Ok(place) = self.root.walk(path, Last::Keep, Edge::Stay)
                && place.path == *path
                && place.metadata().is_ok_and(|found| found.is_dir())
            {
                place.dir.set_times(&place.name, None, Some(*modified))?;
                place.dir.set_mode(&place.name, mode & PERMISSION_BITS)?;
            }
        }
        Ok(self.bytes)
    }

    fn write(&mut self, entry: &Entry, content: Content<'_>) -> io::Result<()> {
        let Entry { path, kind, mode, modified } = entry;
        if *kind == Kind::Emptied {
            let place = self.root.walk(&guest_join(".", path), Last::Follow, Edge::Stay)?;
            return self.empty(&place.path);
        }
        let mut place = self.locate(path)?;
        let original = match kind {
            Kind::HardLink(original) => Some(self.linkable(original)?),
            _ => None,
        };
        // That is how tar writes a file that it was given twice.
        if original.as_ref().is_some_and(|original| original.path == place.path) {
            return Ok(());
        }
        let existing = place.metadata().ok();
        let is_directory = matches!(kind, Kind::Directory | Kind::OpaqueDirectory);
        match &existing {
            Some(found) if found.is_dir() && *kind == Kind::OpaqueDirectory => {
                self.empty(&place.path)?
            }
            Some(found) if found.is_dir() && is_directory => {}
            Some(_) if *kind == Kind::Whiteout && self.in_layer.contains(&place.path) => {
                return self.empty(&place.path);
            }
            Some(_) => self.remove(&place)?,
            None => {}
        }
        if *kind == Kind::Whiteout && !self.needs_mark(&place.path) {
            return Ok(());
        }
        self.make_parents(&mut place)?;
        let (dir, name) = (&*place.dir, &*place.name);
        match (kind, content) {
            (Kind::Directory | Kind::OpaqueDirectory | Kind::Emptied, _) => {
                let is_new = !existing.as_ref().is_some_and(|found| found.is_dir());
                if is_new {
                    dir.create_dir(name, 0o700)?;
                }
                // What it has taken the place of hid the layers below.
                let is_opaque = *kind == Kind::OpaqueDirectory || is_new && existing.is_some();
                if is_opaque && matches!(self.removals, Removals::Marked(_)) {
                    marks::make_opaque(&dir.enter_to_list(name)?)?;
                    self.opaque.insert(place.path.clone());
                }
                if is_new || !matches!(self.removals, Removals::Refused) {
                    self.directories.insert(place.path.clone(), (*mode, *modified));
                }
            }
            (Kind::File(_), Content::Disk(source, original, _)) if self.links_files => {
                source.hard_link(original, dir, name)?
            }
            (Kind::File(size), content) => {
                let new = OpenOptions {
                    write: true,
                    create_new: true,
                    mode: 0o600,
                    ..Default::default()
                };
                let copied =
                    content.read(*size, |bytes| copy_with_holes(bytes, dir.open(name, &new)?))?;
                if copied != *size {
                    return Err(malformed("the stream ends in the middle of it"));
                }
                dir.set_times(name, None, Some(*modified))?;
                dir.set_mode(name, mode & PERMISSION_BITS)?;
            }
            (Kind::Symlink(target), _) => {
                dir.symlink(target, name)?;
                dir.set_times(name, None, Some(*modified))?;
            }
            (Kind::HardLink(_), _) => {
                original.iter().try_for_each(|it| it.dir.hard_link(&it.name, dir, name))?
            }
            (Kind::Fifo, _) => dir.create_fifo(name)?,
            (Kind::Whiteout, _) => marks::make_whiteout(dir, name)?,
        }
        for path in place.path.ancestors() {
            if !self.in_layer.insert(path.into()) {
                break;
            }
        }
        Ok(())
    }

    fn locate(&self, path: &Path) -> io::Result<Place> {
        let place = self.root.walk(path, Last::Keep, Edge::Stay)?;
        if matches!(self.removals, Removals::Refused) && !same_path(&place.path, path) {
            return Err(malformed("its path goes through a link"));
        }
        Ok(place)
    }

    fn linkable(&self, original: &Path) -> io::Result<Place> {
        let original = self.locate(original)?;
        // Any other file may be one that the sender cannot read.
        if matches!(self.removals, Removals::Refused) && !self.in_layer.contains(&original.path) {
            return Err(malformed("it is a hard link to a file that the stream does not hold"));
        }
        original.metadata().map(|_| original)
    }

    fn make_parents(&mut self, place: &mut Place) -> io::Result<()> {
        for name in std::mem::take(&mut place.missing) {
            self.bytes = self.bytes.saturating_add(super::BLOCK_BYTES);
            place.dir.create_dir(&name, 0o755)?;
            place.dir = Arc::new(place.dir.enter(&name)?);
        }
        Ok(())
    }

    fn needs_mark(&self, path: &Path) -> bool {
        match &self.removals {
            Removals::Marked(None) => true,
            Removals::Marked(Some(below)) => {
                let found = below.walk(path, Last::Keep, Edge::Stay);
                found.is_ok_and(|place| place.path == path && place.metadata().is_ok())
                    && path.ancestors().skip(1).all(|above| !self.opaque.contains(above))
            }
            Removals::Refused | Removals::Applied => false,
        }
    }

    /// Removes from a directory all that earlier layers put there. `path` has no link in it.
    fn empty(&mut self, path: &Path) -> io::Result<()> {
        let itself = self.root.walk(&guest_join(".", path), Last::Keep, Edge::Stay)?;
        let Ok(dir) = itself.enter_to_list() else { return Ok(()) };
        for child in dir.entries()?.collect::<io::Result<Vec<_>>>()? {
            let path = guest_join(path, child.name);
            if self.in_layer.contains(&path) {
                self.empty(&path)?;
            } else {
                self.remove(&self.locate(&path)?)?;
            }
        }
        Ok(())
    }

    fn remove(&self, place: &Place) -> io::Result<()> {
        match place.metadata()?.is_dir() {
            false => place.dir.remove_file(&place.name),
            true if matches!(self.removals, Removals::Refused) => Err(Errno::ISDIR.into()),
            // The path has no link in it, and nobody else writes in this tree.
            true => runward_os::remove_tree(&self.root.path().join(&place.path)),
        }
    }
}

/// Leaves a hole for each long run of zeroes. Returns the file's size.
fn copy_with_holes(from: &mut dyn Read, mut to: File) -> io::Result<u64> {
    const CHUNK_BYTES: usize = 64 << 10;
    static ZEROES: [u8; CHUNK_BYTES] = [0; CHUNK_BYTES];
    let (mut chunk, mut size) = (Vec::with_capacity(CHUNK_BYTES), 0);
    while from.take(CHUNK_BYTES as u64).read_to_end(&mut chunk)? > 0 {
        size += chunk.len() as u64;
        if chunk == ZEROES {
            to.set_len(size).and_then(|()| to.seek(SeekFrom::End(0)))?;
        } else {
            to.write_all(&chunk)?;
        }
        chunk.clear();
    }
    Ok(size)
}

#[cfg(target_os = "linux")]
mod marks {
    use rustix::fs::{FileType, Mode, XattrFlags, fsetxattr, mknodat};

    use super::{Dir, io};

    pub fn make_opaque(dir: &Dir) -> io::Result<()> {
        Ok(fsetxattr(dir, crate::tree::OPAQUE_ATTRIBUTE, b"y", XattrFlags::empty())?)
    }

    pub fn make_whiteout(dir: &Dir, name: &std::ffi::OsStr) -> io::Result<()> {
        Ok(mknodat(dir, name, FileType::CharacterDevice, Mode::empty(), 0)?)
    }
}

/// No other system has overlays.
#[cfg(not(target_os = "linux"))]
mod marks {
    use super::{Dir, Errno, io};

    pub fn make_opaque(_: &Dir) -> io::Result<()> {
        Err(Errno::NOTSUP.into())
    }

    pub fn make_whiteout(dir: &Dir, _: &std::ffi::OsStr) -> io::Result<()> {
        make_opaque(dir)
    }
}
