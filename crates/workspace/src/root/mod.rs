//! A directory handle that no path escapes from.

mod outside;
mod overlays;
mod posix;
mod walk;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use runward_guard::{is_guarded, is_setting, leads_to_settings};

pub use outside::{Location, Outside, Rights};
pub use overlays::Overlays;
pub(crate) use posix::PERMISSION_BITS;
pub(crate) use walk::{Edge, Last, MAX_DEPTH, Place, is_anchored};

use crate::paths::may_begin_with;
use crate::platform::Dir;
use crate::{Errno, Hidden};

/// A workspace as a whole file system: it is `/`, `..` at the top stays there, and absolute link targets lie inside.
///
/// Relative paths start at the top too. Changing a protected path fails with `EROFS`, and any use of a hidden one with
/// `EACCES`.
#[derive(Clone, Debug)]
pub struct Root {
    dir: Arc<Dir>,
    path: Arc<Path>,
    protected: Arc<[PathBuf]>,
    /// `Some` if the files that [`runward_guard`] names are protected too. It holds the exceptions to both.
    permitted: Option<Arc<[PathBuf]>>,
    hidden: Arc<Hidden>,
    outside: Option<Arc<dyn Outside>>,
    overlays: Overlays,
}

impl Root {
    /// `path` is absolute and holds no link. `protected` are relative to it, and cover everything below them.
    pub fn open(path: &Path, protected: Vec<PathBuf>) -> io::Result<Self> {
        if !path.is_absolute() {
            return Err(Errno::INVAL.into());
        }
        Ok(Self::at(Dir::open_top(path)?, path).protecting(protected))
    }

    /// For a directory that commands know as `path`, wherever it really is.
    pub fn at(dir: Dir, path: &Path) -> Self {
        let (protected, permitted, hidden, outside, overlays) = Default::default();
        Self { dir: dir.into(), path: path.into(), protected, permitted, hidden, outside, overlays }
    }

    #[must_use]
    pub fn protecting(self, mut protected: Vec<PathBuf>) -> Self {
        // A protected link would protect nothing unless its target were protected too.
        let targets =
            protected.iter().filter_map(|path| self.walk(path, Last::Follow, Edge::Refuse).ok());
        protected.extend(targets.map(|place| place.path).collect::<Vec<_>>());
        protected.sort();
        protected.dedup();
        Self { protected: protected.into(), ..self }
    }

    /// Protects the files that the owner's tools obey, wherever they are, apart from those at or below `permitted`.
    #[must_use]
    pub fn guarding(self, permitted: Vec<PathBuf>) -> Self {
        Self { permitted: Some(permitted.into()), ..self }
    }

    #[must_use]
    pub fn hiding(self, hidden: Arc<Hidden>) -> Self {
        Self { hidden, ..self }
    }

    pub(crate) fn hides(&self, path: &Path) -> bool {
        match path.strip_prefix(&self.path) {
            Err(_) if path.has_root() => self.rights_outside(path).is_none(),
            inside => self.hidden.covers(inside.unwrap_or(path), true),
        }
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
        if path.has_root() {
            return self.check_outside(path);
        }
        self.refuse_if(self.is_covered(path) || self.permitted.is_some() && is_guarded(path), path)
    }

    /// May this link-free path come to name something else? Not if a protected or hidden path goes through it.
    pub(crate) fn check_entry(&self, path: &Path) -> io::Result<()> {
        self.check_removal(path).and_then(|()| self.check_content(path))
    }

    /// A project or a repository further down may be removed with all its files.
    pub(crate) fn check_removal(&self, path: &Path) -> io::Result<()> {
        let mut fixed =
            self.protected.iter().map(PathBuf::as_path).chain(self.hidden.plain_paths());
        let is_own_setting = path.iter().next().is_some_and(leads_to_settings) && is_setting(path);
        let is_refused = fixed.any(|fixed| may_begin_with(fixed, path))
            || self.is_covered(path)
            || self.permitted.is_some() && is_own_setting;
        self.refuse_if(is_refused, path)
    }

    /// As [`Self::check_entry`], for a rename or a link, which can bring or take a whole directory of settings.
    pub(crate) fn check_relinking(&self, path: &Path) -> io::Result<()> {
        let leads = self.permitted.is_some() && path.file_name().is_some_and(leads_to_settings);
        self.check_entry(path).and_then(|()| self.refuse_if(leads, path))
    }

    fn is_covered(&self, path: &Path) -> bool {
        is_protected(&self.protected, path)
    }

    fn refuse_if(&self, is_refused: bool, path: &Path) -> io::Result<()> {
        let mut permitted = self.permitted.iter().flat_map(|paths| paths.iter());
        let is_permitted = permitted.any(|it| path.starts_with(it));
        if is_refused && !is_permitted { Err(Errno::ROFS.into()) } else { Ok(()) }
    }
}

/// Whether a path with no link in it lies in one of the `protected` ones, on any file system.
pub fn is_protected(protected: &[PathBuf], path: &Path) -> bool {
    protected.iter().any(|outer| may_begin_with(path, outer))
        && !path.ends_with(".git/info/exclude")
}
