//! Lists a tree on a disk, following no link.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::{Content, Entry, Kind, malformed};
use crate::root::MAX_DEPTH;
use crate::{Dir, FileType, MetadataExt, OpenOptions, guest_join, metadata_of};

/// Whose tree it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// Nothing in it is changed, so what its modes keep from us is an error.
    Users,
    /// It lies in the state directory, and may be an overlay's layer, with marks for what was removed. A mode that keeps
    /// us out is lifted for a moment.
    Ours,
}

/// Visits each directory before what it holds. Sockets, devices and what vanishes meanwhile are left out, as is all
/// that `is_wanted` says no to.
pub fn walk(
    top: &Dir,
    origin: Origin,
    is_wanted: &dyn Fn(&Path) -> bool,
    visit: &mut dyn FnMut(Entry, Content<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let mut walk = Walk { origin, is_wanted, visit, linked: HashMap::new() };
    walk.directory(&top.enter_to_list(".".as_ref())?, Path::new(""))
}

struct Walk<'a> {
    origin: Origin,
    is_wanted: &'a dyn Fn(&Path) -> bool,
    visit: &'a mut dyn FnMut(Entry, Content<'_>) -> io::Result<()>,
    /// The first path of each file that has several, by its device and inode.
    linked: HashMap<(u64, u64), PathBuf>,
}

impl Walk<'_> {
    fn directory(&mut self, dir: &Dir, path: &Path) -> io::Result<()> {
        if path.iter().count() >= MAX_DEPTH - 1 {
            return Err(malformed(format!("directories are nested {MAX_DEPTH} deep")));
        }
        let mut names: Vec<_> = dir.entries()?.map(|it| Ok(it?.name)).collect::<io::Result<_>>()?;
        names.sort();
        for name in names {
            let path = guest_join(path, &name);
            match (self.is_wanted)(&path).then(|| self.entry(dir, &name, path)) {
                Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    fn entry(&mut self, dir: &Dir, name: &OsStr, path: PathBuf) -> io::Result<()> {
        let (found, origin) = (dir.metadata(name)?, self.origin);
        let (mode, modified, identity) =
            (found.mode(), found.modified()?, (found.dev(), found.ino()));
        let mut entry = Entry { path, kind: Kind::Directory, mode: mode & 0o7777, modified };
        entry.kind = match FileType::of(&found) {
            FileType::Directory => {
                return with_rights(dir, name, origin, 0o500, || {
                    let inner = dir.enter_to_list(name).map_err(|error| entry.blame(error))?;
                    if origin == Origin::Ours && is_opaque(&inner) {
                        entry.kind = Kind::OpaqueDirectory;
                    }
                    (self.visit)(entry.clone(), Content::Disk(dir, name, origin))?;
                    self.directory(&inner, &entry.path)
                });
            }
            FileType::RegularFile => match self.linked.get(&identity) {
                Some(first) => Kind::HardLink(first.clone()),
                None => Kind::File(found.len()),
            },
            FileType::Symlink => Kind::Symlink(dir.read_link(name)?),
            FileType::Fifo => Kind::Fifo,
            FileType::CharacterDevice if origin == Origin::Ours && found.rdev() == 0 => {
                Kind::Whiteout
            }
            _ => return Ok(()),
        };
        let is_first_link = matches!(entry.kind, Kind::File(_)) && found.nlink() > 1;
        let path = is_first_link.then(|| entry.path.clone());
        (self.visit)(entry, Content::Disk(dir, name, origin))?;
        self.linked.extend(path.map(|path| (identity, path)));
        Ok(())
    }
}

pub(super) fn open(dir: &Dir, name: &OsStr, origin: Origin) -> io::Result<File> {
    let file = with_rights(dir, name, origin, 0o400, || dir.open(name, &OpenOptions::default()))?;
    // The name may have been swapped.
    metadata_of(&file)?.is_file().then_some(file).ok_or(io::ErrorKind::NotFound.into())
}

/// Inside an image, commands are root, and make files that not even their owner may read.
fn with_rights<T>(
    dir: &Dir,
    name: &OsStr,
    origin: Origin,
    needed: u32,
    work: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    let mode = dir.status(name)?.mode & 0o7777;
    if origin == Origin::Users || mode & needed == needed {
        return work();
    }
    dir.set_mode(name, mode | needed)?;
    let result = work();
    dir.set_mode(name, mode).and(result)
}

fn is_opaque(#[cfg_attr(not(target_os = "linux"), allow(unused_variables))] dir: &Dir) -> bool {
    cfg_select! {
        target_os = "linux" => {
            let mut value = [0];
            rustix::fs::fgetxattr(dir, super::OPAQUE_ATTRIBUTE, &mut value).is_ok() && value == *b"y"
        }
        _ => { false }
    }
}
