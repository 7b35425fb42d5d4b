//! Resolves a path one name at a time, from handle to handle.
//!
//! The kernel is never given `..` or a link to follow, so swapping a directory for a link midway leads nowhere. Unlike
//! `openat2`, this also yields the resolved path, which protection is judged on.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{Mode, OFlags, openat, readlinkat};
use rustix::io::Errno;

use super::Root;

const MAX_LINKS: usize = 40;
const MAX_PATH_BYTES: usize = 4096;
/// Each level holds a descriptor during the walk.
const MAX_DEPTH: usize = 256;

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
    /// Fail with `EXDEV`.
    Refuse,
}

/// Where a path leads. Nothing need be there.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    /// The deepest directory on the way that exists.
    pub dir: Arc<OwnedFd>,
    /// The directories between `dir` and `name`, which do not.
    pub missing: Vec<OsString>,
    pub name: OsString,
    /// From the top, free of links and dots.
    pub path: PathBuf,
    /// The path ended in a slash.
    pub wants_directory: bool,
}

pub(crate) fn open_directory(parent: impl AsFd, name: &OsStr) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    openat(parent, name, flags, Mode::empty())
}

impl Place {
    /// The directory that holds `name`.
    pub fn parent(&self) -> io::Result<&OwnedFd> {
        if self.missing.is_empty() { Ok(&self.dir) } else { Err(Errno::NOENT.into()) }
    }

    pub fn open(&self, flags: OFlags, mode: u32) -> io::Result<File> {
        let mut flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        if !flags.contains(OFlags::PATH) {
            flags |= OFlags::NONBLOCK | OFlags::NOCTTY;
        }
        Ok(openat(self.parent()?, &self.name, flags, Mode::from_raw_mode(mode))?.into())
    }

    pub fn metadata(&self) -> io::Result<Metadata> {
        self.open(OFlags::PATH, 0)?.metadata()
    }
}

impl Root {
    pub(crate) fn walk(&self, path: &Path, last: Last, edge: Edge) -> io::Result<Place> {
        let bytes = path.as_os_str().as_bytes();
        if bytes.len() >= MAX_PATH_BYTES {
            return Err(Errno::NAMETOOLONG.into());
        }
        let mut pending = Vec::new();
        match path.strip_prefix(&self.path) {
            _ if bytes.is_empty() => return Err(Errno::NOENT.into()),
            _ if edge == Edge::Stay || path.is_relative() => push_names(&mut pending, path),
            Ok(inside) => push_names(&mut pending, inside),
            Err(_) => return Err(Errno::XDEV.into()),
        }
        let (mut dirs, mut resolved) = (Vec::<Arc<OwnedFd>>::new(), PathBuf::new());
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
            let target = if pending.is_empty() {
                let follows = last == Last::Follow && missing.is_empty();
                match follows.then(|| readlinkat(dir, &name, Vec::new())) {
                    Some(Ok(target)) => target,
                    None | Some(Err(Errno::INVAL | Errno::NOENT)) => {
                        resolved.push(&name);
                        break name;
                    }
                    Some(Err(error)) => return Err(error.into()),
                }
            } else {
                match missing.is_empty().then(|| open_directory(dir, &name)) {
                    Some(Ok(opened)) => {
                        resolved.push(&name);
                        dirs.push(Arc::new(opened));
                        continue;
                    }
                    None | Some(Err(Errno::NOENT)) => {
                        resolved.push(&name);
                        missing.push(name);
                        continue;
                    }
                    Some(Err(Errno::NOTDIR | Errno::LOOP)) => {
                        readlinkat(dir, &name, Vec::new()).map_err(|_| Errno::NOTDIR)?
                    }
                    Some(Err(error)) => return Err(error.into()),
                }
            };
            links += 1;
            if links > MAX_LINKS {
                return Err(Errno::LOOP.into());
            }
            let target = Path::new(OsStr::from_bytes(target.as_bytes()));
            if target.is_absolute() {
                if edge == Edge::Refuse && !target.starts_with(&self.path) {
                    return Err(Errno::XDEV.into());
                }
                dirs.clear();
                resolved.clear();
            }
            push_names(&mut pending, target.strip_prefix(&self.path).unwrap_or(target));
        };
        let dir = dirs.pop().unwrap_or_else(|| self.dir.clone());
        let wants_directory = bytes.ends_with(b"/") || name == ".";
        let place = Place { dir, missing, name, path: resolved, wants_directory };
        if wants_directory && place.metadata().is_ok_and(|found| !found.is_dir()) {
            return Err(Errno::NOTDIR.into());
        }
        Ok(place)
    }
}

/// The first name ends up on top.
fn push_names(pending: &mut Vec<OsString>, path: &Path) {
    let names = path.as_os_str().as_bytes().rsplit(|byte| *byte == b'/');
    pending
        .extend(names.filter(|name| !name.is_empty()).map(|name| OsStr::from_bytes(name).into()));
}
