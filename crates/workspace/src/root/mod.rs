//! A directory handle that no path escapes from.

mod posix;
mod walk;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[cfg(unix)]
pub(crate) use posix::refuse_device;
pub use posix::{DirEntry, OpenOptions};
pub(crate) use walk::{Edge, Last, Place, is_anchored};

use crate::Errno;
use crate::paths::may_begin_with;
use crate::platform::Dir;

/// A workspace as a whole file system: it is `/`, `..` at the top stays there, and absolute link targets lie inside.
///
/// Relative paths start at the top too. Changing a protected path fails with `EROFS`.
#[derive(Clone, Debug)]
pub struct Root {
    dir: Arc<Dir>,
    path: Arc<Path>,
    protected: Arc<[PathBuf]>,
}

impl Root {
    /// `path` is absolute and holds no link. `protected` are relative to it, and cover everything below them.
    pub fn open(path: &Path, mut protected: Vec<PathBuf>) -> io::Result<Self> {
        if !path.is_absolute() {
            return Err(Errno::INVAL.into());
        }
        let dir = Dir::open_top(path)?;
        let root = Self { dir: Arc::new(dir), path: path.into(), protected: Arc::new([]) };
        // A protected link would protect nothing unless its target were protected too.
        let targets =
            protected.iter().filter_map(|path| root.walk(path, Last::Follow, Edge::Refuse).ok());
        protected.extend(targets.map(|place| place.path).collect::<Vec<_>>());
        protected.sort();
        protected.dedup();
        Ok(Self { protected: protected.into(), ..root })
    }

    /// The workspace's real path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether writing to `path` would be refused, once its links are resolved.
    pub fn is_protected(&self, path: impl AsRef<Path>) -> bool {
        self.walk(path.as_ref(), Last::Follow, Edge::Stay)
            .is_ok_and(|place| self.check_content(&place.path).is_err())
    }

    /// May what is at this link-free path change?
    pub(crate) fn check_content(&self, path: &Path) -> io::Result<()> {
        let covered = self.protected.iter().any(|protected| may_begin_with(path, protected));
        if covered && !path.ends_with(".git/info/exclude") {
            return Err(Errno::ROFS.into());
        }
        Ok(())
    }

    /// May this link-free path come to name something else? Not if a protected path goes through it.
    pub(crate) fn check_entry(&self, path: &Path) -> io::Result<()> {
        if self.protected.iter().any(|protected| may_begin_with(protected, path)) {
            return Err(Errno::ROFS.into());
        }
        self.check_content(path)
    }
}
