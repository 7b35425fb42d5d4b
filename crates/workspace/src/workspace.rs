//! The file actions' shared state, and how they reach a file.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use runward_output::Secrets;
use runward_protocol::Result;

use crate::change::lock_renames;
use crate::failure::{AtPath, bad_path};
use crate::platform::name_problem;
use crate::root::{Edge, Last, OpenOptions, Place, Root};
use crate::{Errno, Metadata, metadata_of};

/// Paths are relative to the workspace, or absolute inside it. One that leads out is refused.
#[derive(Clone, Debug)]
pub struct Workspace {
    pub(crate) root: Root,
    pub(crate) secrets: Secrets,
}

impl Workspace {
    pub fn new(root: Root, secrets: Secrets) -> Self {
        Self { root, secrets }
    }

    /// Whether what is at this link-free path may be changed or replaced.
    pub fn may_change(&self, path: &Path) -> bool {
        self.root.check_entry(path).is_ok()
    }

    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// A regular file, as it is: secrets are not masked.
    pub fn open_raw(&self, path: &str) -> Result<File> {
        open_regular(&self.locate(path, Last::Follow)?, path)
    }

    /// Removes a file, a link or an empty directory.
    pub fn delete(&self, path: &str) -> Result<()> {
        let place = self.locate(path, Last::Keep)?;
        self.root.check_entry(&place.path).at(path)?;
        let parent = place.parent().at(path)?;
        let _renames = lock_renames();
        match parent.remove_file(&place.name) {
            Err(error) if error.kind() == ErrorKind::IsADirectory => {
                parent.remove_dir(&place.name).at(path)
            }
            other => other.at(path),
        }
    }

    pub(crate) fn locate(&self, path: &str, last: Last) -> Result<Place> {
        if path.is_empty() {
            return Err(bad_path("\"\"", "is empty"));
        }
        let place = self.root.walk(Path::new(path), last, Edge::Refuse).at(path)?;
        let problem = place.missing.iter().chain([&place.name]).find_map(|name| name_problem(name));
        match problem {
            Some(problem) => Err(bad_path(path, &format!("cannot be used: {problem}"))),
            None => Ok(place),
        }
    }

    /// Where a file may be put.
    pub(crate) fn locate_writable(&self, path: &str, last: Last) -> Result<Place> {
        let place = self.locate(path, last)?;
        self.root.check_entry(&place.path).at(path)?;
        if place.wants_directory {
            return Err(Errno::ISDIR).at(path);
        }
        Ok(place)
    }
}

pub(crate) fn open_regular(place: &Place, path: &str) -> Result<File> {
    let check = |found: Metadata| match found {
        _ if found.is_file() => Ok(()),
        _ if found.is_dir() => Err(Errno::ISDIR).at(path),
        _ => Err(bad_path(path, "is not a regular file")),
    };
    // Before, because merely opening a FIFO or device can act on it; after, because the name may have been swapped.
    check(place.metadata().at(path)?)?;
    let file = place.open(&OpenOptions::default()).at(path)?;
    check(metadata_of(&file).at(path)?)?;
    Ok(file)
}
