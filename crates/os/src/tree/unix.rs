//! Walks a tree of any depth with four descriptors and no recursion.
//!
//! Commands can nest directories far deeper than a path can name, a stack can follow or descriptors can hold open. So
//! the walk keeps only the current directory open, goes down by name, and comes back up through `..`.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{
    AtFlags, CWD, Dir, FileType, Mode, OFlags, Stat, fchmod, fstat, openat, renameat, statat,
    unlinkat,
};
use rustix::io::{Errno, Result};

const BLOCK_BYTES: u64 = 512;
/// Under Landlock each call costs in proportion to its depth. So a removal moves what lies this deep up to the top.
const HOIST_DEPTH: usize = 128;
/// Another process may be changing the tree, or removing it too.
const MAX_PASSES: usize = 16;

/// Removes `path` and all below it, whatever the depth and the directories' modes. A link is removed and never
/// followed. A missing path is no error. After a failure the rest is still removed, and the first error is returned.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    let top = without_trailing_slash(path)?;
    let mut result = Ok(());
    for _ in 0..MAX_PASSES {
        result = remove_once(&top);
        if !matches!(result, Err(Errno::NOTEMPTY | Errno::NOENT | Errno::STALE)) {
            break;
        }
    }
    Ok(result?)
}

fn remove_once(top: &CStr) -> Result<()> {
    let mut remover = Remover { first_error: None, hoisted: 0 };
    if let Some(file) = remover.note(statat(CWD, top, AtFlags::SYMLINK_NOFOLLOW)) {
        remover.visit(CWD, top, &file);
        if is_directory(&file) {
            walk(top, &mut remover)?;
        }
    }
    remover.first_error.map_or(Ok(()), Err)
}

/// The disk space that all below `path` takes. What cannot be read counts as nothing.
pub fn tree_bytes(path: &Path) -> u64 {
    let mut counter = Counter { bytes: 0 };
    let _ = without_trailing_slash(path).map(|top| walk(&top, &mut counter));
    counter.bytes
}

/// With a trailing slash, the kernel would follow a link.
fn without_trailing_slash(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.components().as_path().as_os_str().as_bytes())?)
}

