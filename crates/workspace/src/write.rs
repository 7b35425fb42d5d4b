//! Every kind of write behind one type, so that a caller can count, journal and apply them all alike.

use std::io::ErrorKind;

use runward_protocol::Result;

use crate::archive::Archive;
use crate::change::{Change, Manifest, lock_renames};
use crate::failure::AtPath;
use crate::root::Last;
use crate::upload::Upload;
use crate::workspace::Workspace;

/// A write that is ready, and has not touched its files yet.
pub enum Write {
    Change(Change),
    Upload(Box<Upload>),
    Archive(Box<Archive>),
    Delete(Workspace, String),
}

impl Write {
    /// What [`Workspace::recover`] needs, should the process die during [`Write::apply`].
    pub fn manifest(&self) -> Result<Manifest> {
        match self {
            Self::Change(change) => Ok(change.manifest().clone()),
            Self::Upload(upload) => upload.manifest(),
            Self::Archive(archive) => Ok(archive.manifest()),
            Self::Delete(workspace, path) => {
                Ok(Manifest::of_one(&workspace.locate(path, Last::Keep)?, None, None))
            }
        }
    }

    /// The size of each file that gets new content: before, if it existed, and after.
    pub fn sizes(&self) -> Vec<(Option<u64>, u64)> {
        match self {
            Self::Change(change) => change.sizes(),
            Self::Upload(upload) => vec![upload.sizes()],
            Self::Archive(archive) => archive.sizes(),
            Self::Delete(..) => Vec::new(),
        }
    }

    /// `after_each_rename` lets a test cut a change of several files short.
    pub fn apply(self, after_each_rename: impl FnMut()) -> Result<()> {
        match self {
            Self::Change(change) => change.apply(after_each_rename),
            Self::Upload(upload) => upload.finish().map(drop),
            Self::Archive(archive) => archive.apply(),
            Self::Delete(workspace, path) => workspace.delete(&path),
        }
    }
}

impl Workspace {
    /// Removes a file, a link or an empty directory.
    pub fn delete(&self, path: &str) -> Result<()> {
        let place = self.locate(path, Last::Keep)?;
        self.root.check_entry(&place.path).at(path)?;
        self.refuse_held(&place, path)?;
        let parent = place.parent().at(path)?;
        let _renames = lock_renames();
        match parent.remove_file(&place.name) {
            Err(error) if error.kind() == ErrorKind::IsADirectory => {
                parent.remove_dir(&place.name).at(path)
            }
            other => other.at(path),
        }
    }
}
