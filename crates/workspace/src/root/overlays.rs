//! The directories that exist only as overlays in a session's sandbox.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::Dir;

/// A handle to each overlay, which stands in for the path of its upper layer. That layer holds only what the session
/// has changed, and must not be written behind the overlay's back.
#[derive(Clone, Debug, Default)]
pub struct Overlays(Arc<[(PathBuf, Dir)]>);

impl Overlays {
    /// Whether any clone of this is left.
    pub fn is_in_use(&self) -> bool {
        !self.0.is_empty() && Arc::strong_count(&self.0) > 1
    }

    /// As [`Dir::open_top`], through the overlay if `path` lies in one.
    pub fn open(&self, path: &Path) -> io::Result<Dir> {
        match self.0.iter().find_map(|(top, dir)| Some((dir, path.strip_prefix(top).ok()?))) {
            Some((top, rest)) => {
                rest.iter().try_fold(top.enter(".".as_ref())?, |it, name| it.enter(name))
            }
            None => Dir::open_top(path),
        }
    }

    pub fn exists(&self, path: &Path) -> bool {
        let parts = path.parent().zip(path.file_name());
        parts.is_some_and(|(parent, name)| self.open(parent).and_then(|it| it.status(name)).is_ok())
    }

    pub(super) fn is_top(&self, path: &Path) -> bool {
        self.0.iter().any(|(top, _)| top == path)
    }
}

impl FromIterator<(PathBuf, Dir)> for Overlays {
    fn from_iter<T: IntoIterator<Item = (PathBuf, Dir)>>(overlays: T) -> Self {
        Self(overlays.into_iter().collect())
    }
}