trait Visitor {
    /// `None` skips the directory.
    fn open(&mut self, parent: BorrowedFd<'_>, name: &CStr) -> Option<OwnedFd>;

    fn visit(&mut self, parent: BorrowedFd<'_>, name: &CStr, file: &Stat);

    /// May move a deep directory into `top`, and then returns its name there.
    fn hoist(
        &mut self,
        parent: BorrowedFd<'_>,
        name: &CStr,
        top: BorrowedFd<'_>,
    ) -> Option<CString>;

    /// Everything below the directory has been visited.
    fn leave(&mut self, parent: BorrowedFd<'_>, name: &CStr);
}

/// A directory on the way from the top to the current directory.
struct Level {
    name: CString,
    identity: (u64, u64),
    unvisited_subdirectories: Vec<CString>,
}

/// Fails with `STALE` if a directory is moved while the walk is inside it.
fn walk(top_path: &CStr, visitor: &mut impl Visitor) -> Result<()> {
    let Some(top) = visitor.open(CWD, top_path) else { return Ok(()) };
    let mut levels = vec![read_level(&top, top_path.to_owned(), visitor)?];
    let mut current = rustix::io::fcntl_dupfd_cloexec(&top, 0)?;
    while let Some(mut level) = levels.pop() {
        if let Some(name) = level.unvisited_subdirectories.pop() {
            levels.push(level);
            let Some(child) = visitor.open(current.as_fd(), &name) else { continue };
            if levels.len() >= HOIST_DEPTH
                && let Some(new_name) = visitor.hoist(current.as_fd(), &name, top.as_fd())
            {
                levels[0].unvisited_subdirectories.push(new_name);
                continue;
            }
            let below = read_level(&child, name, visitor)?;
            // Never step into a leaf: without search permission there, `..` would not lead back.
            if below.unvisited_subdirectories.is_empty() {
                visitor.leave(current.as_fd(), &below.name);
            } else {
                current = child;
                levels.push(below);
            }
        } else if let Some(above) = levels.last() {
            current = open_directory(current.as_fd(), c"..")?;
            // After a rename, `..` could lead out of the tree.
            if identity(&current)? != above.identity {
                return Err(Errno::STALE);
            }
            visitor.leave(current.as_fd(), &level.name);
        } else {
            visitor.leave(CWD, &level.name);
        }
    }
    Ok(())
}

fn read_level(directory: &OwnedFd, name: CString, visitor: &mut impl Visitor) -> Result<Level> {
    // Listed in full first, since some file systems skip entries when others are removed meanwhile.
    let entries = Dir::read_from(directory).into_iter().flatten().map_while(Result::ok);
    let mut names: Vec<CString> = entries.map(|entry| entry.file_name().to_owned()).collect();
    names.retain(|name| {
        if [c".", c".."].contains(&name.as_c_str()) {
            return false;
        }
        statat(directory, name, AtFlags::SYMLINK_NOFOLLOW).is_ok_and(|file| {
            visitor.visit(directory.as_fd(), name, &file);
            is_directory(&file)
        })
    });
    Ok(Level { name, identity: identity(directory)?, unvisited_subdirectories: names })
}

fn open_directory(parent: BorrowedFd<'_>, name: &CStr) -> Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    openat(parent, name, flags, Mode::empty())
}

#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
fn identity(directory: &OwnedFd) -> Result<(u64, u64)> {
    fstat(directory).map(|file| (file.st_dev as u64, file.st_ino))
}

fn is_directory(file: &Stat) -> bool {
    FileType::from_raw_mode(file.st_mode).is_dir()
}

struct Remover {
    first_error: Option<Errno>,
    hoisted: u64,
}

impl Remover {
    fn note<T>(&mut self, result: Result<T>) -> Option<T> {
        let error = result.as_ref().err().copied().filter(|error| *error != Errno::NOENT);
        self.first_error = self.first_error.or(error);
        result.ok()
    }
}

impl Visitor for Remover {
    fn open(&mut self, parent: BorrowedFd<'_>, name: &CStr) -> Option<OwnedFd> {
        let opened = match open_directory(parent, name) {
            Err(Errno::ACCESS) => {
                make_accessible(parent, name).and_then(|()| open_directory(parent, name))
            }
            opened => opened,
        };
        let directory = self.note(opened)?;
        if !Mode::from_raw_mode(self.note(fstat(&directory))?.st_mode).contains(Mode::RWXU) {
            let _ = fchmod(&directory, Mode::RWXU);
        }
        Some(directory)
    }

    fn visit(&mut self, parent: BorrowedFd<'_>, name: &CStr, file: &Stat) {
        if !is_directory(file) {
            self.note(unlinkat(parent, name, AtFlags::empty()));
        }
    }

    /// If the name is taken or the disk is full, the walk goes on down instead.
    fn hoist(
        &mut self,
        parent: BorrowedFd<'_>,
        name: &CStr,
        top: BorrowedFd<'_>,
    ) -> Option<CString> {
        self.hoisted += 1;
        let new_name =
            CString::new(format!(".hoisted-{}-{}", std::process::id(), self.hoisted)).ok()?;
        renameat(parent, name, top, &new_name).ok().map(|()| new_name)
    }

    fn leave(&mut self, parent: BorrowedFd<'_>, name: &CStr) {
        self.note(unlinkat(parent, name, AtFlags::REMOVEDIR));
    }
}

/// Linux's `fchmodat` follows a link, so the directory is pinned by a descriptor that needs no permission.
#[cfg(target_os = "linux")]
fn make_accessible(parent: BorrowedFd<'_>, name: &CStr) -> Result<()> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let pinned = openat(parent, name, flags, Mode::empty())?;
    let number = std::os::fd::AsRawFd::as_raw_fd(&pinned);
    rustix::fs::chmod(format!("/proc/self/fd/{number}"), Mode::RWXU)
}

#[cfg(not(target_os = "linux"))]
fn make_accessible(parent: BorrowedFd<'_>, name: &CStr) -> Result<()> {
    rustix::fs::chmodat(parent, name, Mode::RWXU, AtFlags::SYMLINK_NOFOLLOW)
}

struct Counter {
    bytes: u64,
}

impl Visitor for Counter {
    fn open(&mut self, parent: BorrowedFd<'_>, name: &CStr) -> Option<OwnedFd> {
        open_directory(parent, name).ok()
    }

    /// Each name of a hard-linked file bears its share.
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
    fn visit(&mut self, _: BorrowedFd<'_>, _: &CStr, file: &Stat) {
        let names = if is_directory(file) { 1 } else { (file.st_nlink as u64).max(1) };
        self.bytes += file.st_blocks as u64 * BLOCK_BYTES / names;
    }

    fn hoist(&mut self, _: BorrowedFd<'_>, _: &CStr, _: BorrowedFd<'_>) -> Option<CString> {
        None
    }

    fn leave(&mut self, _: BorrowedFd<'_>, _: &CStr) {}
}
