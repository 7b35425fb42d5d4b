//! Paths worked out without touching the file system, and where a command may be running.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use crate::system::{HERE, System};
use crate::words::Arg;

/// The first component of a path under the home directory, whose real name we are not told.
pub(crate) const HOME: &str = "~";
/// Stands for whatever path `mktemp` prints.
pub(crate) const FRESH: &str = "/mktemp.XXXXXX";
/// The same, where it was told to use another directory. Git there may find the repository above.
pub(crate) const FRESH_ELSEWHERE: &str = "/mktemp.elsewhere.XXXXXX";
const MAX_PLACES: usize = 8;
pub(crate) const MAX_PATH_BYTES: usize = 4096;

/// `path` as seen from `base`, with `.` and `..` folded away. `None`: unknown.
pub(crate) fn resolve(base: Option<&Path>, path: &Path) -> Option<PathBuf> {
    let is_rooted = path.has_root() || path.starts_with(HOME);
    let mut resolved = if is_rooted { PathBuf::new() } else { base?.to_owned() };
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if resolved == Path::new(HOME) => return None,
            Component::ParentDir => _ = resolved.pop(),
            _ => resolved.push(component),
        }
    }
    (resolved.as_os_str().len() <= MAX_PATH_BYTES).then_some(resolved)
}

/// Whether a word means more than the one path that it spells: `~user`, `~-`, `{}`, `$x`.
pub(crate) fn is_unknown(word: &Arg) -> bool {
    word.dynamic
        || word.text.contains("{}")
        || HERE.is_unclear(&word.text)
        || word.text.starts_with('~') && !Path::new(&word.text).starts_with(HOME)
}

/// A path as PowerShell and cmd write it.
pub(crate) fn as_path(word: &Arg) -> Arg {
    // Elsewhere than on Windows, a drive would pass for a relative path.
    let has_strange_drive = HERE != System::Windows && word.text.contains(':');
    Arg { text: word.text.replace('\\', "/"), dynamic: word.dynamic || has_strange_drive }
}

#[derive(Clone, Debug, PartialEq)]
struct Place {
    /// Shared by the copies of a scope. Not a `Path`, which compares a component at a time.
    path: Option<Rc<OsStr>>,
    /// Reached only if a command failed, as in `cd build; rm -rf *`.
    by_failure: bool,
}

impl Place {
    fn path(&self) -> Option<&Path> {
        self.path.as_deref().map(Path::new)
    }
}

/// Every directory that the shell may be in. Empty after `exit`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Places(Vec<Place>);

impl Places {
    pub fn at(path: Option<PathBuf>) -> Self {
        Self(vec![Place { path: path.map(|path| path.as_os_str().into()), by_failure: false }])
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Never empty: code that we take to be unreachable is judged as running anywhere.
    pub fn all(&self) -> impl Iterator<Item = Option<&Path>> {
        self.0.iter().map(Place::path).chain(self.is_empty().then_some(None))
    }

    /// The one directory, come what may.
    pub fn certain(&self) -> Option<&Path> {
        let [only] = &self.0[..] else { return None };
        only.path()
    }

    /// The one directory, provided that every `cd` worked.
    pub fn intended(&self) -> Option<&Path> {
        let mut intended = self.0.iter().filter(|place| !place.by_failure);
        let path = intended.next()?.path()?;
        (intended.next().is_none() && !path.starts_with(HOME)).then_some(path)
    }

    pub fn entered(&self, directory: &Arg) -> Self {
        let is_known = !is_unknown(directory) && !directory.text.contains(['*', '?', '[']);
        let mut entered = Self::default();
        for place in &self.0 {
            let path = resolve(place.path(), directory.text.as_ref()).filter(|_| is_known);
            entered.insert(Place { path: path.map(|path| path.as_os_str().into()), ..*place });
        }
        entered
    }

    pub fn after_failure(&self) -> Self {
        Self(self.0.iter().map(|place| Place { by_failure: true, ..place.clone() }).collect())
    }

    pub fn or(mut self, other: Self) -> Self {
        other.0.into_iter().for_each(|place| self.insert(place));
        self
    }

    fn insert(&mut self, mut place: Place) {
        if self.0.len() >= MAX_PLACES && self.0.iter().all(|other| other.path != place.path) {
            place.path = None;
        }
        match self.0.iter_mut().find(|other| other.path == place.path) {
            Some(other) => other.by_failure &= place.by_failure,
            None => self.0.push(place),
        }
    }
}
