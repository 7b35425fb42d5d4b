//! What a change will touch, and clearing up after one that was cut short.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::disk::{current_stamp, lock_renames, spare_name};
use crate::paths::same_path;
use crate::root::{Edge, Last, Place, Root};
use crate::{Errno, Workspace};

/// Names and hashes, never content.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub(super) entries: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub path: String,
    /// Where the new content waits.
    pub staged: PathBuf,
    /// Stamps of the content; `None` where there is no file.
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Manifest {
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| entry.path.as_str())
    }

    /// Each is relative to the workspace.
    pub fn paths_inside(&self) -> impl Iterator<Item = &str> {
        self.paths().filter(|path| !path.starts_with('/'))
    }

    pub fn paths_outside(&self) -> impl Iterator<Item = &str> {
        self.paths().filter(|path| path.starts_with('/'))
    }

    /// The names that exist only while the change is being made.
    pub fn spare_paths(&self) -> impl Iterator<Item = PathBuf> {
        self.entries.iter().flat_map(|entry| [entry.staged.clone(), entry.backup()])
    }

    /// Equal for two changes that leave the same content at the same paths.
    pub fn outcome(&self) -> String {
        self.entries
            .iter()
            .map(|Entry { path, after, .. }| format!("{path:?} {after:?} "))
            .collect()
    }

    /// Names the files of a write that stages nothing, and so cannot be recovered. `stamp` covers all their content.
    pub(crate) fn of_paths<'a>(paths: impl Iterator<Item = &'a Path>, stamp: &str) -> Self {
        let unused = PathBuf::from(spare_name());
        let after = Some(stamp.to_owned());
        let entry = |path: &Path| {
            let path = path.to_string_lossy().into_owned();
            Entry { path, staged: unused.clone(), before: None, after: after.clone() }
        };
        Self { entries: paths.map(entry).collect() }
    }

    /// For one rename or removal at `place`. `staged` is a name in the deepest directory above it that exists.
    pub(crate) fn of_one(place: &Place, staged: Option<&OsStr>, after: Option<String>) -> Self {
        let unused = spare_name();
        let staged = place.dir_path().join(staged.unwrap_or(unused.as_ref()));
        let path = place.path.to_string_lossy().into_owned();
        let staged = staged.to_string_lossy().into_owned().into();
        Self { entries: vec![Entry { path, staged, before: None, after }] }
    }
}

impl Entry {
    /// Where the old content stays until every file is in place.
    pub fn backup(&self) -> PathBuf {
        self.staged.with_added_extension("old")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recovery {
    /// Files that hold what the change meant them to.
    pub changed: Vec<String>,
    pub unchanged: Vec<String>,
}

impl Workspace {
    /// Removes what an interrupted change had staged, and tells how far it got.
    pub fn recover(&self, manifest: &Manifest) -> Recovery {
        let _renames = lock_renames();
        let mut recovery = Recovery::default();
        for entry in &manifest.entries {
            let stamp_now =
                || current_stamp(&find(&self.root, entry.path.as_ref()).ok()?, &entry.path).ok();
            // Without hard links, there is a moment when the old file has been moved aside and the new is not there.
            if entry.after.is_some() && stamp_now() == Some(None) {
                let _ = restore(&self.root, entry);
            }
            let changed = stamp_now().as_ref() == Some(&entry.after);
            if changed { &mut recovery.changed } else { &mut recovery.unchanged }
                .push(entry.path.clone());
            remove_leftovers(&self.root, entry);
        }
        recovery
    }
}

/// Finds a path that was free of links, as long as it still is.
pub(super) fn find(root: &Root, path: &Path) -> io::Result<Place> {
    let place = root.walk(path, Last::Keep, Edge::Refuse)?;
    if same_path(&place.path, path) { Ok(place) } else { Err(Errno::EXIST.into()) }
}

pub(super) fn remove(root: &Root, path: &Path) -> io::Result<()> {
    let place = find(root, path)?;
    place.parent()?.remove_file(&place.name)
}

pub(super) fn restore(root: &Root, entry: &Entry) -> io::Result<()> {
    let (backup, target) = (find(root, &entry.backup())?, find(root, entry.path.as_ref())?);
    backup.parent()?.rename(&backup.name, target.parent()?, &target.name)
}

pub(super) fn remove_leftovers(root: &Root, entry: &Entry) {
    let _ = remove(root, &entry.staged);
    let _ = remove(root, &entry.backup());
}
