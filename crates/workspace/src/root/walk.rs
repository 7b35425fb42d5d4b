//! Resolves a path one name at a time, from handle to handle.
//!
//! The kernel is never given `..` or a link to follow, so swapping a directory for a link midway leads nowhere. Unlike
//! `openat2`, this also yields the resolved path, which protection is judged on.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::Root;
use crate::paths::{ends_in_slash, is_slash};
use crate::platform::Dir;
use crate::{Errno, Metadata, OpenOptions, guest_path, host_path, strip_root};

pub(super) const MAX_LINKS: usize = 40;
const MAX_PATH_BYTES: usize = 4096;
/// Each level holds a descriptor during the walk.
pub(crate) const MAX_DEPTH: usize = 256;

/// What to do when the last name is a link.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Last {
    Follow,
    Keep,
}

/// What to do with a path that leads out.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Edge {
    /// As after `chroot`.
    Stay,
    /// Fail with `EXDEV`, unless the root reaches that far.
    Refuse,
}

/// Where a path leads. Nothing need be there.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    /// The deepest directory on the way that exists.
    pub dir: Arc<Dir>,
    /// The directories between `dir` and `name`, which do not.
    pub missing: Vec<OsString>,
    pub name: OsString,
    /// From the top, free of links and dots, with `/` between names that are spelled as they are stored.
    pub path: PathBuf,
    /// The path ended in a slash.
    pub wants_directory: bool,
}

impl Place {
    /// The directory that holds `name`.
    pub fn parent(&self) -> io::Result<&Dir> {
        if self.missing.is_empty() { Ok(&self.dir) } else { Err(Errno::NOENT.into()) }
    }

    /// The path of `dir`.
    pub fn dir_path(&self) -> &Path {
        self.path.ancestors().nth(self.missing.len() + 1).unwrap_or(Path::new(""))
    }

    pub fn open(&self, options: &OpenOptions) -> io::Result<File> {
        self.parent()?.open(&self.name, options)
    }

    pub fn enter_to_list(&self) -> io::Result<Dir> {
        self.parent()?.enter_to_list(&self.name)
    }

    pub fn metadata(&self) -> io::Result<Metadata> {
        self.parent()?.metadata(&self.name)
    }
}

impl Root {
    pub(crate) fn walk(&self, path: &Path, last: Last, edge: Edge) -> io::Result<Place> {
        match self.walk_inside(path, last, edge) {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::XDEV) => {
                self.walk_outside(path, last)
            }
            walked => walked,
        }
    }

    pub(super) fn walk_inside(&self, path: &Path, last: Last, edge: Edge) -> io::Result<Place> {
        let bytes = path.as_os_str().as_encoded_bytes();
        if bytes.len() >= MAX_PATH_BYTES {
            return Err(Errno::NAMETOOLONG.into());
        }
        let mut pending = Vec::new();
        if bytes.is_empty() {
            return Err(Errno::NOENT.into());
        } else if edge == Edge::Stay || !is_anchored(path) {
            push_names(&mut pending, path);
        } else {
            push_names(&mut pending, &strip_root(&host_path(path), &self.path).ok_or(Errno::XDEV)?);
        }
        let (mut dirs, mut resolved) = (Vec::<Arc<Dir>>::new(), Vec::new());
        let (mut missing, mut links) = (Vec::new(), 0);
        let name = loop {
            let Some(name) = pending.pop() else { break OsString::from(".") };
            if name == "." {
                continue;
            }
            if name == ".." {
                if missing.pop().is_some() {
                    if edge == Edge::Stay {
                        return Err(Errno::NOENT.into());
                    }
                } else if dirs.pop().is_none() && edge == Edge::Refuse {
                    return Err(Errno::XDEV.into());
                }
                resolved.pop();
                continue;
            }
            if dirs.len() + missing.len() >= MAX_DEPTH {
                return Err(Errno::NAMETOOLONG.into());
            }
            let dir = dirs.last().unwrap_or(&self.dir);
            let name = if missing.is_empty() { dir.stored_name(name)? } else { name };
            let target = if pending.is_empty() {
                let follows = last == Last::Follow && missing.is_empty();
                match follows.then(|| dir.read_link(&name).map_err(with_errno)) {
                    Some(Ok(target)) => target,
                    None | Some(Err((Some(Errno::INVAL | Errno::NOENT), _))) => {
                        resolved.push(name.clone());
                        break name;
                    }
                    Some(Err((_, error))) => return Err(error),
                }
            } else {
                match missing.is_empty().then(|| dir.enter(&name).map_err(with_errno)) {
                    Some(Ok(opened)) => {
                        resolved.push(name);
                        dirs.push(Arc::new(opened));
                        continue;
                    }
                    None | Some(Err((Some(Errno::NOENT), _))) => {
                        resolved.push(name.clone());
                        missing.push(name);
                        continue;
                    }
                    Some(Err((Some(Errno::NOTDIR | Errno::LOOP), _))) => {
                        dir.read_link(&name).map_err(|_| Errno::NOTDIR)?
                    }
                    Some(Err((_, error))) => return Err(error),
                }
            };
            links += 1;
            if links > MAX_LINKS {
                return Err(Errno::LOOP.into());
            }
            let inside = strip_root(&target, &self.path);
            if is_anchored(&target) {
                if edge == Edge::Refuse && inside.is_none() {
                    return Err(Errno::XDEV.into());
                }
                dirs.clear();
                resolved.clear();
            }
            push_names(&mut pending, &inside.unwrap_or(target));
        };
        let dir = dirs.pop().unwrap_or_else(|| self.dir.clone());
        let wants_directory = ends_in_slash(path) || name == ".";
        let path: PathBuf = resolved.join("/".as_ref()).into();
        if self.hides(&path) {
            return Err(Errno::ACCESS.into());
        }
        let place = Place { dir, missing, name, path, wants_directory };
        if wants_directory && place.metadata().is_ok_and(|found| !found.is_dir()) {
            return Err(Errno::NOTDIR.into());
        }
        Ok(place)
    }
}

/// Whether it starts anywhere but in the current directory. On Windows `\a` and `C:a` do, though neither is absolute.
pub(crate) fn is_anchored(path: &Path) -> bool {
    matches!(path.components().next(), Some(Component::RootDir | Component::Prefix(_)))
}

fn with_errno(error: io::Error) -> (Option<Errno>, io::Error) {
    (Errno::from_io_error(&error), error)
}

/// The first name ends up on top.
pub(super) fn push_names(pending: &mut Vec<OsString>, path: &Path) {
    let names = path.as_os_str().as_encoded_bytes().rsplit(is_slash).filter(|it| !it.is_empty());
    pending.extend(names.map(|name| guest_path(name).into_owned().into()));
}
